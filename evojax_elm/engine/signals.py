"""Ctrl-C and SIGTERM, put off until the state is whole."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Any

TERMINATED = 128 + signal.SIGTERM
_GRACE_SECONDS = 25  # Queues commonly kill a job 30 s after they have asked it to end.


@contextlib.contextmanager
def deferred(number: signal.Signals) -> Iterator[threading.Event]:
    """Within the block, the signal only sets the event, unless the program has its own handler.

    Acting at once could lose the state, which is donated to a chunk until that chunk returns.
    A second Ctrl-C raises as usual.
    """
    received = threading.Event()
    usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(number) != usual
    ):
        yield received
        return

    def note(*_: Any) -> None:
        received.set()
        if number == signal.SIGINT:
            signal.signal(number, usual)

    signal.signal(number, note)
    try:
        with _deadline() if number == signal.SIGTERM else contextlib.nullcontext():
            yield received
    finally:
        signal.signal(number, usual)
    if received.is_set() and number == signal.SIGTERM:
        raise SystemExit(TERMINATED)  # Or the program would go on as if its run were complete.


@contextlib.contextmanager
def _deadline() -> Iterator[None]:
    """End the process if the block outlasts a SIGTERM by too long, as a compilation can.

    Python's handler waits for the main thread, but a wake-up socket hears a signal at once.
    """
    heard, told = socket.socketpair()
    told.setblocking(False)
    left = threading.Event()

    def watch() -> None:
        while numbers := heard.recv(64):
            if signal.SIGTERM in numbers and not left.wait(_GRACE_SECONDS):
                os.write(2, b"Ending without a new checkpoint: the generation took too long.\n")
                os._exit(TERMINATED)

    previous = signal.set_wakeup_fd(told.fileno(), warn_on_full_buffer=False)
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        left.set()
        told.close()
        watcher.join()
        heard.close()
