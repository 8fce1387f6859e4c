"""Let the turns that arrive during one write to the disk share the next."""

import asyncio

from greenlane.serve.desk import Desk
from greenlane.serve.messages import Handout, Turn


class GroupCommit:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._waiting: list[tuple[Turn, asyncio.Future[Handout]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def take(self, turn: Turn) -> Handout:
        answer: asyncio.Future[Handout] = asyncio.get_running_loop().create_future()
        self._waiting.append((turn, answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        return await asyncio.shield(answer)

    async def _write(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                handouts = await asyncio.to_thread(self._desk.take_turns, [x for x, _ in group])
            except Exception as error:
                for _, answer in group:
                    answer.set_exception(error)
            else:
                for (_, answer), handout in zip(group, handouts, strict=True):
                    answer.set_result(handout)
