"""Flax Linen modules."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.linen import check_module, check_variables, fixed_collections
from evojax_elm.core.spec import NetworkSpec
from evojax_elm.core.struct import static
from evojax_elm.encodings.network.model import Model, NetworkEncoding


class Flax(NetworkEncoding):
    """Any Linen module. The genome is its `"params"`; other collections stay as they start.

    The module gets a batch of one input. It is recurrent if, like Linen's cells, it has
    `initialize_carry(key, input_shape)`, and maps `(carry, x)` to `(carry, outputs)`.

    Attributes:
        variables: What `module.init` returns, to start from; by default drawn afresh.
    """

    module: Any = static()
    variables: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_module("Flax.module", self.module, "Apply(apply=, params=)")
        if self.variables is not None:
            check_variables("Flax.variables", self.variables)

    def sample(self, key: Array, spec: NetworkSpec) -> Any:
        return self._variables(key, spec).get("params", {})

    def model(self, spec: NetworkSpec) -> Model:
        fixed = fixed_collections(self._variables(jax.random.key(0), spec))
        return _Module(module=self.module, fixed=fixed, carry=self._carry(spec))

    def _variables(self, key: Array, spec: NetworkSpec) -> Any:
        if self.variables is not None:
            return self.variables
        carry, x = self._carry(spec), jnp.zeros(_batch_shape(spec))
        return self.module.init(key, x) if carry is None else self.module.init(key, carry, x)

    def _carry(self, spec: NetworkSpec) -> Any:
        if not hasattr(self.module, "initialize_carry"):
            return None
        return self.module.initialize_carry(jax.random.key(0), _batch_shape(spec))


def _batch_shape(spec: NetworkSpec) -> tuple[int, ...]:
    return 1, *(spec.input_shape or (spec.inputs,))


class _Module(Model):
    module: Any = static()
    fixed: dict[str, Any]
    carry: Any

    def initial_carry(self) -> Any:
        return self.carry

    def __call__(self, parameters: Any, carry: Any, x: Array) -> tuple[Any, Array]:
        variables = self.fixed | {"params": parameters}
        if self.carry is None:
            return None, self.module.apply(variables, x[None])
        return self.module.apply(variables, carry, x[None])
