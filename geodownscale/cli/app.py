"""The `geodownscale` command."""

import sys
from importlib import import_module

import typer

from geodownscale.cli.console import session
from geodownscale.cli.options import spread_lists

app = typer.Typer(
    help="Climate maps, trends, projections and forecasts from weather stations.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _common() -> None:
    pass


for _module in ("maps", "check", "cubes", "forecast", "serve"):
    try:
        for _command in import_module(f"geodownscale.cli.{_module}").COMMANDS:
            app.command()(_command)
    except ModuleNotFoundError:
        continue


def main(arguments: list[str] | None = None) -> None:
    with session():
        app(spread_lists(sys.argv[1:] if arguments is None else arguments), prog_name="geodownscale")
