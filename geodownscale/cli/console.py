"""Messages, progress bars and errors on the terminal."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from geodownscale.core import progress
from geodownscale.core.errors import InputError


class _Bars:
    """Nested progress bars that vanish when the outermost ends."""

    def __init__(self) -> None:
        self.live: Any = None

    @contextmanager
    def __call__(self, label: str, total: int | None) -> Iterator[progress.Advance]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        with ExitStack() as stack:
            if self.live is None:
                columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
                self.live = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
                stack.callback(setattr, self, "live", None)
            live = self.live
            bar = live.add_task(label, total=total)
            stack.callback(live.remove_task, bar)
            yield lambda: live.advance(bar)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, as a live bar redirects it.
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def session() -> Iterator[None]:
    """Show notes and progress, and turn what the user can mend into one line and exit status 1."""
    with ExitStack() as stack:
        notes = _Notes()
        progress.log.addHandler(notes)
        progress.log.setLevel(logging.INFO)
        stack.callback(progress.log.removeHandler, notes)
        if sys.stderr.isatty():
            stack.enter_context(progress.shown_on(_Bars()))
        try:
            yield
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(1)
