"""Stands before every route: the host, the origin, the user and the size of a request."""

import base64
import logging
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quorumbus import limits
from quorumbus.console.replies import problem
from quorumbus.console.settings import ConsoleSettings
from quorumbus.console.users import User, Users
from quorumbus.errors import SetupError

log = logging.getLogger(__name__)

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_name(authority: str) -> str:
    """Without its port and brackets; empty if it is malformed."""
    try:
        return "" if set(authority) & set("@/?#\\") else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


class Guard:
    def __init__(self, app: ASGIApp, settings: ConsoleSettings) -> None:
        self._app = app
        self._users = settings.users
        self._hosts = {host_name(host) for host in settings.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                reply = MutableHeaders(scope=message)
                reply.update(_HEADERS)
                reply["cache-control"] = "no-cache" if "last-modified" in reply else "no-store"
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_host(headers.get("host", ""))
            if scope["method"] not in ("GET", "HEAD"):
                _check_origin(headers)
            scope["user"] = await _signed_in(self._users, headers) if self._users else None
            _check_size(int(headers.get("content-length", 0)))
        except HTTPException as refusal:
            await problem(refusal.status_code, refusal.detail, refusal.headers)(scope, receive, send_hardened)
        else:
            await self._app(scope, _counting(receive), send_hardened)

    def _check_host(self, authority: str) -> None:
        """Another site can point its own name at loopback, but a browser gives that name no password."""
        name = host_name(authority)
        if not (name and (is_loopback(name) or name in self._hosts or (self._users and not self._hosts))):
            raise HTTPException(403, f"this console does not answer to the host {authority[:200]!r}")


def _check_origin(headers: Headers) -> None:
    """Programs send neither header. Browsers send Sec-Fetch-Site, which a proxy's new Host does not upset,
    only to HTTPS and loopback addresses."""
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    else:
        origin = headers.get("origin")
        is_own = origin is None or origin.lower().partition("://")[2] == headers["host"].lower()
    if not is_own:
        raise HTTPException(403, "another site may not post to this console")


async def _signed_in(users: Users, headers: Headers) -> User:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        name, _, password = base64.b64decode(encoded).partition(b":")
        user = await users.authenticate(name.decode(), password) if scheme.lower() == "basic" else None
    except ValueError:
        user = None
    except SetupError as error:
        log.error("%s", error)
        raise HTTPException(503, "nobody can sign in until the users file is mended; see the log") from None
    if user is None:
        challenge = {"www-authenticate": 'Basic realm="quorumbus", charset="UTF-8"'}
        raise HTTPException(401, "sign in with a name and password from the users file", challenge)
    return user


def _check_size(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        raise HTTPException(413, f"the request is over the limit of {limits.REQUEST_BYTES:,} bytes")


def _counting(receive: Receive) -> Receive:
    """A chunked body states no length."""
    size = 0

    async def receive_counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size)
        return message

    return receive_counted
