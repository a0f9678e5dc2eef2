"""The default model: boosted trees that correct a linear forecast."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

MOST_FEATURES = 100
MOST_ROUNDS = 400
ROUNDS_PER_CHECK = 10
PATIENCE_CHECKS = 3
TAILS = (0.05, 0.95)


class Calibration:
    """Platt's scaling: a logistic curve from a score to a probability, fitted on rows that the score never saw."""

    def __init__(self, score: np.ndarray, happened: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression

        # Half an event and half a non-event at the mean score keep the fit finite when one class is absent.
        x, y = np.r_[score, [score.mean()] * 2].astype(float), np.r_[happened, 0, 1]
        # Heavy weights make the default penalty slight.
        curve = LogisticRegression().fit(x[:, None], y, 100 * np.r_[np.ones(len(score)), 0.5, 0.5])
        self.slope, self.intercept = curve.coef_.item(), curve.intercept_.item()

    def __call__(self, score: np.ndarray) -> np.ndarray:
        return expit(self.slope * score + self.intercept)


class Boosted:
    """One booster for each block of the training days, trained on the other blocks; the forecast is their mean.

    The days that each booster never saw decide when to stop, calibrate the probabilities and size the intervals.
    The first and last features must add up to a first guess, as in `views.everything`.
    """

    def __init__(self, block: np.ndarray, events: bool, skewed: bool, seed: int) -> None:
        self.block, self.events, self.skewed, self.seed = block, events, skewed, seed

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Boosted":
        self.floor_ = min(y.mean(), 1 - y.mean()) / 8
        guess = self._guess(x)
        self.kept_ = self._useful(x, y, guess)
        x = x[:, self.kept_]
        unseen = self._boost(x, y, guess)
        if self.events:
            self.calibration_ = Calibration(unseen, y)
        elif self.skewed:
            self._fit_quantiles(unseen, y)
        else:
            self._fit_spread(x, y - unseen)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        kept = x[:, self.kept_]
        # Starting from zero gives the trees' own sum.
        zero = np.zeros(len(x), np.float32)
        trees = [each.inplace_predict(kept, predict_type="margin", base_margin=zero) for each in self.boosters_]
        margin = self._guess(x) + (np.mean(trees, 0) if trees else 0)
        return self.calibration_(margin) if self.events else margin

    def interval(self, x: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bounds of a 90% interval about the values predicted for those rows."""
        if self.skewed:
            low, high = (np.interp(value, self.centres_, bound) for bound in self.quantiles_.T)
            high *= np.maximum(value / max(self.centres_[-1], 1e-6), 1)
        else:
            low, high = value + self.quantiles_[:, None] * self.spread_.inplace_predict(x[:, self.kept_])
        return np.minimum(low, value), np.maximum(high, value)

    def _guess(self, x: np.ndarray) -> np.ndarray:
        guess = x[:, 0] + x[:, -1]
        return logit(np.clip(guess, self.floor_, 1 - self.floor_)) if self.events else guess

    def _settings(self, rows: int, **changes: Any) -> dict[str, Any]:
        return {
            "objective": "binary:logistic" if self.events else "reg:squarederror",
            "eta": 0.07 if rows > 50_000 else 0.04,
            "max_depth": 6 if rows > 50_000 else 4,
            "min_child_weight": 8 if self.events else 50,
            "lambda": 10 if self.events else 50,
            "colsample_bynode": 0.3,
            "subsample": 0.6,
            "max_bin": 64,
            "seed": self.seed,
        } | changes

    def _useful(self, x: np.ndarray, y: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The features that gain most in a quick first pass, as training time grows with their number."""
        import xgboost as xgb

        if x.shape[1] <= MOST_FEATURES:
            return np.arange(x.shape[1])
        rows = xgb.QuantileDMatrix(x, y, base_margin=guess, max_bin=64)
        gain = xgb.train(self._settings(len(y), eta=0.15), rows, 40).get_score(importance_type="total_gain")
        gains = np.array([gain.get(f"f{number}", 0) for number in range(x.shape[1])])
        return np.sort(np.argsort(-gains, kind="stable")[:MOST_FEATURES])

    def _boost(self, x: np.ndarray, y: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Grow the boosters in step while their joint error on unseen days falls; return those predictions."""
        import xgboost as xgb

        binned = xgb.QuantileDMatrix(x, max_bin=64)
        runs = []
        for number in np.unique(self.block):
            out = self.block == number
            seen = xgb.QuantileDMatrix(x[~out], y[~out], base_margin=guess[~out], max_bin=64, ref=binned)
            held = xgb.DMatrix(x[out], base_margin=guess[out])
            runs.append((xgb.Booster(self._settings(len(y)), [seen, held]), seen, held))
        best, best_rounds = guess, 0
        for rounds in range(ROUNDS_PER_CHECK, MOST_ROUNDS + 1, ROUNDS_PER_CHECK):
            for booster, seen, _ in runs:
                for each in range(rounds - ROUNDS_PER_CHECK, rounds):
                    booster.update(seen, each)
            unseen = np.concatenate([booster.predict(held, output_margin=True) for booster, _, held in runs])
            if self._loss(unseen, y) < self._loss(best, y) * (1 - 2e-4):
                best, best_rounds = unseen, rounds
            elif rounds - best_rounds >= PATIENCE_CHECKS * ROUNDS_PER_CHECK:
                break
        self.boosters_ = [booster[:best_rounds] for booster, _, _ in runs if best_rounds]
        return best

    def _loss(self, margin: np.ndarray, y: np.ndarray) -> float:
        return np.mean(np.logaddexp(0, margin) - y * margin if self.events else np.square(margin - y), dtype=float)

    def _fit_quantiles(self, predicted: np.ndarray, y: np.ndarray) -> None:
        """Rain's interval is what fell on the unseen days that had a like forecast."""
        groups = np.array_split(np.argsort(predicted, kind="stable"), np.clip(len(y) // 200, 1, 40))
        self.centres_ = np.array([predicted[group].mean() for group in groups])
        self.quantiles_ = np.array([np.quantile(y[group], TAILS) for group in groups])

    def _fit_spread(self, x: np.ndarray, error: np.ndarray) -> None:
        """Learn the size of the error on half of the blocks, and its shape from the other half."""
        import xgboost as xgb

        half, size = self.block % 2 == 0, np.abs(error) + 1e-3 * np.abs(error).mean() + 1e-9
        settings = self._settings(len(x), objective="reg:gamma", eta=0.1, max_depth=4, min_child_weight=100)
        rows = xgb.QuantileDMatrix(x[half], size[half], max_bin=64)
        self.spread_ = xgb.train(settings | {"base_score": float(size.mean())}, rows, 50 if len(x) > 50_000 else 20)
        self.quantiles_ = np.quantile(error[~half] / self.spread_.inplace_predict(x[~half]), TAILS)
