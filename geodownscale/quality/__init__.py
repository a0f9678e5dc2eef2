"""Checks that keep bad records out of the maps."""
