"""What every request passes through: the key, errors as problem documents, and metrics."""

from time import perf_counter

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tensormachines.app.http.problems import error_response, route_path
from tensormachines.app.http.routes.predict import predict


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
            state.guard.check(scope, path)
            # A prediction takes nothing from the router but time.
            answer = await predict(Request(scope, receive)) if is_prediction else self._app
            await answer(scope, receive, send_noting_status)
        except Exception as error:
            if status:
                raise
            await error_response(Request(scope), error)(scope, receive, send_noting_status)
        route = path if is_prediction else getattr(scope.get("route"), "path", None)
        state.metrics.count_request(scope["method"], route, status, perf_counter() - started)
