"""Sizes past which input is refused at once."""

MAX_ROWS = 100_000_000
MAX_STATIONS = 5_000
MIN_STATIONS = 5
MAX_CELLS = 100_000_000
