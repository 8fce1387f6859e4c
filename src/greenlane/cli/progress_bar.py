"""Show on a terminal how far long work has come."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING

from greenlane.io.progress import WATCHER, Step, Watcher
from greenlane.words import count

if TYPE_CHECKING:
    from rich.progress import Task

_PATIENCE = 1.0  # Seconds of silence before progress is shown.
_REFRESH = 0.2
_FIGURES = len("  99%  100,000,000 rows  0:00:00 left ")
_STALLED = 3.0  # Seconds after which a step is taken to be waiting for another.
_showing = threading.Event()


@contextmanager
def watching(label: str) -> Iterator[None]:
    """Show the steps of the work inside on standard error, if it lasts."""
    ended, start = threading.Event(), time.monotonic()

    def leave() -> None:
        ended.set()
        display.join()

    def show() -> None:
        if not ended.wait(_PATIENCE):
            _show(label, watcher.steps, start, ended)

    watcher, display = Watcher(leave), threading.Thread(target=show, daemon=True)
    display.start()
    token = WATCHER.set(watcher)
    try:
        yield
    finally:
        WATCHER.reset(token)
        leave()


def erase() -> None:
    """Clear the bar and bring the cursor back, for a program that is about to leave at once."""
    if _showing.is_set():
        with suppress(OSError):
            terminal = os.dup(2)
            os.close(2)  # The bar's thread is still running.
            os.write(terminal, b"\r\x1b[2K\x1b[?25h")


class _Chooser:
    """Picks the one step to show, from a look at those under way now and then."""

    def __init__(self, work: str) -> None:
        self._work = work
        self._moved: dict[Step, tuple[float, float]] = {}  # How far each had come, and when.
        self._passes: defaultdict[str, list[Step]] = defaultdict(list)

    def choose(self, steps: list[Step]) -> Step | None:
        """Return the outermost step that is moving, or else the innermost. Pass over brief ones."""
        now, before = time.monotonic(), self._moved
        self._moved = {
            x: before[x] if x in before and before[x][0] == x.done else (x.done, now) for x in steps
        }
        lasting = [step for step in steps if step in before]
        moving = (x for x in lasting if x.size and x.done and now - self._moved[x][1] < _STALLED)
        return next(chain(moving, reversed(lasting)), None)

    def name(self, step: Step | None) -> str:
        from greenlane.report.text.page import printable

        if step is None:
            return self._work
        alike = self._passes[step.label] if step.size else []
        alike += [step] * (step not in alike)
        again = f", pass {number + 1}" if (number := alike.index(step)) else ""
        return f"{self._work}{again}: {printable(step.label)}"


def _show(work: str, steps: list[Step], start: float, ended: threading.Event) -> None:
    """Draw one line until the work has ended.

    How many passes are needed depends on what they find, so each has a bar and a name of its own.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    console = Console(stderr=True)
    console.width -= 2  # Else the "^C" that a terminal echoes could start a second line.
    bar = console.width // 8
    cut = Column(no_wrap=True, overflow="crop", max_width=max(console.width - bar - _FIGURES, 12))
    progress = Progress(
        TextColumn("{task.description}", markup=False, table_column=cut),
        BarColumn(bar),
        TextColumn("{task.fields[figures]}", table_column=Column(no_wrap=True, overflow="crop")),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    chooser = _Chooser(work)
    shown, task = None, progress.add_task(work, total=None, visible=False)
    _showing.set()
    with suppress(OSError), progress:  # The terminal may go away.
        while not ended.is_set():
            if (step := chooser.choose(steps[:])) is not shown:
                progress.remove_task(task)  # A new one forgets the speed of the last.
                size, done = (step.size, step.done) if step else (None, 0)
                shown = step
                task = progress.add_task(
                    chooser.name(step), total=size, completed=int(done), visible=False
                )
            progress.update(task, completed=step.done if step else 0)
            progress.update(
                task, figures=_figures(step, progress.tasks[0], start), visible=True, refresh=True
            )
            ended.wait(_REFRESH)
    _showing.clear()


def _figures(step: Step | None, task: "Task", start: float) -> str:
    """Give the time that is left of the step if it is known, and else the time of all the work."""
    clock = f"{timedelta(seconds=int(time.monotonic() - start))} so far"
    if not (step and step.size):
        return clock
    if left := task.time_remaining:
        clock = f"{timedelta(seconds=left)} left"
    return f"{int(task.percentage)}%  {count(step.count, step.noun)}  {clock}"
