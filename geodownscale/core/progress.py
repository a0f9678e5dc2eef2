"""Stages say how far they are; whoever runs them decides whether that is shown."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Advance = Callable[[], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

log = logging.getLogger("geodownscale")
_display: ContextVar[Display] = ContextVar("display", default=lambda label, total: nullcontext(lambda: None))


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def task(label: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Mark a piece of work; call what it yields after each of its `total` steps."""
    return _display.get()(label, total)


def track(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    with task(label, total) as advance:
        for item in items:
            yield item
            advance()
