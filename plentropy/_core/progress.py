"""A progress bar for long runs: shown on a terminal or in a notebook, silent elsewhere."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 1.0

Report = Callable[[str, float, float | None], None]
"""Takes what is going on, how much of it is done, and the total if it is known."""


def silent(stage: str, done: float, total: float | None) -> None:
    """The report that shows nothing."""


@contextmanager
def progress() -> Iterator[Report]:
    """Yield a function to report to. The bar appears only once the run has proved long."""
    if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield silent
        return
    started = time.monotonic()
    with ExitStack() as stack:
        shown: Report | None = None

        def report(stage: str, done: float, total: float | None) -> None:
            nonlocal shown
            if time.monotonic() - started >= QUIET_SECONDS:
                shown = shown or stack.enter_context(_bar())
                shown(stage, done, total)

        yield report


@contextmanager
def _bar() -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import Progress

    # Notebooks redraw a line of stderr, which needs no widget extension.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )
