"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from geodownscale.io.bundled import examples

_LIST_OPTIONS = {"--observations", "--variable", "--covariate", "--model", "--predictors", "--kind", "--units"}

Observations = Annotated[list[str] | None, Option(metavar="FILE...", help="The station records: files or URLs.")]
StationList = Annotated[
    str | None, Option("--stations", metavar="FILE", help="Station, lat, lon, and optional elevation and aliases.")
]
Variables = Annotated[
    list[str] | None, Option("--variable", metavar="NAME...", help="The columns to read, or a wide table's variable.")
]
Kinds = Annotated[
    list[str] | None,
    Option("--kind", metavar="KIND...", help="Per variable: temperature, rain, humidity, non-negative or other."),
]
Units = Annotated[
    list[str] | None,
    Option("--units", metavar="UNITS...", help="Per variable, the file's units, such as degF or inch."),
]
DateOrder = Annotated[str | None, Option(metavar="dmy|mdy", help="Settles dates such as 01/02/2003.")]
Region = Annotated[
    str | None,
    Option(
        metavar="REGION", help="A country's name or ISO code, a vector file, or W,S,E,N. Default: around the stations."
    ),
]
Dem = Annotated[str | None, Option(metavar="FILE", help="An elevation raster in any CRS. Default: the built-in one.")]
Resolution = Annotated[float | None, Option(metavar="DEGREES", help="The size of a cell. Default: 0.1.")]
Period = Annotated[str | None, Option(metavar="YYYY-YYYY", help="The years to use. Default: the whole record.")]
Future = Annotated[str | None, Option(metavar="YYYY-YYYY", help="The years to project. Default: the next ten.")]
Baseline = Annotated[
    str | None, Option(metavar="YYYY-YYYY", help="The years that change is measured from. Default: the last 30.")
]
Warming = Annotated[
    str | None, Option(metavar="FILE", help="Global mean temperature by year and scenario, to project with.")
]
SeasonList = Annotated[
    str | None,
    Option("--seasons", metavar="NAME=M-M,...", help="Such as winter=12-2,monsoon=6-9. Default: DJF to SON."),
]
Qc = Annotated[bool | None, Option("--qc/--no-qc", help="Run the statistical quality checks. Default: on.")]
Homogenize = Annotated[
    bool | None,
    Option("--homogenize/--no-homogenize", help="Adjust step changes at stations. Default: for temperature."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A dask.distributed cluster. Default: this machine's cores.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Seeds all that is random. Default: 0.")]


def spread_lists(arguments: list[str]) -> list[str]:
    """Turn `--variable a b` into `--variable a --variable b`, which is all that Click reads. A project ends a list."""
    spread: list[str] = []
    option = None
    for argument in arguments:
        if argument.startswith("-"):
            option = argument if argument in _LIST_OPTIONS else None
        elif option and spread[-1] != option:
            if _is_project(argument):
                option = None
            else:
                spread.append(option)
        spread.append(argument)
    return spread


def _is_project(argument: str) -> bool:
    return argument.lower().endswith(".toml") or argument in examples() or Path(argument, "project.toml").is_file()


def given(**options: object) -> dict:
    """The options that the user set, so that each default is stated once, in the Python function."""
    return {name: value for name, value in options.items() if value is not None}
