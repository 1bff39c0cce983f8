"""What a request must be before anything reads it: from a program rather than a web page, and of a known size."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_UPLOAD_BYTES = 2**32
MAX_OTHER_BYTES = 2**20


class Guard:
    """ASGI middleware. CORS alone would not do: a page can send a simple POST without reading the answer.

    Args:
        names: the host names that the server answers to, besides localhost and IP addresses. A page that has pointed
            its own name at this server (DNS rebinding) counts as the same origin, but still sends that name.
    """

    def __init__(self, app: ASGIApp, names: Collection[str] = ()) -> None:
        self.app = app
        self.names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self.app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        # A browser says "none" for an address that the user typed.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return 403, "Web pages may not use this server. Use 3D Slicer or MONAI Label's Python client."
        if not self._is_own(headers.get("host", "")):
            return 403, "This server does not answer to that name. Use its IP address, or start it with --allow_host."
        if "transfer-encoding" in headers:
            return 411, "State the length of the request in Content-Length."
        upload = headers.get("content-type", "").startswith("multipart/form-data")
        if int(headers.get("content-length", 0)) > (limit := MAX_UPLOAD_BYTES if upload else MAX_OTHER_BYTES):
            return 413, f"This request may have {limit // 2**20} MB at most. Copy large scans into the studies folder."
        return None

    def _is_own(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
