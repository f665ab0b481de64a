"""Several algorithms on one task, at equal evaluations."""

from collections.abc import Mapping, Sequence

from jax import Array
from jax.sharding import Mesh

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.task import Task
from evojax_elm.engine.budget import fixed_generations
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.engine.summary import Comparison
from evojax_elm.engine.sweep import sweep


def compare(
    algorithms: Sequence[Algorithm] | Mapping[str, Algorithm],
    task: Task,
    key: Array,
    *,
    evaluations: int,
    seeds: int = 16,
    target: float | None = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
) -> Comparison:
    """A `sweep` over the same seeds for each algorithm.

    Args:
        algorithms: A list, whose classes name them; or a dict by name.
        evaluations: The most that one run makes, in whole generations.
        target: Adds to the table the evaluations until a score reaches it. No run stops there.
    """
    named = _named(algorithms)
    for algorithm in named.values():  # So that a fault in the last does not wait for the others.
        size = checked_arguments(algorithm, task, key)[0].population_size
        fixed_generations(size, None, evaluations)
    options = {"seeds": seeds, "target": target, "batch_size": batch_size, "mesh": mesh}
    return Comparison(
        {
            name: sweep(algorithm, task, key, evaluations=evaluations, **options)  # type: ignore[arg-type]
            for name, algorithm in named.items()
        }
    )


def _named(algorithms: Sequence[Algorithm] | Mapping[str, Algorithm]) -> dict[str, Algorithm]:
    if not isinstance(algorithms, list | tuple | Mapping) or not algorithms:
        raise ConfigurationError("compare takes a list of algorithms, such as [CMAES(), SNES()]")
    if isinstance(algorithms, Mapping):
        return {str(name): algorithm for name, algorithm in algorithms.items()}
    named = {getattr(each, "__name__", type(each).__name__): each for each in algorithms}
    if len(named) < len(algorithms):
        raise ConfigurationError(
            'two algorithms have one class; name them, as in {"wide": ..., "narrow": ...}'
        )
    return named
