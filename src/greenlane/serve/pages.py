"""The pages: the checker's, the lead's, and the record for an auditor."""

from datetime import UTC, datetime
from functools import cache
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from greenlane import words
from greenlane.lane.events import Added
from greenlane.report.html import lane as lane_page
from greenlane.report.plots import charts_of
from greenlane.report.text import lane as grids
from greenlane.report.text.page import printable
from greenlane.report.wording import lane as said
from greenlane.serve.api import attachment
from greenlane.serve.office import Office
from greenlane.version import __version__

_SHOWN_RELEASES = 5


def duration(seconds: float) -> str:
    """Round as befits an estimate.

    >>> duration(20), duration(600), duration(9000)
    ('under a minute', 'about 10 minutes', 'about 2.5 hours')
    """
    if seconds < 60:
        return "under a minute"
    minutes = round(seconds / 60)
    return (
        f"about {words.count(minutes, 'minute')}"
        if minutes < 90
        else f"about {minutes / 60:,.1f} hours"
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("greenlane.serve"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"said": said, "grids": grids, "words": words, "duration": duration}
    return environment


def render(template: str, code: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(**values), code)


def for_checkers(office: Office) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/check")
    def check() -> Response:
        return render("check.html", name=office.name, tag=office.lane.journal.terms.tag)

    return router


def for_the_lead(office: Office) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def figures() -> dict[str, Any]:
        lane, overview = office.overview()
        return {
            "name": office.name,
            "lane": lane,
            "overview": overview,
            "sheet": (sheet := lane_page.sheet(lane)),
            "top": sheet.headline,
            "charts": charts_of(lane),
            "second_share": office.desk.second_share,
        }

    @router.get("/")
    def lead(since: int | None = None, releases: int = _SHOWN_RELEASES) -> Response:
        if (version := office.version()) == since:
            return Response(status_code=204)
        values, journal = figures(), office.lane.journal
        with journal.current():
            released = [
                (each, journal.ledger.events(Added, batch=each.batch)[0].details.source)
                for each in values["lane"].history[::-1][: max(releases, 0)]
            ]
        return render("lead.html", version=version, released=released, demo=office.sample, **values)

    @router.get("/record")
    def record() -> Response:
        with office.lane.journal.current():  # So that what is verified is what is shown.
            values, verified = figures(), office.lane.verify()
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        return render("record.html", verified=verified, now=now, version=__version__, **values)

    @router.get("/charts/{name}.svg")
    def chart(name: str) -> Response:
        from greenlane.report.html.svg import svg

        if name not in (charts := charts_of(office.lane.status())):
            raise HTTPException(404, "There is no such chart.")
        return Response(svg(charts[name]), media_type="image/svg+xml")

    @router.get("/sample")
    def sample() -> Response:
        if office.sample is None:
            raise HTTPException(404, "Only the demo has a sample batch.")
        return attachment(office.sample.name, office.sample.read_bytes())

    return router
