"""From station files to checked records: the first stage of every command that reads them."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import pandas as pd

from geodownscale.core.periods import Years, parse_years
from geodownscale.core.stations import Stations
from geodownscale.io.download import local_path
from geodownscale.io.elevation import heights_at
from geodownscale.io.stations import read_stations
from geodownscale.quality.checks import check_stations

Source = str | PathLike | pd.DataFrame


def load_stations(
    observations: Source | Sequence[Source],
    stations: Source | None = None,
    variable: str | Sequence[str] | None = None,
    *,
    kind: str | Sequence[str] | None = None,
    units: str | Sequence[str] | None = None,
    date_order: str | None = None,
    period: str | int | Years | None = None,
    region: Any = None,
    dem: str | PathLike | None = None,
    qc: bool = True,
    homogenize: bool | None = None,
) -> Stations:
    """Read station files, check them, and keep the years of `period`."""
    years = parse_years(period)
    read = read_stations(
        _fetched(observations), _fetched(stations), variable, kind=kind, units=units, date_order=date_order
    )
    ground = pd.Series(heights_at(read.sites.lat, read.sites.lon, _fetched(dem)), read.sites.index)
    return check_stations(read, ground=ground, statistical=qc, homogenize=homogenize).during(years)


def _fetched(source: Any) -> Any:
    if source is None or isinstance(source, pd.DataFrame):
        return source
    return local_path(source) if isinstance(source, str | PathLike) else [_fetched(each) for each in source]
