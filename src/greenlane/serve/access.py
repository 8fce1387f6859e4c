"""Who may reach the server, under which name, and with how large a request."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenlane.errors import InputError

Role = Literal["lead", "checker"]
SECRETS: dict[Role, str] = {"lead": "GREENLANE_LEAD_SECRET", "checker": "GREENLANE_CHECKER_SECRET"}
COOKIE = "greenlane"
_SHORTEST_SECRET = 16
_LARGEST_MESSAGE = 8 << 20  # Bytes, of any request but an upload.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' blob: data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def token_of(secret: str) -> str:
    """Return what a cookie holds, so that a browser does not keep the secret itself."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True, kw_only=True)
class Access:
    url: str | None  # The origin that people type, if it is not loopback's.
    tokens: dict[Role, str]  # With none, everyone is the lead.

    @classmethod
    def of(cls, host: str, url: str | None, environment: Mapping[str, str]) -> "Access":
        secrets = {role: environment.get(name, "") for role, name in SECRETS.items()}
        if _is_loopback(host) and url is None and not any(secrets.values()):
            return cls(url=None, tokens={})
        pattern = rf"[!-~]{{{_SHORTEST_SECRET},}}"
        if len({x for x in secrets.values() if re.fullmatch(pattern, x)}) < len(secrets):
            raise InputError(
                f"A page that others can reach needs two different secrets, each of at least "
                f"{_SHORTEST_SECRET} ASCII characters and no space. Put them in the environment "
                f"variables {' and '.join(SECRETS.values())}."
            )
        if url is None and not _is_loopback(host):
            raise InputError(
                "Give the address that people will type, as in `url=https://lane.example.com`. "
                "Requests under any other name are refused."
            )
        tokens = {role: token_of(secret) for role, secret in secrets.items()}
        return cls(url=url and _origin(url), tokens=tokens)

    def role_of(self, token: str) -> Role | None:
        if not self.tokens:
            return "lead"
        given = token.encode(errors="replace")
        return next(
            (r for r, x in self.tokens.items() if hmac.compare_digest(given, x.encode())), None
        )

    def role(self, request: Request) -> Role | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        return self.role_of(token_of(secret) if is_bearer else request.cookies.get(COOKIE, ""))

    def refusal(self, headers: Headers) -> str | None:
        """Another site can make a browser call here: by its own name, or by rebinding that name."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        is_named = self.url is not None and host == urlsplit(self.url).netloc
        if not is_named and not _is_loopback(re.sub(r":[0-9]+$", "", host).strip("[]")):
            return "This server does not answer to that name. Start it with --url to give it one."
        if origin not in (None, self.url, None if is_named else f"http://{host}"):
            return "Requests from other sites are refused."
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _origin(url: str) -> str:
    """Return the address as a browser spells it in `Origin`."""
    found = re.fullmatch(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", url.lower())
    if not found:
        raise InputError(f"`url={url}` must be like https://lane.example.com, with no path.")
    is_usual = found[3] in (None, {"http": ":80", "https": ":443"}[found[1]])
    return f"{found[1]}://{found[2]}{'' if is_usual else found[3]}"


class Gate:
    """Refuses foreign and oversized requests, and puts the protective headers on every answer."""

    def __init__(self, app: ASGIApp, access: Access, uploads: Mapping[str, int]) -> None:
        self.app, self.access, self.uploads = app, access, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        most, size = self.uploads.get(scope["path"], _LARGEST_MESSAGE), 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > most:
                remedy = " Split it, or raise --max-upload." * (scope["path"] in self.uploads)
                raise HTTPException(
                    413, f"This is larger than {most / 2**20:g} MB, so nothing was added.{remedy}"
                )
            return message

        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self.access.refusal(Headers(scope=scope))
        app = JSONResponse({"detail": refusal}, 403) if refusal else self.app
        await app(scope, limited, protected)
