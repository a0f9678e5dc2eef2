"""Ways to carry a record forward. Each is fitted on sampled cells, and gives any cell a line for each month."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from geodownscale.projection.lines import Record

FEWEST_TRAINING_YEARS = 6
YEARS_AHEAD = 10
_TREES = {"max_depth": 4, "learning_rate": 0.15, "lambda": 5.0, "max_bin": 32, "base_score": 0.0}
_ROUNDS = 30


class Course(NamedTuple):
    """(cell, month) values where the driver is at its mean over the record, and their slopes."""

    level: np.ndarray
    slope: np.ndarray

    def at(self, record: Record, driver: np.ndarray) -> np.ndarray:
        """(cell, year, month), within the variable's bounds."""
        ahead = (driver - record.driver.mean()).astype(self.level.dtype)
        return record.bounded(self.level[:, None] + self.slope[:, None] * ahead[:, None])


class Model(Protocol):
    def course(self, record: Record) -> Course: ...


@dataclass(frozen=True)
class Trend:
    """Each month's normal, plus one regional trend, plus what is trusted of its variation by season and place.

    Attributes
    ----------
    regional
        Per unit of the driver, and relative to `Record.scale`.
    seasons, trees
        The departures from the fitted regional trend: per month, and as XGBoost's map of what those leave,
        which is in multiples of `tree_unit`.
    trust
        The shares, 0 to 1, of those two that are used.
    """

    regional: float = 0.0
    seasons: np.ndarray | None = None
    trees: Any = None
    tree_unit: float = 1.0
    trust: tuple[float, float] = (0.0, 0.0)

    def course(self, record: Record) -> Course:
        relative = self.regional + (np.tensordot(self.trust, self.departures(record), 1) if any(self.trust) else 0)
        slope, (normal, centre) = relative * record.scale, record.anchor
        return Course(normal + slope * (record.driver.mean() - centre), slope)

    def departures(self, record: Record) -> np.ndarray:
        """By season and by place, (2, cell, month)."""
        local = self.tree_unit * self.trees.inplace_predict(_places_and_seasons(record)).reshape(record.scale.shape)
        return np.stack([np.broadcast_to(self.seasons, local.shape), local])  # type: ignore[arg-type]


@dataclass(frozen=True)
class PlainTrees:
    """XGBoost at its defaults on latitude, longitude, year and month. Trees stay level beyond their last year."""

    trees: Any

    def course(self, record: Record) -> Course:
        level = self.trees.inplace_predict(_dated(record, record.years[-1:])).reshape(record.scale.shape)
        return Course(np.where(np.isnan(record.scale), np.nan, level), 0 * record.scale)


def fit_plain_trees(record: Record) -> PlainTrees:
    known = ~np.isnan(record.values.ravel())
    return PlainTrees(_boost({}, 100, _dated(record, record.years)[known], record.values.ravel()[known]))


def regional_trend(record: Record) -> Trend:
    """One least-squares trend for all cells and months."""
    weights, relative = _relative_slopes(record)
    return Trend(_share((weights * relative).sum(), weights.sum()))


class TrendFitter:
    """Fits `Trend` to the first years of a record, trusting its details as far as later years confirmed them.

    The record is cut at several years. The trees fitted before each cut are tested on the years after it, but never
    on years past those being fitted, so a back-test sees nothing of its future.
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        count = len(record.years)
        stride = min(max(count // 6, 1), 5)
        self.cuts = [cut for cut in range(count - 5 * stride, count, stride) if cut >= FEWEST_TRAINING_YEARS]
        self._untested: dict[int, tuple[Record, Trend]] = {}

    def fit(self, count: int) -> Trend:
        """The model from the first `count` years."""
        return replace(self._fitted(count)[1], trust=self._trust(count))

    def _fitted(self, count: int) -> tuple[Record, Trend]:
        if count not in self._untested:
            past = self.record.until(count)
            self._untested[count] = past, _fit_details(past)
        return self._untested[count]

    def _trust(self, count: int) -> tuple[float, float]:
        """Regress later years' errors on each detail, and discount the result by its noise from year to year."""
        agreement, strength = np.zeros((2, 2, count))
        for cut in (cut for cut in self.cuts if cut < count):
            past, model = self._fitted(cut)
            later = slice(cut, min(cut + YEARS_AHEAD, count))
            driver = self.record.driver[later]
            errors = self.record.values[:, later] - model.course(past).at(past, driver)
            details = np.nan_to_num(model.departures(past) * past.scale)
            ahead = driver - past.driver.mean()
            agreement[:, later] += ahead * np.einsum("dcm,cym->dy", details * past.area, np.nan_to_num(errors))
            strength[:, later] += ahead**2 * np.einsum("dcm,cym->dy", details**2 * past.area, ~np.isnan(errors))
        by_season, by_place = map(_confirmed, agreement, strength)
        return by_season, by_place


def _confirmed(agreement: np.ndarray, strength: np.ndarray) -> float:
    tested = np.count_nonzero(strength)
    if tested < 3:
        return 0.0
    share = agreement.sum() / strength.sum()
    noise = np.square(agreement - share * strength).sum() / strength.sum() ** 2 * tested / (tested - 1)
    # Nothing is used until it stands 1.7 standard errors above zero, as noise does one time in twenty.
    return float(np.clip(share - 3 * noise / share, 0, 1)) if share > 0 else 0.0


def _discounted(estimate: float, variance: float) -> float:
    """An estimate shrunk towards zero by the share of it that is noise."""
    return estimate * _share(estimate**2, estimate**2 + variance)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else 0.0


def _relative_slopes(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each (cell, month), and its slope relative to its scale."""
    weights = np.nan_to_num(record.area * record.lines.spread * record.scale**2)
    return weights, np.nan_to_num(record.lines.slope / np.where(weights > 0, record.scale, np.nan))


def _fit_details(record: Record) -> Trend:
    weights, relative = _relative_slopes(record)
    regional = regional_trend(record).regional
    monthly = np.array(list(map(_share, (weights * relative).sum(0), weights.sum(0))))
    # XGBoost ignores gains that are small in absolute terms, so the target is standardised.
    local = relative - monthly
    size = np.sqrt(_share((weights * local**2).sum(), weights.sum())) or 1.0
    weights = weights / (weights.mean() or 1.0) + 1e-9
    trees = _boost(_TREES, _ROUNDS, _places_and_seasons(record), local.ravel() / size, weights.ravel())
    seasons = monthly - regional
    if record.variable.kind != "temperature":
        regional = _discounted(regional, _regional_variance(record))
    return Trend(regional, seasons, trees, size)


def _regional_variance(record: Record) -> float:
    """The sampling variance of the regional trend, from the region's own year-to-year departures."""
    weights = np.nan_to_num(record.area * record.scale)
    yearly = np.einsum("cm,cym->y", weights, np.nan_to_num(record.lines.residuals))
    yearly /= (weights * np.nan_to_num(record.scale)).sum() or 1.0
    memory = record.persistence
    return yearly.var(ddof=2) / (record.driver.var() * len(yearly)) * (1 + memory) / (1 - memory)


def _places_and_seasons(record: Record) -> np.ndarray:
    """A row per (cell, month). The cell's mean stands in for its height, and the month lies on a circle."""
    normal = record.lines.normal
    angle = 2 * np.pi * (np.arange(normal.shape[1]) + 0.25) / 12
    mean = np.nansum(normal, 1) / np.maximum((~np.isnan(normal)).sum(1), 1)
    return _rows(record.lat[:, None], record.lon[:, None], mean[:, None], np.cos(angle), np.sin(angle))


def _dated(record: Record, years: np.ndarray) -> np.ndarray:
    """A row per (cell, year, month)."""
    return _rows(
        record.lat[:, None, None], record.lon[:, None, None], years[:, None], np.arange(record.values.shape[2])
    )


def _rows(*columns: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*columns), -1, dtype=np.float32).reshape(-1, len(columns))


def _boost(settings: dict, rounds: int, features: np.ndarray, target: np.ndarray, weights: Any = None) -> Any:
    import xgboost

    # One thread: the tables are small, and the trees then cannot depend on the machine's cores.
    rows = xgboost.DMatrix(features, target, weight=weights, nthread=1)
    return xgboost.train(settings | {"nthread": 1}, rows, rounds)
