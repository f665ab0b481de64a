"""The protocol for tasks that JAX cannot compile."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Count, Positive, Settings
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.core.trees import leading_size, take

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Pool(Settings):
    """The processes that evaluate a host task.

    Attributes:
        workers: By default one for each core. With 0, the task runs in the calling process, where
            a debugger reaches it and nothing times out.
        timeout: Seconds after which an evaluation counts as hung. By default 100 times the
            slowest that has finished and at least a minute; an hour until one has.
    """

    incidental: ClassVar[tuple[str, ...]] = ("workers", "timeout")

    workers: Count | None = static(None)
    timeout: Positive | None = static(None)


class HostTask(Task):
    """A task in plain Python. `run` evaluates it on a pool, between a compiled ask and tell."""

    pool: Pool = dataclasses.field(default_factory=Pool)

    @abc.abstractmethod
    def work(self, seed: int, phenotype: Any) -> dict[str, Any]:
        """Evaluate one individual in a worker, and return the arguments of its `Evaluation`.

        The phenotype's arrays are NumPy's. The worker's copy of the task is made once, so it sees
        neither `bind` nor `share`: those reach it through `seed`, `adapt` and `prepare`.
        """

    @property
    def on_host(self) -> bool:
        return True

    def prepare(self, key: Array, phenotype: Any) -> Any:
        """What `work` gets in place of the phenotype. This part is compiled, and on the device."""
        return phenotype

    def for_workers(self) -> Self:
        """The task without what only `prepare` needs, such as a model's weights."""
        return self

    def seed(self, key: Array) -> Array:
        """The seed that `work` gets for an individual's key."""
        return jax.random.bits(key, (), jnp.uint32)

    def evaluate(self, key: Array, phenotype: Any) -> Evaluation:
        raise ConfigurationError(
            f"{self.label} runs on the host, where JAX can neither compile nor differentiate it; "
            "use run, with an algorithm that needs no gradients"
        )


def scan_on_host(body: Callable[[Any, Any], Any], carry: Any, items: Any) -> tuple[Any, list[Any]]:
    """As `lax.scan`, for a body that JAX cannot compile."""
    outputs = []
    for index in range(leading_size(items)):
        carry, output = body(carry, take(items, index))
        outputs.append(output)
    return carry, outputs
