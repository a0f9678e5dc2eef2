"""Columns that hold later days' weather, such as "did it rain tomorrow"."""

import re

import numpy as np
from scipy.stats import rankdata

from geodownscale.forecasting.history import History

SAMPLE = 5_000
MIN_PAIRS = 30
DAYS_SEARCHED = 15
# The order of a give-away's values follows that of the later values at least this closely.
AGREEMENT = 0.98
_NAMED_AS_LATER = re.compile(r"tomorrow|next.?(day|week)", re.IGNORECASE)


def give_aways(history: History, known: np.ndarray, lead: int) -> dict[str, str]:
    """The columns to leave out, each with the reason, judged on the known days alone.

    A give-away rises and falls with a later day's value of some column, and far more closely than with the same day's.
    """
    target = history.variable.name
    found = _copies(history, known, sorted({*range(1, DAYS_SEARCHED + 1), lead}))
    # A column of yesterday's values makes today's look like a give-away.
    past = {later for column, later, _ in found if column == target}
    reasons = {
        name: "its name says that it holds a later day" for name in history.columns if _NAMED_AS_LATER.search(name)
    }
    for column, later, days in sorted(found, key=lambda copy: copy[1] == target):
        if later not in past:
            reasons[column] = f"it gives away {later} {days} day{'s' * (days > 1)} later"
    reasons.pop(target, None)
    return reasons


def _copies(history: History, known: np.ndarray, shifts: list[int]) -> list[tuple[str, str, int]]:
    names, columns = list(history.columns), list(history.columns.values())
    day, station = np.nonzero(np.isfinite(history.target) & known[:, None])
    if len(names) == 1 or not len(day):
        return []
    chosen = np.random.default_rng(0).permutation(len(day))[:SAMPLE]
    day, station = day[chosen], station[chosen]

    def sample(days: int) -> np.ndarray:
        later = np.minimum(day + days, len(known) - 1)
        return np.where(known[later] & (later == day + days), [values[later, station] for values in columns], np.nan)

    now, found = sample(0), []
    ranked = _ranks(now)
    unexplained_now = 1 - np.abs(_correlations(ranked, ranked))
    for days in shifts:
        later = sample(days)
        suspect = 1 - np.abs(_correlations(ranked, _ranks(later))) < 0.85 * unexplained_now
        for column, other in zip(*np.nonzero(suspect), strict=True):
            closeness = _agreement(now[column], later[other])
            if (
                column != other
                and closeness >= AGREEMENT
                and 4 * (1 - closeness) < 1 - _agreement(now[column], now[other])
            ):
                found.append((names[column], names[other], days))
    return found


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = rankdata(values, axis=-1, nan_policy="omit")
    return ranks - (np.isfinite(values).sum(-1, keepdims=True) + 1) / 2


def _correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the rows of two centred arrays, each over the pairs that are present."""
    filled_a, filled_b = np.nan_to_num(a), np.nan_to_num(b)
    squares = (np.square(filled_a) @ np.isfinite(b).T) * (np.isfinite(a) @ np.square(filled_b).T)
    return filled_a @ filled_b.T / np.sqrt(squares + 1e-9)


def _agreement(column: np.ndarray, other: np.ndarray) -> float:
    """Rank correlation as a share of the most that ties allow: 1 for any rounding, threshold or change of units."""
    both = np.isfinite(column + other)
    if both.sum() < MIN_PAIRS:
        return 0.0
    a, b = _ranks(column[both]), _ranks(other[both])
    # A handful of events can line up by chance.
    if min(len(each) - np.unique(each, return_counts=True)[1].max() for each in (a, b)) < 5:
        return 0.0
    return abs(a @ b) / (np.sort(a) @ np.sort(b * np.sign(a @ b)) + 1e-9)
