"""Station lists."""

from pathlib import Path

import pandas as pd


def read_sites(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """Lat, lon and elevation (m, NaN where unknown), indexed by station."""
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, dtype={"station": str})
    table = table.reset_index().rename(columns=str.lower).rename(columns={"latitude": "lat", "longitude": "lon"})
    return (
        table.astype({"station": str}).set_index("station").reindex(columns=["lat", "lon", "elevation"]).astype(float)
    )
