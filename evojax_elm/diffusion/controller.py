"""A network as a control policy."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.network import Network
from evojax_elm.core.struct import Struct, static
from evojax_elm.diffusion.conditioning import call, takes
from evojax_elm.diffusion.layout import Layout
from evojax_elm.diffusion.models import BaseModel
from evojax_elm.diffusion.schedules import Schedule


class Controller(Struct):
    """u = σₘ α/s² · network(x/s, t), with s² = α² + β².

    For standard normal data and a linear reward, the best network is then the constant λ∇r. So a
    network has to learn only what is particular to the problem, at the same scale throughout.

    Attributes:
        network: A `Network` of the flat state and then 2t − 1; or a function of a state and t.
    """

    network: Any
    schedule: Schedule
    layout: Layout = static()

    @classmethod
    def of(cls, network: Any, model: BaseModel) -> Controller:
        return cls(network=network, schedule=model.schedule, layout=model.layout)

    def __call__(self, x: Any, t: Array, **conditioning: Any) -> Any:
        moment = self.schedule.at(t)
        variance = moment.alpha**2 + moment.beta**2
        x = self.layout.flat(x, "x") * jax.lax.rsqrt(variance)
        if isinstance(self.network, Network):
            output = self.network.step(self.network.initial_carry(), jnp.append(x, 2 * t - 1))[1]
        else:
            output = call(self.network, self.layout.tree(x), t, values=conditioning)
            output = self.layout.flat_output(output, "the output of the controller's network")
        return self.layout.tree(moment.memoryless_sigma * moment.alpha / variance * output)

    def takes(self, name: str) -> bool:
        return not isinstance(self.network, Network) and takes(self.network, name)
