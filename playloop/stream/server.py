"""The outlet that serves the page.

A viewer asks for the next picture only once it has drawn the last. So a slow one skips pictures, a
stalled one is simply not asking, and the server keeps nothing for either. The run's state is small, and is
pushed over a WebSocket, so that every viewer learns at once that a run has ended.
"""

import asyncio
import base64
import contextlib
import functools
import ipaddress
import json
import secrets
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
from aiohttp import web

from playloop.stream import composition, wording
from playloop.stream.outlet import LatestScene, draw_or_fall_back, explain, report, serve
from playloop.stream.scene import Scene, is_final
from playloop.stream.shapes import Picture, Shape, font

_LOOPBACK = "127.0.0.1"
_WAIT_SECONDS = 5.0  # For a new scene, and for a viewer to take its reply.
_WATCHED_SECONDS = 5.0  # After a viewer's last request.
_LONGEST_SIDE = 1280
_LARGEST_PNG = 160 * 160  # Pixels.
_LAST_SECONDS = 0.5  # For viewers to fetch the last scene.
_NARROWEST, _WIDTH_STEP = 280, 10  # Widths are rounded down, so that similar viewers share one layout.
_FILES = {"/": "index.html", "/overlay": "index.html"}
_FILES |= {f"/{name}": name for name in ("page.css", "page.js", "shapes.js")}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}


class _Site:
    """The page's routes, and the newest scene."""

    def __init__(self, is_private: bool) -> None:
        self._is_private = is_private
        self._scene: Scene | None = None
        # Random names for this stream and its scene. A page that outlives the stream sees both change.
        self._stream, self._tag = secrets.token_hex(6), ""
        self._replies: dict[int | None, bytes] = {}  # The scene at each width that has been asked for.
        self._changed = asyncio.Event()
        self._asked, self._is_watched = -np.inf, False

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.add_routes([web.get(path, self._file) for path in _FILES])
        application.add_routes([web.get("/font", self._font), web.get("/next", self._next)])
        application.add_routes([web.get("/status", self._status), web.get("/overlay/", _to_overlay)])
        return application

    def show(self, scene: Scene) -> None:
        self._scene, self._tag, self._replies = scene, secrets.token_hex(6), {}
        self._changed.set()
        self._changed = asyncio.Event()
        self._report_if_watched()

    def _report_if_watched(self) -> None:
        if self._is_watched != (time.monotonic() - self._asked < _WATCHED_SECONDS):
            self._is_watched = not self._is_watched
            report(watched=self._is_watched)

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # A web site could point a name of its own at this machine, and so read the user's game.
        if self._is_private and not _names_this_machine(request.host):
            raise web.HTTPForbidden(text="Open this page as 127.0.0.1 or localhost, or set --stream_host.")
        return await handler(request)

    async def _file(self, request: web.Request) -> web.Response:
        name = _FILES[request.path]
        body = (resources.files("playloop.stream") / "page" / name).read_bytes()
        kind = _TYPES[name.rpartition(".")[2]]
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)

    async def _font(self, request: web.Request) -> web.Response:
        return web.Response(body=font(12).font_bytes, content_type="font/ttf", headers=_HEADERS)

    async def _next(self, request: web.Request) -> web.StreamResponse:
        self._asked = time.monotonic()
        self._report_if_watched()
        if self._scene is None or request.query.get("after") == self._tag:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _WAIT_SECONDS)
        if self._scene is None:
            return web.Response(status=204, headers=_HEADERS)
        width = _layout_width(request.query.get("width", ""))
        if width not in self._replies:
            draw = functools.partial(_reply, width=width, tag=self._tag, stream=self._stream)
            self._replies[width] = draw_or_fall_back(self._scene, draw, "the live page")
        response = web.Response(body=self._replies[width], content_type="application/json", headers=_HEADERS)
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                await response.prepare(request)
                await response.write_eof()
        except (TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()
        return response

    async def _status(self, request: web.Request) -> web.StreamResponse:
        # Browsers let any site open a WebSocket to any address, so the check is ours to make.
        if urlsplit(request.headers.get("Origin", f"//{request.host}")).netloc != request.host:
            raise web.HTTPForbidden(text="Only the live page itself may ask for this.")
        connection = web.WebSocketResponse(compress=False)
        await connection.prepare(request)
        pushing = asyncio.create_task(self._push_status(connection))
        try:
            async for _ in connection:  # The page sends nothing, but reading is how its leaving is noticed.
                pass
        finally:
            pushing.cancel()
        return connection

    async def _push_status(self, connection: web.WebSocketResponse) -> None:
        """Send each change of state, and the same state again now and then as a sign of life."""
        sent, due = None, 0.0
        with contextlib.suppress(ConnectionError):
            while True:
                changed, status = self._changed, self._scene and _status_of(self._scene, self._stream)
                if status != sent or time.monotonic() >= due:
                    await connection.send_json(status)
                    sent, due = status, time.monotonic() + _WAIT_SECONDS
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), due - time.monotonic())


async def _to_overlay(request: web.Request) -> web.Response:
    """The page's own addresses are relative, so it cannot be served with a slash at its end."""
    query = request.rel_url.raw_query_string
    raise web.HTTPFound(f"../overlay{query and '?'}{query}")


def _layout_width(asked: str) -> int | None:
    """None is the 16:9 layout."""
    try:
        width = int(asked)
    except ValueError:
        return None
    return min(max(width, _NARROWEST), composition.WIDE[0]) // _WIDTH_STEP * _WIDTH_STEP


def _status_of(scene: Scene, stream: str) -> dict[str, Any]:
    status = {"title": scene["title"], "state": scene["state"], "is_moving": scene["is_moving"]}
    return status | {"stream": stream, "is_final": is_final(scene)}


def _reply(scene: Scene, width: int | None, tag: str, stream: str) -> bytes:
    layout, lines = composition.compose(scene, width), wording.describe(scene)
    reply = {
        "tag": tag,
        "status": _status_of(scene, stream),
        "width": layout.width,
        "height": layout.height,
        "is_wide": width is None,
        "panels": {name: list(map(_as_json, shapes)) for name, shapes in layout.panels.items()},
        "words": {name: {"heading": wording.HEADINGS[name], "lines": lines[name]} for name in layout.panels},
    }
    return json.dumps(reply).encode()


def _as_json(shape: Shape) -> dict[str, Any]:
    fields = shape._asdict() | {"kind": type(shape).__name__.lower()}
    if isinstance(shape, Picture):
        fields["pixels"] = _encoded(shape.pixels)
    return {name: round(value, 1) if isinstance(value, float) else value for name, value in fields.items()}


def _encoded(pixels: np.ndarray) -> str:
    if (share := _LONGEST_SIDE / max(pixels.shape)) < 1:
        size = [max(1, round(side * share)) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    jpeg = [
        cv2.IMWRITE_JPEG_QUALITY,
        88,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    ]
    kind, options = (".png", []) if pixels[..., 0].size <= _LARGEST_PNG else (".jpg", jpeg)
    _, data = cv2.imencode(kind, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    return base64.b64encode(data.tobytes()).decode()


def _names_this_machine(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return name.lower() in ("localhost", socket.gethostname().lower())


def _listen(host: str, port: int) -> socket.socket:
    """Listen on that address if possible. Otherwise try any free port, and then loopback."""
    trouble = ""
    for place in ((host, port), (host, 0), (_LOOPBACK, port), (_LOOPBACK, 0)):
        try:
            family = socket.AF_INET6 if ":" in place[0] else socket.AF_INET
            listener = socket.create_server(place, family=family)
        except (OSError, ValueError, TypeError) as error:
            trouble = trouble or explain(error).partition(" (while")[0]
            continue
        if trouble:
            report(say=f"Warning: the live page cannot use {host} port {port} ({trouble}), so it has moved.")
        return listener
    raise RuntimeError(trouble)


async def _serve(scenes: LatestScene, host: str, port: int) -> None:
    listener = _listen(host, port)
    bound, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound)
    site, loop, done = _Site(address.is_loopback), asyncio.get_running_loop(), asyncio.Event()
    runner = web.AppRunner(site.application(), access_log=None, keepalive_timeout=30, shutdown_timeout=0.5)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    shown = socket.gethostname() if address.is_unspecified else f"[{bound}]" if ":" in bound else bound
    url = f"http://{shown}:{port}"
    reach = "" if address.is_loopback else " Anyone who can reach this machine can watch."
    report(url=url, say=f"Live page: {url} (for OBS: {url}/overlay).{reach}")

    def relay() -> None:
        scene = None
        while scene := scenes.after(scene):
            loop.call_soon_threadsafe(site.show, scene)
        loop.call_soon_threadsafe(done.set)

    threading.Thread(target=relay, daemon=True).start()
    await done.wait()
    await asyncio.sleep(_LAST_SECONDS)
    await runner.cleanup()


if __name__ == "__main__":
    cv2.setNumThreads(0)
    serve(lambda scenes, host, port: asyncio.run(_serve(scenes, host, port)))
