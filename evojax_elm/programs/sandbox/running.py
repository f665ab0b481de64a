"""Programs at work in their sandboxes. Nothing that comes from one is trusted."""

import concurrent.futures
import contextlib
import functools
import pickle
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.programs.guest import wire
from evojax_elm.programs.sandbox.settings import UNSAFE_REMEDY, Sandbox, server_command

_PATIENCE = 60.0  # With the server, which is our own code.
_LONGEST_ERROR = 500


class ProgramError(Exception):
    """A program raised, broke a limit, or gave something other than it must."""


class RunningProgram:
    """`program.name(...)` calls the function of that name in the sandbox, and gives its result."""

    def __init__(self, channel: socket.socket, sandbox: Sandbox) -> None:
        self._channel, self._sandbox, self._seconds_left = channel, sandbox, sandbox.seconds
        self._broken: str | None = None
        self._is_gone = False

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self._call, name)

    def _call(self, name: str | None, /, *arguments: Any, **keywords: Any) -> Any:
        if self._broken:
            raise ProgramError(self._broken)
        match self._exchange(pickle.dumps((name, arguments, keywords))):
            case [True, value]:
                return value
            case [False, str(error)]:
                raise ProgramError(printable(error))
        raise self._break("it sent something that is no result")

    def _exchange(self, request: bytes) -> Any:
        deadline, line = time.monotonic() + self._seconds_left, bytearray()

        def in_time[Value](operation: Callable[[Any], Value], argument: Any) -> Value:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._channel.settimeout(left)
            return operation(argument)

        try:
            in_time(self._channel.sendall, request)
            while not line.endswith(b"\n"):
                if not (part := in_time(self._channel.recv, 2**18)):
                    raise ConnectionError
                line += part
                if len(line) > self._sandbox.result_megabytes << 20:
                    raise self._break(f"its result is over {self._sandbox.result_megabytes} MB")
        except TimeoutError:
            raise self._break(f"it ran for more than {self._sandbox.seconds:g} s") from None
        except OSError:
            self._is_gone = True
            raise self._break("it ended without a result") from None
        self._seconds_left = deadline - time.monotonic()
        with contextlib.suppress(Exception):
            return wire.loads(bytes(line))

    def _break(self, cause: str) -> ProgramError:
        self._broken = cause
        return ProgramError(cause)


class Workshop(contextlib.ExitStack):
    """Runs programs, several at a time. Each of its threads keeps one sandbox."""

    def __init__(self, sandbox: Sandbox) -> None:
        from loky import cpu_count

        super().__init__()
        self._sandbox, self._own = sandbox, threading.local()
        self._servers: set[_Server] = set()
        self._threads = concurrent.futures.ThreadPoolExecutor(sandbox.workers or cpu_count())
        self.callback(self._end)

    def submit[Value](
        self, text: str, use: Callable[[RunningProgram], Value]
    ) -> concurrent.futures.Future[Value]:
        """What `use` makes of the program. If that fails, the future holds a `ProgramError`."""
        return self._threads.submit(self._run, text, use)

    def _run[Value](self, text: str, use: Callable[[RunningProgram], Value]) -> Value:
        if getattr(self._own, "server", None) is None or self._own.server.has_ended:
            self._own.server = _Server(self._sandbox)
            self._servers.add(self._own.server)
        server = self._own.server
        with server.fork() as channel:
            program = RunningProgram(channel, self._sandbox)
            try:
                program._call(None, text)
                return use(program)
            except ProgramError as error:
                failure = error
            finally:
                ended_by = server.reap()
        if program._is_gone and ended_by not in (0, signal.SIGKILL):
            raise ProgramError(f"it crashed ({signal.strsignal(ended_by)})")
        raise failure

    def _end(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for server in list(self._servers):
            server.hang_up()
        self._threads.shutdown()
        for server in self._servers:
            server.close()


class _Server:
    def __init__(self, sandbox: Sandbox) -> None:
        self._control, far_end = socket.socketpair()
        with far_end, tempfile.TemporaryFile() as complaints, contextlib.ExitStack() as undo:
            undo.enter_context(self._control).settimeout(_PATIENCE)
            command, variables = server_command(sandbox, far_end.fileno())
            self._process = subprocess.Popen(
                command,
                env=variables,
                cwd=tempfile.gettempdir(),
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                start_new_session=True,  # Ctrl-C is for the run to act on.
            )
            far_end.close()
            undo.callback(self.close)
            if self._status() is None:
                complaints.seek(0)
                cause = (complaints.read().decode(errors="replace").splitlines() or ["silent"])[-1]
                raise ConfigurationError(
                    f"the sandbox did not start ({cause}); it needs libseccomp2, and user "
                    f"namespaces, which a container or AppArmor may forbid. Allow them, "
                    f"{UNSAFE_REMEDY}"
                )
            undo.pop_all()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def fork(self) -> socket.socket:
        """The socket of a new process. If the server is gone, it reads as closed."""
        channel, far_end = socket.socketpair()
        with far_end, contextlib.suppress(OSError):
            socket.send_fds(self._control, [b"+"], [far_end.fileno()])
        return channel

    def reap(self) -> int:
        """End that process, and give the number of the signal that did, or 0."""
        with contextlib.suppress(OSError):
            self._control.sendall(b"-")
        if (status := self._status()) is None:
            self.close()
        return status or 0

    def hang_up(self) -> None:
        """The server then ends its program, and itself."""
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()

    def _status(self) -> int | None:
        with contextlib.suppress(OSError):
            if byte := self._control.recv(1):
                return byte[0]
        return None


def printable(text: str, most: int = _LONGEST_ERROR) -> str:
    """Untrusted text, safe for a terminal and short enough for a prompt."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text[:most])
