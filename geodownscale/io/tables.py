"""Small ordinary tables."""

from pathlib import Path

import pandas as pd


def read_table(path: str | Path) -> pd.DataFrame:
    """A small table with one header row."""
    return pd.read_csv(path)
