import os
import socket
import textwrap
import time

import numpy as np
import psutil
import pytest

import evojax_elm as ex
from evojax_elm.programs import ProgramError, Sandbox
from evojax_elm.programs.guest import wire
from evojax_elm.programs.sandbox.running import Workshop


@pytest.fixture(scope="module")
def workshop():
    with Workshop(Sandbox(seconds=20, megabytes=400, result_megabytes=1, workers=1)) as opened:
        yield opened


def result(workshop, body, *arguments):
    text = f"import ctypes, os, sys\ndef f(*given):\n{textwrap.indent(body, '    ')}"
    return workshop.submit(text, lambda program: program.f(*arguments)).result()


FAULTS = {
    "memory": ("return len([bytes(2**24) for _ in range(99)])", "MemoryError"),
    "shared memory": ("import mmap; mmap.mmap(-1, 2**20)", "PermissionError"),
    "a file in memory": (
        "ctypes.CDLL(None, use_errno=True).memfd_create(b'x', 0)\n"
        "raise OSError(ctypes.get_errno(), '')",
        "PermissionError",
    ),
    "disk": ("open('/x', 'w')", "Read-only"),
    "devices' folder": ("open('/dev/x', 'w')", "Read-only"),
    "installed code": ("open(np.__file__ + '.x', 'w')", "Read-only"),
    "a temporary file": ("import tempfile; tempfile.TemporaryFile()", "No usable temporary"),
    "fork": ("os.fork()", "PermissionError"),
    "a thread": ("import threading; threading.Thread().start()", "new thread"),
    "another program": ("os.execv(sys.executable, ['python'])", "PermissionError"),
    "a signal to the server": ("os.kill(os.getpid() - 1, 0)", "PermissionError"),
    "a higher limit": ("import resource; resource.setrlimit(9, (-1, -1))", "not allowed"),
    "a large result": ("return 'x' * 2**21", "over 1 MB"),
    "a crash": ("ctypes.string_at(0)", r"crashed \(Segmentation fault\)"),
    "an exit": ("os._exit(0)", "without a result"),
    "SystemExit": ("sys.exit(0)", "SystemExit"),
    "an exception": ("return 1 / 0", r"ZeroDivisionError: .* \(line 3\)"),
    "recursion": ("return f()", "RecursionError"),
    "syntax": ("return (", "SyntaxError"),
    "input": ("input()", "EOFError"),
    "an object": ("return object()", "holds a object"),
    "an array of objects": ("return np.array([None])", "holds a ndarray"),
    "a cycle": ("x = []; x.append(x); return x", "RecursionError"),
    "rubbish on the wire": ("sys._getframe(2).f_locals['answers'].write(b'{')", "no result"),
    "escape codes": ("raise ValueError('\\x1b[2J')", "ValueError:  \\[2J"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_only_its_own_program(workshop, fault):
    body, cause = FAULTS[fault]
    with pytest.raises(ProgramError, match=cause):
        result(workshop, body)
    assert result(workshop, "return 7") == 7


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "import time; time.sleep(600)",
        "while True: print('x' * 9999); print('y', file=sys.stderr)",
        "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); 9**9**9",
        "import time\nout = sys._getframe(2).f_locals['channel']\n"
        "while True: os.write(out, b' '); time.sleep(0.01)",
    ],
)
def test_the_limit_on_time_holds(body, capfd):
    with Workshop(Sandbox(seconds=0.3, workers=1)) as workshop:
        with pytest.raises(ProgramError, match=r"more than 0\.3 s"):
            result(workshop, body)
        sandbox = psutil.Process(next(iter(workshop._servers))._process.pid)
        assert len(sandbox.children(recursive=True)) == 2  # Bubblewrap's init, and the server.
    assert capfd.readouterr() == ("", "")


def test_the_limit_on_time_counts_all_calls_but_not_the_evaluator():
    def naps(count, own, theirs):
        return lambda program: [(time.sleep(own), program.nap(theirs)) for _ in range(count)]

    text = "from time import sleep as nap"
    with Workshop(Sandbox(seconds=1, workers=2)) as workshop:
        sleepy, idle = (workshop.submit(text, naps(*each)) for each in ((9, 0, 0.3), (2, 0.6, 0)))
        assert "more than 1 s" in str(sleepy.exception()) and len(idle.result()) == 2


def test_a_program_reaches_no_file_variable_or_socket(tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("s3cret")
    monkeypatch.setenv("A_SECRET", "s3cret")
    with socket.create_server(("127.0.0.1", 0)) as server, Workshop(Sandbox()) as workshop:
        for path in (secret, __file__, f"/proc/{os.getpid()}/environ"):
            with pytest.raises(ProgramError, match="FileNotFoundError"):
                result(workshop, "return open(given[0]).read()", str(path))
        assert "s3cret" not in result(workshop, "return str(os.environ)")
        with pytest.raises(ProgramError, match="PermissionError"):
            connect = "import socket; socket.socket().connect(given[0])"
            result(workshop, connect, server.getsockname())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_programs_leave_nothing_for_the_next_and_draw_the_same_numbers(workshop):
    body = "import random; pi, math.pi = math.pi, 3; return pi, random.random(), np.random.rand()"
    first, second = (result(workshop, body) for _ in range(2))
    assert first == second and first[0] == np.pi


def test_plain_data_comes_back_as_it_was(workshop):
    value = {1: (2.5, None), "a": [{3}, b"\0", True, float("inf")], (4,): {"tuple": []}}
    assert result(workshop, "return given[0]", value) == value
    array = np.arange(6, dtype=np.int16).reshape(2, 3).T
    back = result(workshop, "import scipy.special; return given[0]", array)
    assert back.dtype == array.dtype and (back == array).all()


@pytest.mark.parametrize(
    "line", [b'{"array": ["O", [1], {"bytes": "AAAAAAAAAAA="}]}', b'{"class": "x"}', b"{}"]
)
def test_the_wire_takes_nothing_else(line):
    with pytest.raises(ValueError, match="not plain data"):
        wire.loads(line)


def test_a_sandbox_that_dies_costs_one_program():
    with Workshop(Sandbox(workers=1)) as workshop:

        def meanwhile_killed(program):
            next(iter(workshop._servers))._process.kill()
            return program.nap(60)

        assert isinstance(
            workshop.submit("from time import sleep as nap", meanwhile_killed).exception(),
            ProgramError,
        )
        assert result(workshop, "return 7") == 7


def test_without_bubblewrap_only_the_unsafe_option_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("A_SECRET", "s3cret")
    with Workshop(Sandbox()) as workshop, pytest.raises(ex.ConfigurationError, match="apt install"):
        result(workshop, "return 7")
    (broken := tmp_path / "bwrap").write_text("#!/bin/sh\necho No permissions >&2\n")
    broken.chmod(0o755)
    refusal = pytest.raises(ex.ConfigurationError, match=r"\(No permissions\).*user namespaces")
    with Workshop(Sandbox()) as workshop, refusal:
        result(workshop, "return 7")
    with Workshop(Sandbox(unsafe_without_isolation=True)) as workshop:
        assert "s3cret" not in result(workshop, "return str(os.environ)")
