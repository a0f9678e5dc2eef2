"""Station records in tidy long tables."""

from typing import Any

import numpy as np
import pandas as pd

from geodownscale.core.periods import Step
from geodownscale.core.stations import Stations
from geodownscale.core.units import convert
from geodownscale.core.variable import Variable
from geodownscale.io.sites import read_sites

_COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
_WORDS = {point: 22.5 * turn for turn, point in enumerate(_COMPASS.split())} | {"Yes": 1.0, "No": 0.0}


def _listed(given: Any) -> list:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def read_stations(
    observations: Any,
    stations: Any = None,
    variable: Any = None,
    *,
    kind: Any = None,
    units: Any = None,
    date_order: str | None = None,
    other_columns: bool = False,
    need_positions: bool = True,
) -> Stations:
    """Read long tables with a station, a date (or year and month) and a column per variable."""
    text = dict.fromkeys(["station", "Station", "Location", "date", "Date"], "category")
    rows = pd.concat(
        each if isinstance(each, pd.DataFrame) else pd.read_csv(each, dtype=text) for each in _listed(observations)
    )
    roles = ("station", "date", "year", "month", "lat", "lon", "latitude", "longitude", "elevation")
    rows = rows.rename(columns=lambda name: name.lower() if name.lower() in roles else name)
    rows = rows.rename(columns={"Location": "station"})
    if "station" not in rows:
        rows["station"] = "series"
    if "date" not in rows:
        rows["date"] = pd.to_datetime(rows[["year", "month"]].assign(day=1))
    rows["station"] = rows.station.astype(str)
    sites = read_sites(rows.drop_duplicates("station") if stations is None else stations)
    spelled = {name.casefold(): name for name in sites.index}
    if stations is not None:
        table = stations if isinstance(stations, pd.DataFrame) else pd.read_csv(stations, dtype=str)
        for name, aliases in zip(sites.index, table.get("aliases", []), strict=False):
            spelled |= {alias.casefold(): name for alias in str(aliases).split("|")}
    codes, found = pd.factorize(rows.station)
    matched = [spelled.get(name.casefold()) for name in found]
    sites = sites[sites.index.isin(matched)]
    columns = sites.index.get_indexer(matched)[codes]
    codes, found = pd.factorize(rows.date)
    days = pd.to_datetime(np.asarray(found)).as_unit("s")
    step: Step = "day" if (days.day != 1).any() else "month" if (days.month != 1).any() else "year"
    dates = pd.date_range(days.min(), days.max(), freq={"day": "D", "month": "MS", "year": "YS"}[step], name="date")
    places = dates.get_indexer(days)[codes]
    others = [name for name in rows if name not in roles]
    names = _listed(variable) or others[:1]
    kinds, given_units = ((_listed(each) or [None]) * len(names) for each in (kind, units))
    named = len(names)
    records, variables = {}, {}
    for at, name in enumerate(dict.fromkeys(names + (others if other_columns else []))):
        values, its_units = rows[name], given_units[at] if at < named else None
        if not pd.api.types.is_numeric_dtype(values):
            values = values.map(_WORDS)
            variables[name] = Variable(name, "other", "degree" if values.max() > 1 else "1")
        else:
            variables[name] = Variable.named(name, kinds[at] if at < named else None, its_units)
        grid = np.full((len(dates), len(sites) + 1), np.nan)
        grid[places, columns] = convert(values, its_units, variables[name]) if its_units else values
        records[name] = pd.DataFrame(grid[:, :-1], dates, sites.index)
    return Stations(sites, records, variables, step)
