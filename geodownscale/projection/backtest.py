"""Project years that have already happened, beside simpler ways of doing so."""

import numpy as np
import pandas as pd

from geodownscale.core.scores import error_scores
from geodownscale.projection.ensemble import around, departures, draw
from geodownscale.projection.models import YEARS_AHEAD, Model, Trend, TrendFitter, fit_plain_trees, regional_trend

ORIGINS = 3
SCORED_CELLS = 128
DEFAULT_MODEL, PLAIN_MODEL = "trend-xgboost", "xgboost-only"


def backtest(fitter: TrendFitter, seed: int) -> pd.DataFrame:
    """A row per model and last training year, scored on up to ten later years at cells spread over the map.

    `coverage` is the share of values inside the 90% interval that the ensemble puts around that model.
    """
    record = fitter.record.cells(slice(None, None, -(-len(fitter.record.lat) // SCORED_CELLS)))
    rows = []
    for cut in fitter.cuts[-ORIGINS:]:
        past, later = record.until(cut), slice(cut, cut + YEARS_AHEAD)
        truth, driver = record.values[:, later], record.driver[later]
        models: dict[str, Model] = {
            DEFAULT_MODEL: fitter.fit(cut),
            "climatology": Trend(),
            "climatology-trend": regional_trend(fitter.record.until(cut)),
            PLAIN_MODEL: fit_plain_trees(past),
        }
        ensemble = draw(past, driver, seed)
        band = ensemble.monthly_band(departures(past).astype(np.float32))
        for name, model in models.items():
            value, low, high = around(model.course(past).at(past, driver), band, record.variable.bounds)
            known = ~np.isnan(truth + value)
            coverage = ((low <= truth) & (truth <= high))[known].mean() if known.any() else np.nan
            scores = error_scores(value, truth)
            rows.append({"model": name, "last_year": int(past.years[-1]), **scores, "coverage": coverage})
    return pd.DataFrame(rows)
