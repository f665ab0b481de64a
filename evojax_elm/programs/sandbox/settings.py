"""What a program is allowed, and the command that holds it to that."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Annotated, Any

import pydantic

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.host import THREAD_LIMITS
from evojax_elm.core.settings import Positive, Settings, Size
from evojax_elm.core.struct import static

UNSAFE_REMEDY = (
    "or, only where generated code may do anything that you can, set "
    "sandbox.unsafe_without_isolation=true"
)
_GUEST = Path(__file__).parents[1] / "guest"
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64"),
    *("/etc/ld.so.cache", "/etc/alternatives"),  # How the loader finds them, and Debian's BLAS.
)


class Sandbox(Settings):
    """A program is one process with one thread. It can read Python and its packages, and no more.

    Attributes:
        seconds: The time that it may take, over all the calls of its functions.
        megabytes: Its address space, of which Python and NumPy take about 150.
        result_megabytes: The size of one result, as JSON. What it prints is discarded.
        workers: How many programs run at once; by default one for each core.
        unsafe_without_isolation: Run it as an ordinary process, with your files and network.
    """

    seconds: Annotated[Positive, pydantic.Field(le=86_400)] = static(5.0)
    megabytes: Annotated[Size, pydantic.Field(ge=256)] = static(1024)
    result_megabytes: Size = static(16)
    workers: Size | None = static(None)
    unsafe_without_isolation: bool = static(False)

    @classmethod
    def code_named_by(cls, arguments: dict[str, Any]) -> str | None:
        return "programs with no sandbox" if arguments.get("unsafe_without_isolation") else None


def server_command(sandbox: Sandbox, control: int) -> tuple[list[str], dict[str, str]]:
    """The arguments and the whole environment of a server that listens on this descriptor."""
    isolated = not sandbox.unsafe_without_isolation
    if os.name != "posix" or (isolated and sys.platform != "linux"):
        other = f", {UNSAFE_REMEDY}" if os.name == "posix" else ", such as WSL 2"
        raise ConfigurationError(f"the sandbox needs Linux; run this on Linux{other}")
    # Not the whole of a prefix, which may be a home or a project.
    python, libraries = os.path.realpath(sys.executable), str(Path(sys.base_prefix, "lib"))
    packages = [
        folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))
    ]
    guest = Path("/guest") if isolated else _GUEST
    variables = dict.fromkeys(THREAD_LIMITS, "1") | {
        "PYTHONHOME": sys.base_prefix,
        "PYTHONPATH": os.pathsep.join([*packages, str(guest.parent)]),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "LD_LIBRARY_PATH": libraries,  # $ORIGIN would need /proc.
    }
    server = [python, "-SPB", "-m", "guest.server"]
    server += map(str, (control, sandbox.megabytes, int(isolated)))
    if not isolated:
        return server, variables
    readable = [*_SYSTEM, python, libraries, sysconfig.get_path("stdlib"), *packages]
    return [*_bubblewrap(readable, guest), *server], variables


def _bubblewrap(readable: list[str], guest: Path) -> list[str]:
    if (program := shutil.which("bwrap")) is None:
        raise ConfigurationError(
            "generated programs run under bubblewrap, which is not installed; install it "
            f"(apt install bubblewrap), {UNSAFE_REMEDY}"
        )
    command = [program, "--unshare-all", "--die-with-parent", "--new-session"]
    command += ["--cap-drop", "ALL", "--hostname", "sandbox", "--chdir", "/"]
    for path in dict.fromkeys(readable):
        command += ["--ro-bind-try", path, path]
    for path in ("/dev/null", "/dev/urandom"):
        command += ["--dev-bind", path, path]
    return [*command, "--ro-bind", str(_GUEST), str(guest), "--remount-ro", "/", "--"]
