"""An environment as a task, so that the ordinary drivers steer it."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.batches import footprint_for
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.host import HostTask
from evojax_elm.core.network import Network
from evojax_elm.core.random import fast_key
from evojax_elm.core.settings import Finite, NonNegative, Size, checked
from evojax_elm.core.spec import NetworkSpec, NoiseSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Scoring
from evojax_elm.core.trees import take
from evojax_elm.diffusion.conditioning import Conditioning
from evojax_elm.diffusion.controller import Controller
from evojax_elm.diffusion.environment import Environment, check_steerable
from evojax_elm.diffusion.sample import Sample


class SamplingTask(HostTask):
    """Samples on the device. The reward runs there too, or with `host_reward` on the pool.

    Attributes:
        conditioning: As the keywords of `Environment.sample`.
    """

    environment: Environment
    conditioning: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_steerable(self.environment)
        if not isinstance(self.conditioning, Conditioning):
            given = checked(f"{self.label}.conditioning", dict | None, self.conditioning)
            self._set(conditioning=self.environment.conditioning(given or {}, self.samples_each))
        _ = self.spec  # Checks the settings that it is made of.

    @property
    @abc.abstractmethod
    def samples_each(self) -> int:
        """How many samples one evaluation takes."""

    @abc.abstractmethod
    def judge(self, paths: Sample) -> dict[str, Any]:
        """The arguments of an `Evaluation`, from one individual's rewarded paths."""

    @property
    def footprint(self) -> int:
        return self.samples_each * footprint_for(self.environment.at_once)

    @property
    def on_host(self) -> bool:
        return self.environment.host_reward

    def evaluate(self, key: Array, phenotype: Any) -> Evaluation:
        if self.on_host:
            return super().evaluate(key, phenotype)
        return Evaluation(**self.judge(self.prepare(key, phenotype)))

    def work(self, seed: int, phenotype: Sample) -> dict[str, Any]:
        return self.judge(self.environment.rewarded(phenotype, self.conditioning))

    def for_workers(self) -> Self:
        bare = self.environment._with(base_model=None, policy=None, control_policy=None)
        return self._with(environment=bare)


class ControlTask(SamplingTask):
    """Evolve the control policy. Fitness is minus the mean cost, so it is at most log Z.

    Attributes:
        samples: Paths for each evaluation. A generation shares their noise.
        invalid_penalty: An invalid sample counts as the worst valid one of its evaluation, and
            this much worse in λr.
    """

    samples: Size = static(64)
    invalid_penalty: NonNegative = 5.0
    scoring: Scoring = dataclasses.field(default_factory=lambda: Scoring(repeats=8, every=50))
    _shared_key: Any = None

    @property
    def spec(self) -> NetworkSpec:
        dims = self.environment.base_model.layout.dims
        return NetworkSpec(inputs=dims + 1, outputs=dims)

    @property
    def samples_each(self) -> int:
        return self.samples

    @property
    def noisy(self) -> bool:
        return True

    def controlled(self, network: Network) -> Environment:
        """The environment with a phenotype as its control policy."""
        controller = Controller.of(network, self.environment.base_model)
        return self.environment._with(control_policy=controller)

    def share(self, key: Array) -> Self:
        return self._with(_shared_key=key)

    def prepare(self, key: Array, phenotype: Network) -> Sample:
        key = key if self._shared_key is None else self._shared_key
        rows = np.arange(self.samples)
        return self.controlled(phenotype).paths(key, rows, None, self.conditioning)

    def judge(self, paths: Sample) -> dict[str, Any]:
        worst = jnp.where(paths.valids, paths.terminal_costs, -jnp.inf).max()
        ends = jnp.where(paths.valids, paths.terminal_costs, worst + self.invalid_penalty)
        return {
            "fitness": -paths.replace(terminal_costs=ends).costs.mean(),
            "valid": paths.valids.any(),
            "steps": self.samples * paths.num_steps,
        }


class NoiseTask(SamplingTask):
    """Evolve the starting noise, which the ODE decodes. Fitness is λr.

    The noise is scaled to a length that is typical of the prior, since selection would otherwise
    take it where the model has never been.

    Attributes:
        descriptor: One decoded sample to a vector within `descriptor_bounds`, for an archive.
        qd_offset: A fitness that nearly all samples exceed, from which a QD score counts.
    """

    descriptor: Callable[..., Any] | None = None
    descriptor_bounds: Any = None
    qd_offset: Finite | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.descriptor is None) != (self.descriptor_bounds is None):
            raise ConfigurationError("give both descriptor= and descriptor_bounds=, or neither")
        self._set(descriptor_bounds=self.spec.descriptor_bounds)

    @property
    def spec(self) -> NoiseSpec:
        return NoiseSpec(
            shape=(self.environment.base_model.layout.dims,),
            descriptor_bounds=self.descriptor_bounds,
            qd_offset=self.qd_offset,
        )

    @property
    def samples_each(self) -> int:
        return 1

    def decoded(self, noise: Array) -> Sample:
        """The samples of a phenotype, or of several along a leading axis."""
        return self.environment.rewarded(self._paths(noise), self.conditioning)

    def prepare(self, key: Array, phenotype: Array) -> Sample:
        return self._paths(phenotype)

    def judge(self, paths: Sample) -> dict[str, Any]:
        outcome = {
            "fitness": -paths.terminal_costs[0],
            "valid": paths.valids[0],
            "steps": paths.num_steps,
        }
        if self.descriptor is None:
            return outcome
        return outcome | {"descriptor": jnp.array(self.descriptor(take(paths.sample, 0)), float)}

    def _paths(self, noise: Array) -> Sample:
        spec = self.spec
        if jnp.shape(noise)[-1:] != spec.shape:
            raise ConfigurationError(
                f"the noise has shape {jnp.shape(noise)}; give rows of length {spec.shape[0]}"
            )
        starts = spec.typical(jnp.reshape(noise, (-1, *spec.shape)))
        ode, unused_key = self.environment._with(noise=0.0), fast_key(jax.random.key(0))
        return ode.paths(unused_key, np.arange(len(starts)), starts, self.conditioning)
