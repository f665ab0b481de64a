"""Many seeds and settings, as one program."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.batches import map_in_batches
from evojax_elm.core.compiling import tuned_jit
from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.settings import Finite, Settings, Size, checked
from evojax_elm.core.sharing import on_mesh, split_up
from evojax_elm.core.struct import is_static
from evojax_elm.core.task import Task
from evojax_elm.core.trees import take
from evojax_elm.engine.budget import fixed_generations
from evojax_elm.engine.checks import checked_arguments, refuse_mesh
from evojax_elm.engine.devices import Devices
from evojax_elm.engine.evolve import evolved
from evojax_elm.engine.host.sweep import swept_on_host
from evojax_elm.engine.step import default_batch, starting_state
from evojax_elm.engine.summary import Sweep

_SMALLER = "use fewer seeds, settings or generations at a time, or set batch_size"


def sweep(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    *,
    generations: int | None = None,
    evaluations: int | None = None,
    seeds: int = 16,
    vary: Mapping[str, Sequence[float]] | None = None,
    target: float | None = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
) -> Sweep:
    """`evolve` for each seed and each combination of the varied numbers. It compiles once.

    The runs of a host task are made in turn. Seed i has the key `jax.random.fold_in(key, i)`,
    under every setting.

    Args:
        generations, evaluations: The most that one run makes.
        vary: Values by dotted name, such as `{"algorithm.sigma": [0.1, 0.3]}`.
        target: Adds to the table the generations until a score reaches it. No run stops there.
        mesh: The devices that share the runs.
    """
    sized, _, key = checked_arguments(algorithm, task, key)
    generations = fixed_generations(sized.population_size, generations, evaluations)
    seeds = checked("seeds", Size, seeds)
    target = checked("target", Finite | None, target)
    batch_size = checked("batch_size", Size | None, batch_size)
    vary = checked("vary", Mapping[str, Any] | None, vary) or {}
    vary = {name: _values(name, values) for name, values in vary.items()}
    settings = [dict(zip(vary, each, strict=True)) for each in itertools.product(*vary.values())]
    variants = [checked_arguments(*_variant(algorithm, task, each), key)[:2] for each in settings]
    structures = set(map(jax.tree.structure, variants))
    if len(structures) > 1:
        raise ConfigurationError(
            f"the values of {', '.join(vary)} lead to different sizes; run a sweep for each"
        )

    if task.on_host:
        refuse_mesh(task, mesh)
        best, history = swept_on_host(variants, key, generations, seeds, batch_size)
    else:
        best, history = _swept(variants, key, generations, seeds, batch_size, Devices(mesh))
    return Sweep(settings, best, jax.device_get(history), target, sized.population_size)


def _swept(
    variants: Sequence[Any],
    key: Array,
    generations: int,
    seeds: int,
    batch_size: int | None,
    devices: Devices,
) -> Any:
    columns = list(zip(*map(jax.tree.leaves, variants), strict=True))
    differs = [any(not np.array_equal(x, first) for x in rest) for first, *rest in columns]
    varied = [np.stack(each) if own else None for each, own in zip(columns, differs, strict=True)]
    devices.check_alike((variants[0], varied, key))
    program = _program(devices.mesh, generations, len(variants), seeds, batch_size)
    return devices.local(program(*devices.put((variants[0], varied, key))))


@functools.cache
def _program(
    mesh: Mesh | None, generations: int, settings: int, seeds: int, batch_size: int | None
) -> Any:
    def sweep(shared: tuple[Algorithm, Task], varied: list[Array | None], key: Array) -> Any:
        leaves, structure = jax.tree.flatten(shared)

        def one(number: Array) -> Any:
            own = take(varied, number // seeds)
            mixed = [leaf if x is None else x for leaf, x in zip(leaves, own, strict=True)]
            algorithm, task = jax.tree.unflatten(structure, mixed)
            own_key = jax.random.fold_in(key, number % seeds)
            state = starting_state(algorithm, task, own_key, None)
            result = evolved(algorithm, task, own_key, state, generations, batch_size)
            return result.best, result.history

        algorithm, task = shared
        state = jax.eval_shape(starting_state, algorithm, task, key, None)
        lanes = batch_size or default_batch(algorithm, task, state)
        at_once = lanes // algorithm.population_size

        def several(numbers: Array) -> Any:
            # Under `vmap` both sides of a branch are computed, which one run alone can avoid.
            if at_once <= 1:
                return jax.lax.map(one, numbers)
            return map_in_batches(jax.vmap(one), numbers, at_once)

        results = split_up(several, jnp.arange(settings * seeds))
        return jax.tree.map(lambda leaf: leaf.reshape(settings, seeds, *leaf.shape[1:]), results)

    return tuned_jit(on_mesh(sweep, mesh), _SMALLER)


def _values(name: str, values: Any) -> tuple[Any, ...]:
    values = values.tolist() if isinstance(values, np.ndarray | jax.Array) else values
    values = list(values) if isinstance(values, range) else values
    if not (values := checked(name, tuple[int | Finite, ...], values)):
        raise ConfigurationError(f"{name} has no values; give at least one")
    return values


def _variant(algorithm: Algorithm, task: Task, setting: dict[str, Any]) -> tuple[Any, Any]:
    parts: dict[str, Any] = {"algorithm": algorithm, "task": task}
    for name, value in setting.items():
        root, *path = name.split(".")
        if root not in parts or not path:
            raise ConfigurationError(f"cannot vary {name}; start it with algorithm. or task.")
        parts[root] = _changed(name, parts[root], path, value)
    return parts["algorithm"], parts["task"]


def _changed(name: str, owner: Any, path: list[str], value: Any) -> Any:
    if not isinstance(owner, Settings):
        raise ConfigurationError(f"cannot vary {name}; set the part that has {path[0]} first")
    fields = {each.name: each for each in dataclasses.fields(owner) if each.name[0] != "_"}
    if path[0] not in fields:
        raise ConfigurationError(f"{name} is not a setting; {suggest(path[0], fields)}")
    if is_static(fields[path[0]]):
        raise ConfigurationError(
            f"{name} is part of the compiled program, as sizes are; run a sweep for each value"
        )
    inner = _changed(name, getattr(owner, path[0]), path[1:], value) if path[1:] else value
    return owner.replace(**{path[0]: inner})
