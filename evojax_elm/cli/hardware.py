"""The options that choose devices and join hosts."""

import signal
from typing import Annotated

import jax
import numpy as np
import typer
from jax.sharding import Mesh

from evojax_elm.core.errors import ConfigurationError

_HEARTBEAT_SECONDS = 30  # Until the others end too, once a process has died.

Devices = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Share the work over so many devices of each host."),
]
Distributed = Annotated[
    bool, typer.Option("--distributed", help="Join the other hosts of a Slurm job or a TPU pod.")
]
Coordinator = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Or join by hand: where process 0 listens.")
]
Processes = Annotated[int | None, typer.Option(metavar="N", min=1, help="With --coordinator.")]
ProcessId = Annotated[int | None, typer.Option(metavar="I", min=0, help="With --coordinator.")]


def connect(
    devices: int | None,
    distributed: bool,
    coordinator: str | None,
    processes: int | None,
    process_id: int | None,
) -> Mesh | None:
    """The mesh, if one is wanted. Call it before anything else that starts JAX."""
    by_hand = [each is not None for each in (coordinator, processes, process_id)]
    if any(by_hand) and not (all(by_hand) and (process_id or 0) < (processes or 0)):
        raise ConfigurationError(
            "give --coordinator, --processes and a --process-id below that number together; "
            "or only --distributed"
        )
    if devices:
        jax.config.update("jax_num_cpu_devices", devices)  # It matters only without an accelerator.
    if distributed or coordinator:
        _join(coordinator, processes, process_id)
    elif not devices:
        return None
    if devices and devices > jax.local_device_count():
        raise ConfigurationError(
            f"--devices is {devices}, and this host has {jax.local_device_count()}; ask for fewer"
        )
    hosts = [jax.local_devices(process)[:devices] for process in range(jax.process_count())]
    return Mesh(np.concatenate(hosts), ("devices",))


def _join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate" if coordinator else None,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
            # JAX would listen on every interface.
            coordinator_bind_address=coordinator if _is_loopback(coordinator) else None,
        )
    except ValueError as error:
        raise ConfigurationError(
            f"cannot join the other hosts ({error}); use --coordinator"
        ) from None
    # JAX's own handler only takes note, and would leave a process that is not in `run` running.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _is_loopback(address: str | None) -> bool:
    return str(address).startswith(("127.", "localhost:", "[::1]:"))
