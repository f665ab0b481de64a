"""One path of an environment, on flat states."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.random import normal_from, uniform
from evojax_elm.core.settings import NonNegative, Settings, Size
from evojax_elm.core.struct import static
from evojax_elm.diffusion.conditioning import call
from evojax_elm.diffusion.models import BaseModel
from evojax_elm.diffusion.sample import Record
from evojax_elm.diffusion.steps import Step, duration, step_table

# The most states, and the most numbers in them. A UNet takes about 1,000 times its state's memory.
_CPU_BATCH, _ACCELERATOR_BATCH = (1024, 2**15), (2**18, 2**20)


class Outlook(NamedTuple):
    """What the model and the policies say at one state."""

    data: Array  # As the network expects it: the policy, or else the base model.
    noise: Array
    control: Array  # The control policy's u.
    final: Array  # The expected data, with that control.
    cost: Array  # ½‖u‖², where u also counts the policy's departure from the base model.


class Path(NamedTuple):
    end: Array
    running_costs: Array
    record: Record


class Dynamics(Settings):
    """The part of an `Environment` that moves a state."""

    base_model: BaseModel
    discretization_steps: Size = static(100)
    noise: NonNegative | None = None
    policy: Callable[..., Any] | None = None
    control_policy: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.policy, BaseModel) and _kind(self.policy) != _kind(self.base_model):
            raise ConfigurationError(
                "the policy's schedule or shape differs from the base model's; give it the same"
            )

    @property
    def is_policy_set(self) -> bool:
        return self.policy is not None

    @property
    def is_control_policy_set(self) -> bool:
        return self.control_policy is not None

    @property
    def at_once(self) -> int:
        """How many states go through the model together. More cost memory, and are no faster."""
        most, numbers = _CPU_BATCH if on_cpu() else _ACCELERATOR_BATCH
        return min(max(numbers // self.base_model.layout.dims, 1), most)

    def steps(self) -> Step:
        return step_table(self.base_model.schedule, self.noise, self.discretization_steps)

    def draw(self, key: Array, number: Array | int) -> Array:
        """The noise of one step of a path; number −1 is its start."""
        key = jax.random.fold_in(key, number + 1)
        return normal_from(uniform(key, self.base_model.layout.dims))

    def outlook(self, x: Array, t: Array, values: dict[str, Any]) -> Outlook:
        model, layout = self.base_model, self.base_model.layout
        moment = model.schedule.at(t)

        def output(name: str) -> Array:
            tree = call(getattr(self, name), layout.tree(x), t, values=values)
            return layout.flat_output(tree, f"the output of {name}")

        data, noise = model.expectations(output("base_model"), x, moment)
        whole = control = output("control_policy") if self.control_policy else jnp.zeros_like(x)
        if self.policy:
            base_noise = noise
            reader = self.policy if isinstance(self.policy, BaseModel) else model
            data, noise = reader.expectations(output("policy"), x, moment)
            whole += moment.memoryless_sigma / moment.beta * (base_noise - noise)
        final = data
        if self.control_policy:
            final += moment.beta**2 / (moment.alpha * moment.memoryless_sigma) * control
        return Outlook(data, noise, control, final, jnp.square(whole).sum() / 2)

    def path(self, key: Array, x0: Array, values: dict[str, Any]) -> Path:
        """One scan. The compiler drops whatever the caller leaves unused."""
        dt = duration(self.discretization_steps)

        def advance(carry: tuple[Array, Array], step: Step) -> tuple[Any, Any]:
            x, last_data = carry
            outlook, noise = self.outlook(x, step.t, values), self.draw(key, step.number)
            moved = step.move(x, outlook.data, last_data, outlook.control, noise)
            drift = (moved - step.noise * noise - x) / dt
            diffusion = jnp.full_like(x, step.noise / dt**0.5)
            return (moved, outlook.data), (outlook.cost, moved, drift, diffusion, noise)

        # A gradient then keeps one state a step, and not all the network's activations.
        advance = jax.checkpoint(advance, prevent_cse=False)
        (end, _), history = jax.lax.scan(advance, (x0, x0), self.steps())
        costs, states, drifts, diffusions, noises = history
        trajectory = jnp.concatenate([x0[None], states])
        record = Record(trajectory=trajectory, drifts=drifts, diffusions=diffusions, noises=noises)
        return Path(end, costs, jax.tree.map(self.base_model.layout.tree, record))


def _kind(model: BaseModel) -> tuple[Any, ...]:
    return jax.tree.structure(model.schedule), model.layout
