"""Let only the page that the expert opened talk to the server."""

import re
import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# Any port will do, so that an SSH tunnel may use another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")


class Guard:
    """Refuses a request that is for another host, from another origin, or without the token.

    Checking the host defeats DNS rebinding. Only the page itself takes the token in its address;
    every other request must carry it in a header, which no form or link on another site can set.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope))
        respond = self._app if refusal is None else PlainTextResponse(refusal, 403)
        await respond(scope, receive, send)

    def _refusal(self, request: Request) -> str | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "This server answers only at 127.0.0.1 or localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "This server does not answer other sites."
        given = request.headers.get("x-token", "")
        if request.scope["path"] == "/":
            given = request.query_params.get("token", "")
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return (
                "The token is missing, or is from an earlier run. "
                "Open the whole address that seqcrowd adjudicate printed."
            )
        return None
