"""Forks a fresh process for each program, so that Python and NumPy start only once.

The server never sees a program or its answers. Those go over a socket that the host hands in.
"""

import contextlib
import gc
import math
import os
import pickle
import random
import resource
import signal
import socket
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from . import syscalls, walkers, wire

_FILE, _OPEN_FILES, _LONGEST_ERROR = "<program>", 64, 400


def serve(control: socket.socket, megabytes: int, confine: Callable[[], None]) -> None:
    _offer_walker_creator()
    np.random.seed(0)
    gc.freeze()
    control.sendall(b"\0")
    while channels := socket.recv_fds(control, 1, 1)[1]:
        if (child := os.fork()) == 0:
            try:
                control.close()
                os.setpgid(0, 0)
                _limit(megabytes)
                confine()
                _answer(channels[0])
            finally:
                os._exit(1)
        os.close(channels[0])
        with contextlib.suppress(OSError):
            control.recv(1)  # The host is done with it, or gone.
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        control.sendall(bytes([os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0]))


def _offer_walker_creator() -> None:
    """Under the names by which OpenELM's programs import it."""
    parts = ["openelm", "environments", "sodaracer", "walker", "walk_creator"]
    for depth in range(1, len(parts) + 1):
        sys.modules[".".join(parts[:depth])] = walkers


def _limit(megabytes: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: _OPEN_FILES}
    if sys.platform == "linux":  # macOS refuses a limit on memory.
        limits[resource.RLIMIT_AS] = megabytes << 20
    for kind, most in limits.items():
        hard = resource.getrlimit(kind)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (most, most))


def _answer(channel: int) -> None:
    """First the program's text arrives, then calls of its functions."""
    sys.modules["program"] = program = types.ModuleType("program")
    vars(program).update(math=math, np=np, walker_creator=walkers.walker_creator)
    random.seed(0)

    def act(name: str | None, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if name is None:
            return exec(compile(arguments[0], _FILE, "exec"), vars(program))
        if not callable(function := getattr(program, name, None)):
            raise NameError(f"the program must define {name}()")
        return function(*arguments, **keywords)

    with open(channel, "rb") as requests, open(channel, "wb", closefd=False) as answers:
        while requests.peek(1):
            try:
                answer = wire.dumps([True, act(*pickle.load(requests))])
            except BaseException as error:
                answer = wire.dumps([False, _described(error)])
            answers.write(answer)
            answers.flush()


def _described(error: BaseException) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [number for frame, number in frames if frame.f_code.co_filename == _FILE]
    place = f" (line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {str(error)[:_LONGEST_ERROR]}{place}"


if __name__ == "__main__":
    descriptor, megabytes, filtered = map(int, sys.argv[1:])
    confine = syscalls.prepared_filter() if filtered else lambda: None
    serve(socket.socket(fileno=descriptor), megabytes, confine)
