"""Giving interpolated daily rain its dry days back, without changing any month's total."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

WET_DAY_MM = 1
_FEWEST_DAYS = 200


class Drizzle(NamedTuple):
    """Amounts up to `dry` become nothing, `wet` becomes just a wet day, and those from `heavy` on stay."""

    dry: float
    wet: float

    @property
    def heavy(self) -> float:
        return 3 * self.wet

    def removed(self, rain: np.ndarray, months: np.ndarray) -> np.ndarray:
        """(day, site) rain, with what is taken from a site's month shared among that month's remaining rain."""
        result = np.empty_like(rain)
        for start, stop in pairwise([*np.unique(months, return_index=True)[1], len(months)]):
            month = rain[start:stop]
            # In a dry month the marks come down, so that its wettest day always stays.
            scale = (month.max(0) / self.heavy).clip(1e-9, 1)
            pressed = self._pressed(month / scale)
            # Nearly equal shares add less error than shares by size would.
            shares = pressed.clip(max=self.wet)
            pressed *= scale
            result[start:stop] = pressed + shares * ((month - pressed).sum(0) / shares.sum(0).clip(1e-9))
        return result

    def _pressed(self, rain: np.ndarray) -> np.ndarray:
        light = (rain.clip(self.dry, self.wet) - self.dry) * (WET_DAY_MM / (self.wet - self.dry))
        moderate = (rain.clip(self.wet, self.heavy) - self.wet) * ((self.heavy - WET_DAY_MM) / (self.heavy - self.wet))
        return light + moderate + (rain - self.heavy).clip(0)


def fit_drizzle(predicted: np.ndarray, observed: np.ndarray, months: np.ndarray) -> Drizzle | None:
    """The marks that give (day, gauge) predictions as many wet days as were observed; None if those are too few."""
    known = ~np.isnan(observed)
    dry_days, wet_days = (observed == 0).sum(), (observed >= WET_DAY_MM).sum()
    if min(dry_days, wet_days) < _FEWEST_DAYS:
        return None
    dry, wet = np.quantile(predicted[known], [dry_days / known.sum(), 1 - wet_days / known.sum()]).tolist()
    wet = max(wet, WET_DAY_MM)
    if wet <= dry:
        return None
    # Restoring the totals lifts some days back over the mark, so it may have to be higher.
    trials = [Drizzle(factor * dry, factor * wet) for factor in (1, 1.1, 1.25, 1.5)]
    return min(trials, key=lambda each: abs((each.removed(predicted, months)[known] >= WET_DAY_MM).sum() - wet_days))
