"""The host's side of a mesh: placing arrays, and keeping several processes in step."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.sharing import checked_mesh
from evojax_elm.engine.state import checksum_of_leaves


class Devices:
    """Without a mesh, or on one process, most of this is the identity."""

    def __init__(self, mesh: Mesh | None) -> None:
        self.mesh = checked_mesh(mesh)
        self._all = [] if self.mesh is None else list(self.mesh.devices.flat)
        self.processes = max(len({device.process_index for device in self._all}), 1)
        if self.processes not in (1, jax.process_count()):
            raise ConfigurationError("the mesh leaves a process out; make it of jax.devices()")
        self.leads = self.processes == 1 or jax.process_index() == 0

    def described(self) -> dict[str, Any]:
        devices = self._all or jax.local_devices()[:1]
        return {"kind": devices[0].device_kind, "count": len(devices), "processes": self.processes}

    def put[Tree](self, tree: Tree) -> Tree:
        """A copy on every device, from each process's own."""
        if self.mesh is None:
            return jax.device_put(tree)
        mine, everywhere = self.mesh.local_devices, NamedSharding(self.mesh, PartitionSpec())

        def replicated(leaf: Any) -> jax.Array:
            copies = [jax.device_put(leaf, device) for device in mine]
            return jax.make_array_from_single_device_arrays(np.shape(leaf), everywhere, copies)

        return jax.tree.map(replicated, tree)

    def local[Tree](self, tree: Tree) -> Tree:
        """The inverse of `put`: ordinary arrays, which no device is bound to."""
        if self.mesh is None:
            return tree
        return jax.device_put(jax.device_get(jax.tree.map(lambda x: x.addressable_data(0), tree)))

    def largest(self, numbers: Sequence[int]) -> list[int]:
        """Each number's largest value over the processes, which must all call this."""
        if self.processes == 1:
            return list(numbers)
        from jax.experimental import multihost_utils

        return multihost_utils.process_allgather(np.array(numbers, np.int32)).max(0).tolist()

    def check_alike(self, tree: Any) -> None:
        if self.processes > 1:
            mine = int(checksum_of_leaves(tree)) // 2
            most, minus_least = self.largest([mine, -mine])
            if most != -minus_least:
                raise ConfigurationError(
                    "the processes were given different keys, settings or data; give all the same"
                )

    def from_leader[Value](self, function: Callable[[], Value]) -> Value:
        """Only the first process calls `function`. All get its value, or its refusal."""
        if self.processes == 1:
            return function()
        from jax.experimental import multihost_utils

        outcome: Any = None
        try:
            outcome = function() if self.leads else None
        except ConfigurationError as error:
            outcome = error
        # This pickle goes between the processes of one job, and is never stored.
        data = pickle.dumps(outcome)
        (words,) = self.largest([-(-len(data) // 4)])
        message = np.frombuffer(data.ljust(4 * words, b"\0"), np.uint32)
        outcome = pickle.loads(multihost_utils.broadcast_one_to_all(message).tobytes())
        if isinstance(outcome, ConfigurationError):
            raise outcome
        return outcome
