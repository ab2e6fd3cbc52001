"""Progress on standard error: bars in a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from seqcrowd.cli.terminal import printable, say
from seqcrowd.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10


class ProgressBars:
    """Shows the tasks that the library announces."""

    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._last_line = 0.0

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[Advance]:
        """Show one task, and yield the function that advances it."""
        if not sys.stderr.isatty():
            yield self._logger(description, total)
            return
        with self._display() as bars:
            bar = bars.add_task(printable(description), total=total)
            try:
                yield lambda steps: bars.advance(bar, steps)
            finally:
                bars.remove_task(bar)

    def _logger(self, description: str, total: int | None) -> Advance:
        done, start = 0, time.monotonic()

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            if time.monotonic() - max(start, self._last_line) > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                say(f"{description}: {done / total:.0%}" if total else f"{description}: {done:,}")

        return advance

    @contextmanager
    def _display(self) -> Iterator["Progress"]:
        """Yield the live display, which the outermost task starts and stops."""
        if self._bars is not None:
            yield self._bars
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        bars = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._bars = bars
        try:
            with bars:
                yield bars
        finally:
            self._bars = None
