"""The JSON API. The pages do all their work through it."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from pydantic import Field

from greenlane.errors import InputError
from greenlane.report.wording import lane as said
from greenlane.serve.group_commit import GroupCommit
from greenlane.serve.messages import Handout, Message, Name, Ruling, Turn
from greenlane.serve.office import Office
from greenlane.serve.overview import Overview
from greenlane.serve.scans import picture
from greenlane.tasks.lane.label_studio import LABELING_CONFIG, tasks_to_check
from greenlane.tasks.lane.task import Receipt

UPLOADS = ("/api/batches", "/api/verdicts")
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FILE = {"content": {"application/octet-stream": _BINARY}}
_TAKES_FILE: dict[str, Any] = {"openapi_extra": {"requestBody": {"required": True, **_FILE}}}
_GIVES_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: _FILE}}
FileName = Annotated[str, Query(max_length=255, description="The file's name, with its extension.")]
BatchNumber = Annotated[int, InPath(ge=1, lt=2**31)]
TableFormat = Literal["csv", "xlsx", "parquet", "jsonl"]


class StepDone(Message):
    message: str
    receipt: dict[str, Any] = Field(description="As the command prints it with `--json`.")


def for_checkers(office: Office) -> APIRouter:
    router, commits = APIRouter(prefix="/api", tags=["checker"]), GroupCommit(office.desk)

    @router.post("/turns")
    async def take_a_turn(turn: Turn) -> Handout:
        """Save verdicts, and get the next rows to check."""
        try:
            return await commits.take(turn)
        except InputError as error:  # The ledger's fault, so the verdicts must be sent again.
            raise HTTPException(503, str(error)) from None

    @router.get("/scan", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def show_a_scan(file: str, page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> Response:
        """A page of a file under `--files`. The header `X-Pages` says how many it has."""
        if not (path := office.scans and office.scans.path(file)):
            raise HTTPException(404, "There is no such scan.")
        jpeg, pages = picture(path, page)
        return Response(jpeg, media_type="image/jpeg", headers={"X-Pages": str(pages)})

    return router


def for_the_lead(office: Office) -> APIRouter:
    router, lane = APIRouter(prefix="/api", tags=["lead"]), office.lane

    @router.get("/overview")
    def show_the_overview() -> Overview:
        """The promise so far, what is waiting, each checker's work, and the disagreements."""
        return office.overview()[1]

    @router.post("/batches", **_TAKES_FILE)
    async def add_a_batch(
        request: Request, name: FileName, model_id: Name | None = None
    ) -> StepDone:
        """Add the file in the body as a batch, and draw the rows to check."""
        async with _uploaded(request, name) as file:
            return _done(await asyncio.to_thread(lane.add, file, model_id=model_id))

    @router.post("/batches/{batch}/release")
    def release_a_batch(batch: BatchNumber) -> StepDone:
        """Release a batch if the bound covers it, or say what is missing."""
        return _done(lane.release_batch(batch), f"Released batch {batch}.")

    @router.get("/batches/{batch}/file", **_GIVES_FILE)
    def download_a_batch(batch: BatchNumber, format: TableFormat = "csv") -> Response:
        """The rows of a released batch, with `checked`, `correct` and `final`."""
        name = f"{Path(_file_name(office.source_of_released(batch))).stem}-done.{format}"
        return _download(name, lambda file: lane.write_release(file, batch))

    @router.post("/disputes/{ticket}")
    def settle_a_dispute(ticket: str, ruling: Ruling) -> StepDone:
        """Give the last word on a row. In a released batch, a change counts as an error let by."""
        office.desk.settle(ticket, ruling)
        return StepDone(message="Settled.", receipt={})

    @router.get("/to-check", **_GIVES_FILE)
    def download_the_rows_to_check(format: TableFormat = "xlsx") -> Response:
        """A sheet of all the rows that wait. They stay in the checkers' queue too."""
        return _download(f"checks.{format}", lane.write_to_check)

    @router.post("/verdicts", **_TAKES_FILE)
    async def record_a_file(
        request: Request, name: FileName, checker: Name | None = None
    ) -> StepDone:
        """Record a filled-in sheet, or Label Studio's JSON export. It replaces earlier verdicts."""
        async with _uploaded(request, name) as file:
            return _done(await asyncio.to_thread(lane.record, file, checker=checker))

    @router.get("/label-studio/tasks")
    def export_label_studio_tasks() -> list[dict[str, Any]]:
        """The rows that wait, as tasks for Label Studio."""
        return tasks_to_check(lane.journal)

    @router.get("/label-studio/config", **_GIVES_FILE)
    def export_label_studio_config() -> Response:
        """The labeling interface for those tasks."""
        return attachment("config.xml", LABELING_CONFIG.encode())

    @router.get("/verify")
    def verify_the_ledger() -> StepDone:
        """Recompute every draw and bound. `receipt.faults` lists what does not agree."""
        return _done(lane.verify())

    return router


def _done(receipt: Receipt, message: str = "") -> StepDone:
    words = [
        message or said.receipt(receipt),
        *receipt.notes,
        said.what_is_missing(receipt.waiting),
    ]
    return StepDone(message=" ".join(filter(None, words)), receipt=receipt.to_dict())


def _file_name(given: str) -> str:
    """Return a name that is safe in any folder, and keeps its extension."""
    name = re.sub(r"[^\w .()+,=-]", "_", re.split(r"[/\\]", given)[-1])
    return name.encode()[-150:].decode(errors="ignore").strip(". ") or "upload"


@asynccontextmanager
async def _uploaded(request: Request, name: str) -> AsyncIterator[Path]:
    with TemporaryDirectory() as folder:
        with (path := Path(folder, _file_name(name))).open("wb") as file:
            async for block in request.stream():
                file.write(block)
        yield path


def _download(name: str, write: Callable[[Path], object]) -> Response:
    with TemporaryDirectory() as folder:
        write(path := Path(folder, name))
        if not path.exists():
            raise InputError("Nothing needs checking, so there is no sheet.")
        return attachment(name, path.read_bytes())


def attachment(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(content, media_type="application/octet-stream", headers=headers)
