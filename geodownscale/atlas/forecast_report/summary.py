"""A forecast's results in words and small tables."""

import numpy as np
import pandas as pd

from geodownscale.core.forecasts import Forecast

_AMOUNTS = {"rmse": "RMSE", "mae": "MAE", "skill": "skill", "r": "r", "acc": "ACC", "rmsle": "RMSLE"}
_EVENTS = {"brier": "Brier", "skill": "skill", "precision": "precision", "recall": "recall", "f1": "F1"}
_PLAIN = {
    "largest_predicted": "largest forecast",
    "largest_observed": "largest observed",
    "hits": "hits",
    "misses": "misses",
    "false_alarms": "false alarms",
    "correct_negatives": "correct negatives",
}


def days(count: int) -> str:
    return f"{count} day{'s' * int(count != 1)}"


def _number(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if np.isfinite(value) else ""


def score_table(result: Forecast, brief: bool = False) -> pd.DataFrame:
    """The main scores as text, the error and the skill with their 90% intervals."""
    scores, names = result.scores, _AMOUNTS if result.above is None else _EVENTS
    table = scores[[name for name in ("model", "lead", "month") if name in scores]].astype(str)
    for number, (name, title) in enumerate(list(names.items())[: 3 if brief else None]):
        decimals = 3 if result.above is not None or name in ("skill", "rmsle") else 2
        ranged = number == 0 or name == "skill" or (name == "acc" and not brief)
        value, low, high = (scores[name + end].map(_number, decimals=decimals) for end in ("", "_low", "_high"))
        if scores[name].notna().any():
            table[title] = value + (" (" + low + " to " + high + ")").where((low != "") & ranged, "")
    for name in [] if brief else [name for name in _PLAIN if name in scores]:
        table[_PLAIN[name]] = scores[name].map(_number, decimals=int(name.startswith("largest")))
    return table


def verdicts(result: Forecast) -> list[str]:
    """Whether the first model beats the baselines, at the shortest and the longest lead or in each month."""
    rows = result.scores[result.scores.model == result.models[0]]
    lines = []
    for row in rows[rows.lead.isin([rows.lead.min(), rows.lead.max()])].itertuples():
        when = f" in {pd.Timestamp(2000, row.month, 1).month_name()}" if "month" in rows else ""
        climatology = _compared(row, "skill", "climatology")
        persistence = _compared(row, "skill_over_persistence", "persistence")
        line = f"At {days(row.lead)}{when}, {row.model} {climatology}, and {persistence}."
        if np.isfinite(getattr(row, "coverage", np.nan)):
            line += f" Its 90% intervals held {row.coverage:.0%} of the observations."
        lines.append(line)
    return lines


def _compared(row: tuple, score: str, baseline: str) -> str:
    skill, low, high = (getattr(row, score + end) for end in ("", "_low", "_high"))
    if low > 0 or high < 0:
        return f"has {abs(skill):.0%} {'less' if skill > 0 else 'more'} squared error than {baseline}"
    return f"cannot be told from {baseline}"


def summary(result: Forecast) -> str:
    """For the terminal."""
    lines = [f"Forecast of {result.subject}. {result.description}", ""]
    return "\n".join([*lines, score_table(result, brief=True).to_string(index=False), "", *verdicts(result)])
