"""The routes, on FastAPI, and running them under Uvicorn."""

import asyncio
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from naively.errors import CellError, NaivelyError, SettingError, quoted
from naively.files import PathLike
from naively.kernels.dispatch import forcing
from naively.serve.protocol import MOST_BYTES, Question, TooLargeError, read_question
from naively.serve.service import Service
from naively.serve.watcher import Watcher, open_service

QUICK_BYTES = 16 << 10
SECONDS_TO_FINISH = 25
"""After SIGTERM. Kubernetes kills a process after 30."""


def application(watcher: Watcher) -> FastAPI:
    # FastAPI's own pages of documentation fetch scripts from another site.
    app = FastAPI(openapi_url=None)
    # Long requests queue for two threads, which bounds their memory and leaves the loop to the short ones.
    threads = ThreadPoolExecutor(2)

    async def aside(work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(threads, work, *arguments)

    async def predict(request: Request) -> Response:
        try:
            body, service = await _body_of(request), watcher.service
            if len(body) <= QUICK_BYTES and service.is_quick(question := read_question(body)):
                return _answered(service, question)
            response: Response = await aside(lambda: _answered(service, read_question(body)))
            return response
        except NaivelyError as error:
            row = {"row": error.row} if isinstance(error, CellError) else {}
            return _json({"detail": str(error), **row}, 413 if isinstance(error, TooLargeError) else 422)
        except ClientDisconnect:
            return Response(status_code=400)

    async def explain(request: Request) -> Response:
        try:
            body, service = await _body_of(request), watcher.service
            return _json(await aside(lambda: service.explain(read_question(body))))
        except NaivelyError as error:
            detail = error.problem if isinstance(error, CellError) else str(error)
            return _json({"detail": detail}, 413 if isinstance(error, TooLargeError) else 422)
        except ClientDisconnect:
            return Response(status_code=400)

    async def health(_: Request) -> Response:
        problem = {"problem": watcher.problem} if watcher.problem else {}
        return _json({"status": "ok", "saved": watcher.saved, **problem})

    async def description(_: Request) -> Response:
        return _json(await aside(watcher.service.openapi))

    drawing = asyncio.Lock()

    async def report(_: Request) -> Response:
        # Matplotlib's settings are shared by all threads.
        async with drawing:
            return Response(await aside(watcher.service.page), media_type="text/html")

    app.add_route("/predict", predict, ["POST"])
    app.add_route("/explain", explain, ["POST"])
    for path, route in {"/health": health, "/openapi.json": description, "/": report}.items():
        app.add_route(path, route, ["GET"])
    return app


def serve(
    path: PathLike,
    host: str,
    port: int,
    say: Callable[[str], object],
    opener: Callable[[PathLike], Service] = open_service,
) -> None:
    """Answer until SIGTERM or Ctrl-C. The port opens only once the model is warm."""
    # Left to choose, the kernels would be loaded in the middle of some request.
    with nullcontext() if os.environ.get("NAIVELY_KERNELS") else forcing("compiled"):
        watcher = Watcher(path, say, opener)
        config = uvicorn.Config(
            application(watcher),
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        with _listening(host, port) as listener, watcher.watching():
            say(f"Answering at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        if not host:
            raise OSError("an empty name would mean every address")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise SettingError(
            f"Cannot listen on {quoted(host)}, port {port}: {error}.\nChoose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _body_of(request: Request) -> bytearray:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= MOST_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                break
    if max(declared, len(body)) > MOST_BYTES:
        raise TooLargeError(f"The body has more than {MOST_BYTES:,} bytes. Send fewer rows at a time.")
    return body


def _answered(service: Service, question: Question) -> Response:
    return _json(service.answer(question))


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")
