"""How far predictions fall from observations."""

import numpy as np
from numpy.typing import ArrayLike


def error_scores(predicted: ArrayLike, observed: ArrayLike) -> dict[str, float]:
    """RMSE, MAE, bias (predicted minus observed) and R², over the pairs in which both are known."""
    predicted, observed = np.asarray(predicted, float), np.asarray(observed, float)
    known = np.isfinite(predicted) & np.isfinite(observed)
    if not known.any():
        return dict.fromkeys(("rmse", "mae", "bias", "r2"), np.nan)
    error, variance = predicted[known] - observed[known], observed[known].var()
    mean_square = np.mean(np.square(error))
    return {
        "rmse": float(np.sqrt(mean_square)),
        "mae": float(np.abs(error).mean()),
        "bias": float(error.mean()),
        "r2": float(1 - mean_square / variance) if variance > 0 else np.nan,
    }
