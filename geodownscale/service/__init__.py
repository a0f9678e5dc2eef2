"""Tiles and point values over HTTP."""
