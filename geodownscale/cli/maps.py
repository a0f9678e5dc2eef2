"""The commands that map stations: build-maps, grid and validate."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from geodownscale.cli import options as shared
from geodownscale.cli.options import given
from geodownscale.core.errors import InputError

Method = Annotated[str | None, Option(metavar="NAME", help="kriging (default), gbr, rf, svm, mlr, idw or auto.")]
Covariates = Annotated[list[str] | None, Option(metavar="FILE...", help="Rasters of further predictors, in any CRS.")]
Terrain = Annotated[bool, Option(help="Let kriging use covariates from the built-in DEM and coastline.")]

_READING = ("kind", "units", "date_order", "period", "region", "dem", "qc", "homogenize")


def build_maps(
    project: Annotated[
        str | None, Argument(metavar="[PROJECT]", help="A TOML file, or an example: colorado or bangladesh.")
    ] = None,
    observations: shared.Observations = None,
    stations: shared.StationList = None,
    variable: shared.Variables = None,
    kind: shared.Kinds = None,
    units: shared.Units = None,
    date_order: shared.DateOrder = None,
    region: shared.Region = None,
    dem: shared.Dem = None,
    covariate: Covariates = None,
    resolution: shared.Resolution = None,
    period: shared.Period = None,
    future: shared.Future = None,
    baseline: shared.Baseline = None,
    seasons: shared.SeasonList = None,
    method: Method = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="The projection: trend-xgboost (default) or xgboost-only.")
    ] = None,
    test: Annotated[
        str | None,
        Option(metavar="NAME", help="persistence (default), original, hamed-rao, pre-whitening or seasonal."),
    ] = None,
    warming: shared.Warming = None,
    zones: Annotated[str | None, Option(metavar="FILE", help="Districts to summarise by.")] = None,
    crs: Annotated[
        str | None, Option(metavar="CODE", help="The GeoTIFFs' coordinate system. Default: EPSG:4326.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The atlas's heading.")] = None,
    credit: Annotated[str | None, Option(metavar="TEXT", help="The records' source, printed on each map.")] = None,
    qc: shared.Qc = None,
    homogenize: shared.Homogenize = None,
    seed: shared.Seed = None,
    scheduler: shared.Scheduler = None,
    out: Annotated[str | None, Option(metavar="FOLDER", help="Default: outputs/<project name>.")] = None,
) -> None:
    """Do everything: check, validate, grid, project, trends, EOFs, GIS files and atlas."""
    options = given(**locals())
    from geodownscale.pipeline import build

    build.build_maps(**options)


def grid(
    observations: shared.Observations = None,
    stations: shared.StationList = None,
    variable: shared.Variables = None,
    kind: shared.Kinds = None,
    units: shared.Units = None,
    date_order: shared.DateOrder = None,
    region: shared.Region = None,
    dem: shared.Dem = None,
    covariate: Covariates = None,
    resolution: shared.Resolution = None,
    period: shared.Period = None,
    method: Method = None,
    terrain: Terrain = True,
    at: Annotated[str | None, Option(metavar="POINTS", help="Predict at these points, and not on a grid.")] = None,
    intervals: Annotated[bool, Option("--intervals", help="Add the 90% interval to the cube.")] = False,
    qc: shared.Qc = None,
    homogenize: shared.Homogenize = None,
    seed: shared.Seed = None,
    scheduler: shared.Scheduler = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Ends in .nc, .zarr, .tif or .csv. Default: a file in outputs/.")
    ] = None,
) -> None:
    """Turn station records into a cube, or into series at points."""
    options = given(**locals())
    from geodownscale.io.write import check_target, write
    from geodownscale.pipeline import maps
    from geodownscale.pipeline.cluster import computing_on
    from geodownscale.pipeline.region import make_grid

    inputs = [observations, stations, region, dem, covariate, at]
    out = out or Path("outputs", "points.csv" if at else "grid.nc")
    check_target(out, inputs)
    if at and out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: the series at points are a table. Give a name that ends in .csv.")
    fitting = _some(options, "method", "covariate", "terrain", "seed")
    with computing_on(scheduler):
        network = _stations(options)
        if at:
            write(maps.grid_at(network, at, dem=dem, **fitting), out, inputs=inputs)
        else:
            cells = make_grid(stations=network, **_some(options, "region", "dem", "resolution"))
            maps_count = len(network.dates) * len(network.variables) * (3 if intervals else 1)
            check_target(out, inputs, 4 * maps_count * cells.elevation.size)
            write(maps.grid(network, cells, intervals=intervals, **fitting), out, inputs=inputs)
    print(f"Wrote {out}")


def validate(
    observations: shared.Observations = None,
    stations: shared.StationList = None,
    variable: shared.Variables = None,
    kind: shared.Kinds = None,
    units: shared.Units = None,
    date_order: shared.DateOrder = None,
    region: shared.Region = None,
    dem: shared.Dem = None,
    covariate: Covariates = None,
    period: shared.Period = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Only this method; may be repeated.")] = None,
    terrain: Terrain = True,
    scheme: Annotated[str | None, Option(metavar="NAME", help="folds (default), leave-one-out or blocks.")] = None,
    all_steps: Annotated[bool, Option("--all-steps", help="Score every time step, and not a sample of 24.")] = False,
    qc: shared.Qc = None,
    homogenize: shared.Homogenize = None,
    seed: shared.Seed = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Save the scores, with each station's errors beside them.")
    ] = None,
) -> None:
    """Score every method at held-out stations."""
    options = given(**locals())
    from geodownscale.io.write import check_target, write
    from geodownscale.pipeline import maps
    from geodownscale.pipeline.cluster import computing_on
    from geodownscale.pipeline.deliver import with_variable

    inputs = [observations, stations, region, dem, covariate]
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: the scores are a table. Give a name that ends in .csv.")
    targets = {"scores": out, "stations": out.with_stem(f"{out.stem}_stations")} if out else {}
    for target in targets.values():
        check_target(target, inputs)
    scoring = _some(options, "method", "scheme", "all_steps", "covariate", "terrain", "seed")
    with computing_on():
        network = _stations(options)
        found = {name: maps.validate(network, name, **scoring) for name in network.variables}
    for name, each in found.items():
        print(f"\n{name} ({network.variables[name].units}). {each}")
    for part, target in targets.items():
        write(with_variable({name: getattr(each, part) for name, each in found.items()}), target, inputs=inputs)
        print(f"Wrote {target}")


def _some(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _stations(options: dict[str, Any]) -> Any:
    from geodownscale.pipeline.stations import load_stations

    if "observations" not in options:
        raise InputError("Name the station records with --observations FILE.")
    return load_stations(**_some(options, "observations", "stations", "variable", *_READING))


COMMANDS = [build_maps, grid, validate]
