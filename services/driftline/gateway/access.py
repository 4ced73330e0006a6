"""Who may read and write over HTTP."""

import hmac
import ipaddress
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import urlsplit

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from driftline.errors import DriftlineError
from driftline.gateway.refusal import RefusedError, refuse
from driftline.network import is_loopback

_READS = (hdrs.METH_GET, hdrs.METH_HEAD)
_PROBES = ("/healthz", "/readyz")
# They hold no data, and a browser must load them before it can ask for the token.
_PAGES = ("/", "/runbook", "/static/{path}")
# A person's acts. With the write token, an agent could silence its own page.
_OPERATOR_ROUTES = ("/v1/feedback", "/v1/halts")
_OUTCOMES = "/v1/outcomes"
_GATES = "/v1/gates/{run_id}"
# Nobody can register a public name under these, so a web page cannot point one at this machine.
_PRIVATE_SUFFIXES = (".localhost", ".internal", ".svc", ".cluster.local")
_SAFETY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    write_token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False
    allowed_hosts: tuple[str, ...] = ()
    """Further names under which the server is reached, such as a reverse proxy's."""
    operator_token: str | None = field(default=None, repr=False)


ACCESS = web.AppKey("access", Access)


def check_writer(access: Access, authorization: str) -> None:
    """For a way in that is no HTTP route. Raises RefusedError."""
    if access.write_token is not None:
        _Guard(access).check_token(authorization, ("write",))


def protect(app: web.Application, access: Access) -> None:
    """Guards every route of the app. Raises DriftlineError if `access` would expose it by accident."""
    guard = _Guard(access)
    app[ACCESS] = access
    exposed = not is_loopback(access.host) and not access.allow_anonymous
    if exposed and access.read_token is None:
        raise _exposure(access, "--read-token" if access.write_token else "--write-token and --read-token")

    # Only now are the routes known, and a process that takes no writes needs no token for them.
    async def require_write_token(_: web.Application) -> None:
        posted = (route.resource for route in app.router.routes() if route.method not in _READS)
        takes_writes = any(each and each.canonical not in (*_OPERATOR_ROUTES, _OUTCOMES) for each in posted)
        if exposed and takes_writes and access.write_token is None:
            raise _exposure(access, "--write-token")

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            guard.check(request)
        except RefusedError as error:
            return refuse(request, error.status, str(error))
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_SAFETY_HEADERS)

    app.on_startup.append(require_write_token)
    app.middlewares.insert(0, check)
    app.on_response_prepare.append(add_headers)


class _Guard:
    def __init__(self, access: Access) -> None:
        given = {"read": access.read_token, "write": access.write_token, "operator": access.operator_token}
        self._tokens = {role: _digest(token, role) for role, token in given.items() if token is not None}
        if list(self._tokens.values()).count(self._tokens.get("operator", b"")) > 1:
            raise DriftlineError("--operator-token must differ from the read and write tokens")
        self._anyone_writes = "write" not in self._tokens and (
            is_loopback(access.host) or access.allow_anonymous
        )
        self._on_network = not is_loopback(access.host)
        self._own_name = access.host.lower()
        self._allowed = {_name_in(name) for name in access.allowed_hosts}
        if "" in self._allowed:
            raise DriftlineError("--allowed-host takes a host's name, such as driftline.example.com")

    def check(self, request: web.Request) -> None:
        """Raises RefusedError."""
        reads = request.method in _READS
        # The matched route decides, so that no spelling of a path can pass for an open one.
        resource = request.match_info.route.resource
        route = None if resource is None else resource.canonical
        if reads and route in _PROBES:
            return
        self._check_origin(request, reads)
        if not (roles := self._roles_for(route, reads)):
            self._check_host(request)
        elif not (reads and route in _PAGES):
            self.check_token(request.headers.get(hdrs.AUTHORIZATION, ""), roles)

    def _roles_for(self, route: str | None, reads: bool) -> tuple[str, ...]:
        """Whose tokens open the route, the usual one first. Empty if it is open to all."""
        if route in _OPERATOR_ROUTES:
            return ("operator",) if self._tokens else ()
        if route in (_OUTCOMES, _GATES) and self._anyone_writes:
            return ()
        if route == _OUTCOMES:
            return "write", "operator"
        if not reads:
            return ("write",) if "write" in self._tokens else ()
        if "read" not in self._tokens:
            return ()
        return ("write", "read", "operator") if route == _GATES else ("read", "operator")

    def check_token(self, authorization: str, roles: tuple[str, ...]) -> None:
        needed = next((role for role in roles if role in self._tokens), None)
        if needed is None:
            raise RefusedError(403, "this route is closed until the server has a DRIFTLINE_OPERATOR_TOKEN")
        scheme, _, token = authorization.partition(" ")
        # Digests have one length, so not even the token's length shows in the time taken.
        given = sha256(token.strip().encode("utf-8", "replace")).digest()
        matches = {role for role, digest in self._tokens.items() if hmac.compare_digest(given, digest)}
        if scheme.lower() != "bearer" or not matches:
            raise RefusedError(401, f"this needs the {needed} token, as `Authorization: Bearer TOKEN`")
        if matches.isdisjoint(roles):
            raise RefusedError(403, f"this needs the {needed} token, and that is another one")

    def _check_origin(self, request: web.Request, reads: bool) -> None:
        """A browser says where a request comes from, and a page cannot make it lie."""
        headers = request.headers
        site, origin = headers.get("Sec-Fetch-Site"), headers.get(hdrs.ORIGIN)
        # Following a link shows the reply to the user, and nothing to the page that had the link.
        if (
            reads
            and headers.get("Sec-Fetch-Mode") == "navigate"
            and headers.get("Sec-Fetch-Dest") == "document"
        ):
            return
        if site is not None and site not in ("same-origin", "none"):
            raise _foreign_page()
        if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
            # A reverse proxy may have replaced Host.
            is_proxied = _name_in(origin) in self._allowed and _name_in(origin) != _name_in(request.host)
            if not is_proxied:
                raise _foreign_page()

    def _check_host(self, request: web.Request) -> None:
        """Without a token, only Host tells a page whose name was rebound to this address from our own."""
        if hdrs.HOST not in request.headers:
            return
        name = _name_in(request.host)
        if name in self._allowed or name in ("localhost", self._own_name) or name.endswith(_PRIVATE_SUFFIXES):
            return
        # A name without a dot is a neighbour's, as in Docker Compose or Kubernetes.
        if self._on_network and name and "." not in name:
            return
        try:
            ipaddress.ip_address(name)
        except ValueError:
            raise RefusedError(
                403, "this server does not answer to that Host: add it with --allowed-host"
            ) from None


def _digest(token: str, role: str) -> bytes:
    # A secret that was read from a file often ends in a line break.
    token = token.strip()
    if not token or not token.isascii() or not token.isprintable():
        raise DriftlineError(f"--{role}-token must be printable ASCII, and not empty")
    return sha256(token.encode()).digest()


def _name_in(authority: str) -> str:
    try:
        return (urlsplit(authority if "://" in authority else f"//{authority}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _exposure(access: Access, missing: str) -> DriftlineError:
    return DriftlineError(
        f"--host {access.host!r} is beyond loopback: set {missing}, or pass --allow-anonymous"
    )


def _foreign_page() -> RefusedError:
    return RefusedError(403, "a page on another origin may not use this server")
