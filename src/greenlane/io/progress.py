"""Say how far long work has come. The work only keeps count, and a watcher looks when it likes."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(eq=False, slots=True)
class Step:
    """One pass over the data. Its size is None if there is nothing to count."""

    label: str
    size: float | None
    noun: str
    done: float = 0  # In the unit of `size`, which for a file is bytes.
    count: int = 0  # Of the things that `noun` names.

    def advance(self, count: int, amount: float | None = None) -> None:
        self.count += count
        self.done += count if amount is None else amount


@dataclass
class Watcher:
    leave: Callable[[], None]  # Clears the display for good.
    steps: list[Step] = field(default_factory=list)  # Those under way, the newest last.


WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def step(label: str, size: float | None = None, noun: str = "row") -> Iterator[Step]:
    """Yield a step for the work to advance."""
    steps = watcher.steps if (watcher := WATCHER.get()) else []
    steps.append(own := Step(label, size, noun))
    try:
        yield own
    finally:
        steps.remove(own)


def counted(items: Collection[Item], label: str, noun: str = "row") -> Iterator[Item]:
    """Yield the items as one step. Each is done when the next is asked for."""
    with step(label, len(items), noun) as own:
        for item in items:
            yield item
            own.advance(1)


def slices(rows: int, size: int, label: str) -> Iterator[int]:
    """Yield the start of each slice of so many rows, as one step unless there is just one."""
    if rows <= size:
        yield from range(0, rows, size)
        return
    with step(label, rows) as own:
        for start in range(0, rows, size):
            yield start
            own.advance(min(size, rows - start))


def make_way() -> None:
    """End the display, as rows are about to be printed that may reach the same terminal."""
    if watcher := WATCHER.get():
        watcher.leave()
