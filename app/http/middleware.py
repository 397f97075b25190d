"""What every request passes through: the prefix, the key, errors as problem documents, metrics."""

from time import perf_counter

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tensormachines.app.http.incoming import Incoming
from tensormachines.app.http.problems import error_response, route_path
from tensormachines.app.http.routes.predict import predict

_OWN_FOLDERS = (
    *("console", "docs", "evaluate", "explain", "health", "jobs", "metrics", "models"),
    *("predict", "preview", "train", "v2", "verify"),
)


class Prefix:
    """Serves under `root_path`, whether or not the proxy strips it."""

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app, self._root = app, root_path
        # A prefix such as /models cannot be told from a route, so the proxy must strip it.
        self._may_be_kept = root_path[1:] not in _OWN_FOLDERS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and not scope.get("root_path"):
            path, root = scope["path"], self._root
            is_kept = self._may_be_kept and f"{path}/".startswith(f"{root}/")
            scope = {**scope, "root_path": root, "path": path if is_kept else root + path}
            if is_kept and path == root:  # The console's links are relative.
                app = RedirectResponse(f"{root}/")
        await app(scope, receive, send)


class Gateway:
    """Plain ASGI: a FastAPI middleware function costs more than a whole prediction."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = perf_counter()
        state, path = scope["app"].state, route_path(scope)
        is_prediction = path == "/predict" and scope["method"] == "POST"
        status = 0

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            receive = incoming = Incoming(scope, receive, state.settings)
            state.guard.check(scope, path, incoming.headers)
            # A prediction takes nothing from the router but time.
            answer = await predict(Request(scope, receive)) if is_prediction else self._app
            await answer(scope, receive, send_noting_status)
        except Exception as error:
            if status:
                raise
            await error_response(Request(scope), error)(scope, receive, send_noting_status)
        route = path if is_prediction else getattr(scope.get("route"), "path", None)
        state.metrics.count_request(scope["method"], route, status, perf_counter() - started)
