"""Let a second thread take each item while the first makes the next."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from queue import Full, Queue
from typing import TypeVar

Item = TypeVar("Item")


def hand_over(items: Iterable[Item], consume: Callable[[Iterator[Item]], object]) -> None:
    """Do as `consume(iter(items))` does. A failure of either side stops the other, and is raised.

    The items are made on this thread, which so stays free to handle a signal, even if `consume` is
    one long call to Polars.
    """
    waiting: Queue[list[Item] | None] = Queue(1)  # An item, [] at the end, or None to give up.

    def arriving() -> Iterator[Item]:
        while message := waiting.get():
            yield message.pop()
        if message is None:
            raise CancelledError

    def send(message: list[Item] | None) -> bool:
        while not consumer.done():
            with suppress(Full):
                waiting.put(message, timeout=0.05)
                return True
        return False

    with ThreadPoolExecutor(1) as pool:
        consumer = pool.submit(consume, arriving())
        try:
            all(send([item]) for item in items)
            send([])
        except BaseException:
            send(None)
            raise
        consumer.result()
