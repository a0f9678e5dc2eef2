"""Tables of global mean temperature: observed, then a column per scenario."""

from pathlib import Path

import numpy as np
import pandas as pd

from geodownscale.core.errors import InputError
from geodownscale.io.tables import read_table

FEWEST_OBSERVED = 10
_LAYOUT = "Give the columns year, observed, and one per scenario, in °C."


def read_warming(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """Indexed by ascending year: `observed`, then the scenarios under their own names, in degC. Gaps are NaN.

    The observations are the column so named, or else the first after the years.
    """
    where = "--warming" if isinstance(source, pd.DataFrame) else str(source)
    table = source if isinstance(source, pd.DataFrame) else read_table(source)
    table = table.reset_index() if table.index.name else table
    table = table.rename(columns=lambda name: str(name).strip()).dropna(how="all")
    # Remarks, and columns left empty.
    table = table.loc[:, [pd.to_numeric(column, errors="coerce").notna().any() for _, column in table.items()]]
    if table.shape[1] < 3:
        raise InputError(f"{where} has numbers only in: {', '.join(table.columns)}. {_LAYOUT}")
    numbers = pd.DataFrame({name: _numbers(column, where) for name, column in table.items()})
    years = numbers.pop(_column(numbers, "year"))
    if not (years.between(1000, 3000) & (years % 1 == 0)).all():
        raise InputError(f"{where}: the column '{years.name}' must hold a year in every row. {_LAYOUT}")
    observed = numbers.pop(_column(numbers, "obs", "hist")).rename("observed")
    warming = pd.concat([observed, numbers], axis=1).groupby(years.astype(int).rename("year"))
    if (clashes := (warming.nunique() > 1).any(axis=1)).any():
        raise InputError(f"{where}: {clashes.idxmax()} has two different values. Give one row per year.")
    if observed.count() < FEWEST_OBSERVED:
        raise InputError(f"{where}: '{observed.name}' has under {FEWEST_OBSERVED} years. Cover the whole record.")
    merged = warming.first()
    if (jumps := merged.diff().abs().div(merged.index.to_series().diff(), axis=0).max() > 1).any():
        raise InputError(f"{where}: '{jumps.idxmax()}' moves by over 1 °C in a year. Give global means in °C.")
    return merged


def _column(table: pd.DataFrame, *starts: str) -> str:
    return next((name for name in table.columns if name.lower().startswith(starts)), table.columns[0])


def _numbers(column: pd.Series, where: str) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if (unread := ~np.isfinite(numbers) & column.notna()).any():
        raise InputError(f"{where}, column '{column.name}': '{column[unread].iloc[0]}' is not a number. {_LAYOUT}")
    return numbers
