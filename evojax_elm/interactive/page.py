"""The page on which a person picks. It is served on loopback, under an address that is secret."""

import contextlib
import http.server
import importlib.resources
import json
import secrets
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import pydantic

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Settings
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.interactive.scenes import Scenes, scenes_of
from evojax_elm.interactive.session import Chooser, Shown

_LONGEST_BODY, _SECONDS_A_LOOK = 4096, 0.1
_FILES = {"": "text/html", "picker.js": "text/javascript", "picker.css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Page(Settings):
    """A chooser that asks a person, in a browser.

    Attributes:
        port: By default any that is free.
        announce: Is given the page's address. By default that is printed.
    """

    port: Annotated[int, pydantic.Field(ge=0, lt=2**16)] = static(0)
    announce: Callable[..., Any] | None = static(None)

    @contextlib.contextmanager
    def opened(self, task: Task, stopping: Callable[[], bool]) -> Iterator[Chooser]:
        scenes = scenes_of(task)
        try:
            server = _Server(self.port, scenes, stopping)
        except OSError as error:
            raise ConfigurationError(
                f"cannot listen on port {self.port}: {error.strerror}; choose another"
            ) from None
        with server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                address = f"http://127.0.0.1:{server.server_port}{server.root}"
                (self.announce or _print_address)(address)
                yield server.choose
            finally:
                server.offer({"ended": True})
                server.shutdown()


class _Answer(pydantic.BaseModel, strict=True, defer_build=True):
    number: int
    picked: list[pydantic.NonNegativeInt] | None


class _Server(http.server.ThreadingHTTPServer):
    daemon_threads = False  # So that the last answer goes out before the run ends.

    def __init__(self, port: int, scenes: Scenes, stopping: Callable[[], bool]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.root, self._scenes, self._stopping = f"/{secrets.token_urlsafe(16)}/", scenes, stopping
        self._changed = threading.Condition()
        self._offered: dict[str, Any] | None = None  # None while the next candidates are bred.
        self._picked: list[int] | None = None

    def choose(self, shown: Shown) -> list[int] | None:
        pairs = zip(self._scenes(shown.phenotypes), shown.fitness.tolist(), strict=True)
        self.offer({"number": shown.number, "candidates": [x | {"fitness": f} for x, f in pairs]})
        with self._changed:
            while not self._changed.wait_for(lambda: self._offered is None, _SECONDS_A_LOOK):
                if self._stopping():
                    return None
            return self._picked

    def offer(self, offered: dict[str, Any]) -> None:
        with self._changed:
            self._offered = offered
            self._changed.notify_all()

    def exchange(self, answer: _Answer | None) -> dict[str, Any] | None:
        """The candidates now. An answer to earlier ones, as from a second tab, is left out."""
        with self._changed:
            if answer and self._offered and answer.number == self._offered.get("number"):
                if max(answer.picked or [0]) >= len(self._offered["candidates"]):
                    return None
                self._offered, self._picked = None, answer.picked
                self._changed.notify_all()
            return self._changed.wait_for(lambda: self._offered)


class _Handler(http.server.BaseHTTPRequestHandler):
    server: _Server
    timeout = 1  # A browser opens connections in advance, which would hold up the end.
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if (name := self._name()) == "candidates":
            self._send_json(self.server.exchange(None))
        elif name in _FILES:
            file = importlib.resources.files(__package__) / (name or "picker.html")
            self._send(file.read_bytes(), _FILES[name])
        else:
            self.send_error(403)

    def do_POST(self) -> None:
        origin = self.headers.get("Origin")
        if self._name() != "pick" or origin != f"http://{self.headers['Host']}":
            self.send_error(403)
            return
        try:
            length = int(self.headers.get("Content-Length", ""))
            answer = _Answer.model_validate_json(
                self.rfile.read(min(max(length, 0), _LONGEST_BODY))
            )
        except ValueError:
            self.send_error(400)
        else:
            self._send_json(self.server.exchange(answer))

    def log_message(self, *_: Any) -> None:
        pass

    def _name(self) -> str | None:
        """What is asked for. Another site lacks the secret, and any name of its own is refused."""
        root, host = self.server.root, self.headers.get("Host", "").partition(":")[0]
        has_secret = secrets.compare_digest(self.path[: len(root)].encode(), root.encode())
        return self.path[len(root) :] if has_secret and host in ("127.0.0.1", "localhost") else None

    def _send_json(self, content: Any) -> None:
        if content is None:
            self.send_error(400)
        else:
            self._send(json.dumps(content, separators=(",", ":")).encode(), "application/json")

    def _send(self, content: bytes, kind: str) -> None:
        with contextlib.suppress(OSError):  # The tab may have been closed.
            self.send_response(200)
            usual = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content))}
            for name, value in (usual | _HEADERS).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)


def _print_address(address: str) -> None:
    print(f"Pick at {address}", file=sys.stderr, flush=True)
