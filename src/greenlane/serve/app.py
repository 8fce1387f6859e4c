"""Put the API and the pages together behind the gate, and listen."""

import socket
from collections.abc import Callable
from typing import Annotated, Any

import uvicorn
from fastapi import Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from greenlane.errors import InputError
from greenlane.serve import api, pages
from greenlane.serve.access import COOKIE, Access, Gate, Role, token_of
from greenlane.serve.messages import Message
from greenlane.serve.office import Office
from greenlane.version import __version__


class Problem(Message):
    detail: str


def make_app(office: Office, access: Access, max_upload: int) -> FastAPI:
    app = FastAPI(
        title="greenlane",
        version=__version__,
        docs_url=None,  # Both of these pages load scripts from other sites.
        redoc_url=None,
        telemetry={"auto_configure": False},  # No setting meant for another program exports rows.
        responses={"4XX": {"model": Problem, "description": "Refused, and nothing was changed."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Gate, access=access, uploads=dict.fromkeys(api.UPLOADS, max_upload))

    def only(*roles: Role) -> list[Any]:
        async def admit(request: Request) -> None:
            if (role := access.role(request)) is None:
                raise HTTPException(401, "Give the secret.", {"WWW-Authenticate": "Bearer"})
            if role not in roles:
                raise HTTPException(403, "This needs the lead's secret.")

        return [Depends(HTTPBearer(auto_error=False)), Depends(admit)]

    app.include_router(api.for_checkers(office), dependencies=only("lead", "checker"))
    app.include_router(api.for_the_lead(office), dependencies=only("lead"))
    app.include_router(pages.for_checkers(office), dependencies=only("lead", "checker"))
    app.include_router(pages.for_the_lead(office), dependencies=only("lead"))
    app.mount("/assets", StaticFiles(packages=[("greenlane.serve", "assets")]))

    @app.post("/api/session", tags=["checker"])
    def sign_in(secret: Annotated[str, Body(embed=True)], response: Response) -> dict[str, Role]:
        """Trade a secret for a cookie. A program can send it as a bearer token instead."""
        if (role := access.role_of(token := token_of(secret))) is None:
            raise HTTPException(401, "That is not the secret. Ask the lead for it.")
        secure = (access.url or "").startswith("https:")
        response.set_cookie(COOKIE, token, httponly=True, samesite="strict", secure=secure)
        return {"role": role}

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if error.status_code in (401, 403) and not request.url.path.startswith("/api/"):
            return pages.render(
                "sign_in.html", error.status_code, is_checker=error.status_code == 403
            )
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(ClientDisconnect)
    async def cut_off(*_: object) -> Response:
        return JSONResponse({"detail": "The upload was cut off, so nothing was added."}, 400)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(ascii, x['loc']))}: {x['msg']}." for x in error.errors()[:5])
        return JSONResponse({"detail": " ".join(faults).replace("'", "")}, 422)

    return app


def listen(app: FastAPI, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Serve until stopped. `ready` is given the address once connections are accepted."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on port {port} of {host}: {error}. Choose another `port`."
        ) from None
    # Otherwise the body of each answer waits some 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    ready(f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
