"""The commands that analyse a cube: trend, eof and project."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from geodownscale.cli.options import Baseline, Future, Period, Scheduler, SeasonList, Seed, Warming, given

Cube = Annotated[
    str, Argument(metavar="CUBE", help="A CF NetCDF file or Zarr folder: ours, ERA5, CHIRPS or any other.")
]
Variable = Annotated[str | None, Option(metavar="NAME", help="The variable, if the cube has several.")]
Kind = Annotated[
    str | None, Option("--kind", metavar="KIND", help="temperature, rain, humidity, non-negative or other.")
]
Units = Annotated[str | None, Option("--units", metavar="UNITS", help="The cube's units, if it does not state them.")]
AllYears = Annotated[bool, Option("--all-years", help="Also use years in which under half of the stations reported.")]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Ends in .nc, .zarr, .tif or .csv. Default: a NetCDF file in outputs/.")
]


def trend(
    cube: Cube,
    variable: Variable = None,
    kind: Kind = None,
    units: Units = None,
    period: Period = None,
    by: Annotated[str | None, Option(metavar="year|season|month", help="Default: year.")] = None,
    seasons: SeasonList = None,
    test: Annotated[
        str | None,
        Option(metavar="NAME", help="persistence (default), original, hamed-rao, pre-whitening or seasonal."),
    ] = None,
    min_years: Annotated[int | None, Option(metavar="N", help="The fewest years for a trend. Default: 10.")] = None,
    all_years: AllYears = False,
    scheduler: Scheduler = None,
    out: Out = None,
) -> None:
    """Map Sen's slope and its Mann-Kendall significance."""
    from geodownscale.io.write import write
    from geodownscale.pipeline import cubes

    options = given(kind=kind, units=units, period=period, seasons=seasons, test=test, min_years=min_years)
    with _working("trend", cube, out, scheduler) as (target, inputs):
        found = cubes.trend(
            inputs[0], variable, by=by or ("season" if seasons else "year"), all_years=all_years, **options
        )
        write(found, target, inputs=inputs)
        print(f"{found.title}, in {found.slope.units}:\n{_table(cubes.trend_summary(found))}\nWrote {target}")


def eof(
    cube: Cube,
    variable: Variable = None,
    kind: Kind = None,
    units: Units = None,
    period: Period = None,
    modes: Annotated[int | None, Option(metavar="N", help="How many modes. Default: 3.")] = None,
    by: Annotated[str | None, Option(metavar="year|month", help="The anomalies' step. Default: year.")] = None,
    all_years: AllYears = False,
    scheduler: Scheduler = None,
    out: Out = None,
) -> None:
    """Find the leading patterns of variation (EOFs)."""
    from geodownscale.io.write import write
    from geodownscale.pipeline import cubes

    options = given(kind=kind, units=units, period=period, modes=modes, by=by)
    with _working("eof", cube, out, scheduler) as (target, inputs):
        found = cubes.eof(inputs[0], variable, all_years=all_years, **options)
        files = {target: found}
        if target.suffix.lower() in (".csv", ".tif", ".tiff"):
            # One table, or one raster, cannot hold both the maps and their time series.
            series = found.drop_dims(["lat", "lon"]).to_dataframe().reset_index()
            files = {target: found[["pattern"]], target.with_name(f"{target.stem}_series.csv"): series}
        for path, data in files.items():
            write(data, path, inputs=inputs)
    print(f"{found.title}. {found.verdict}\nWrote {' and '.join(map(str, files))}")


def project(
    cube: Cube,
    variable: Variable = None,
    kind: Kind = None,
    units: Units = None,
    period: Period = None,
    future: Future = None,
    baseline: Baseline = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="trend-xgboost (default), or xgboost-only for trees alone.")
    ] = None,
    warming: Warming = None,
    seed: Seed = None,
    all_years: AllYears = False,
    scheduler: Scheduler = None,
    out: Out = None,
) -> None:
    """Continue the observed trend, with 90% intervals and a back-test."""
    from geodownscale.io.download import local_path
    from geodownscale.io.write import check_target, write
    from geodownscale.pipeline import cubes

    options = given(kind=kind, units=units, period=period, future=future, baseline=baseline, model=model, seed=seed)
    with _working("projection", cube, out, scheduler) as (target, inputs):
        inputs += [local_path(warming)] if warming else []
        scores = target.with_name(f"{target.stem}_backtest.csv")
        for path in (target, scores):
            check_target(path, inputs)
        found = cubes.project(inputs[0], variable, warming=warming, all_years=all_years, analyse=False, **options)
        monthly = cubes.by_scenario(found)
        write(monthly, target, inputs=inputs)
        write(found[0].backtest, scores, inputs=inputs)
        print(f"Back-test on up to ten years after each last_year:\n{_table(found[0].backtest)}\n")
        print(*found, monthly.comment, f"Wrote {target} and {scores}", sep="\n")


@contextmanager
def _working(result: str, cube: str, out: Path | None, scheduler: str | None) -> Iterator[tuple[Path, list[Path]]]:
    """Refuse a bad --out before any work, then compute where asked. Yields the output and the inputs."""
    from geodownscale.io.download import local_path
    from geodownscale.io.write import check_target
    from geodownscale.pipeline.cluster import computing_on

    inputs = [local_path(cube)]
    target = out or Path("outputs", f"{inputs[0].stem}_{result}.nc")
    check_target(target, inputs)
    with computing_on(scheduler):
        yield target, inputs


def _table(rows: Any) -> str:
    return rows.to_string(index=False, float_format="{:.4g}".format)


COMMANDS = [trend, eof, project]
