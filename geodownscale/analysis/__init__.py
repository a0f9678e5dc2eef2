"""Trends, EOFs and summaries of cubes."""
