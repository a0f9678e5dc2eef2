"""The report as one page of HTML that needs no other file."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader
from matplotlib.figure import Figure

from geodownscale.atlas.forecast_report import figures
from geodownscale.atlas.forecast_report.summary import score_table, verdicts
from geodownscale.atlas.style import styled
from geodownscale.core.forecasts import Forecast

MOST_ROWS = 60
MOST_DAYS = 10


def report(result: Forecast, borders: Any = None) -> str:
    """The page. `borders` are the countries around a mapped forecast."""
    names = [*result.sites.index, *result.inputs, *([] if result.importance is None else result.importance.input)]
    with styled(" ".join(map(str, names))):
        pictures = {
            "maps": figures.maps(result, borders) if result.map is not None else None,
            "series": figures.series(result),
            "skill": figures.skill(result),
            "agreement": figures.agreement(result),
            "importance": None if result.importance is None else figures.importance(result, result.importance),
            "distributions": figures.distributions(result),
            "correlations": figures.correlations(result) if result.inputs.shape[1] > 1 else None,
        }
        encoded = {name: _encoded(figure) for name, figure in pictures.items() if figure is not None}
    tables = {"coming": _coming(result), "scores": score_table(result), "granger": result.granger}
    if result.moments is not None:
        moments = result.moments[result.moments.lead == result.moments.lead.max()]
        tables["moments"] = moments[moments.model.isin(["observed", result.models[0]])]
    if result.regions is not None:
        tables["regions"] = result.regions[result.regions.first_day == result.regions.first_day.max()]
    shown = {name: _as_text(table) for name, table in tables.items() if table is not None and len(table)}
    template = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True).get_template("page.html")
    return template.render(result=result, verdicts=verdicts(result), pictures=encoded, tables=shown, most=MOST_ROWS)


def _encoded(figure: Figure) -> str:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return b64encode(png.getvalue()).decode()


def _coming(result: Forecast) -> pd.DataFrame | None:
    """The first model's next days, a row per station."""
    if result.backtest is None:
        return None
    rows = result.predictions[result.predictions.model == result.models[0]]
    rows = rows[rows.date < rows.date.min() + pd.Timedelta(days=MOST_DAYS)]
    text = rows.value.map("{:z.1f}".format if result.above is None else "{:.0%}".format)
    text += (rows.low.map(" ({:z.1f} to ".format) + rows.high.map("{:z.1f})".format)).where(rows.low.notna(), "")
    table = rows.assign(text=text, day=rows.date.dt.strftime("%Y-%m-%d"))
    return table.pivot(index="station", columns="day", values="text").fillna("").reset_index()


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def cell(value: Any) -> str:
        if isinstance(value, pd.Timestamp):
            return f"{value:%Y-%m-%d}"
        return "" if pd.isna(value) else f"{value:z.3g}" if isinstance(value, float) else str(value)

    return table.map(cell).rename(columns=lambda name: name.replace("_5", ".5").replace("_", " "))
