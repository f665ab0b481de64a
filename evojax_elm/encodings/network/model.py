"""What the encodings of fixed networks have in common."""

import abc
import math
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.lanes import on_cpu, store_lanes_last
from evojax_elm.core.network import Network
from evojax_elm.core.spec import NetworkSpec, Spec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import total_size
from evojax_elm.encodings.network.lane_matrix import LONGEST_SIDE, LaneMatrix
from evojax_elm.encodings.network.matrices import Matrix, call_with_matrices, only_multiplied
from evojax_elm.encodings.network.thin_matrix import ThinMatrix
from evojax_elm.encodings.real import RealEncoding


class Model(Struct, abc.ABC):
    """A network without its parameters."""

    def initial_carry(self) -> Any:
        return None

    @abc.abstractmethod
    def __call__(self, parameters: Any, carry: Any, x: Array) -> tuple[Any, Array]:
        """The new carry and the outputs, for one input in the task's shape."""


class ModelNetwork(Network):
    """A model with parameters. A `Matrix` may stand for any of them."""

    rows_at_once: ClassVar[int] = 256

    model: Model
    parameters: Any
    input_shape: tuple[int, ...] = static()

    def initial_carry(self) -> Any:
        return self.model.initial_carry()

    def step(self, carry: Any, x: ArrayLike) -> tuple[Any, Array]:
        x = jnp.asarray(x, float)
        if x.size != math.prod(self.input_shape):
            raise ConfigurationError(
                f"the network takes inputs of shape {self.input_shape}, not {x.shape}; "
                "give it one like the task's"
            )
        # Or XLA would fuse all layers, in an order that does not vectorise, into each use of them.
        laid_out = store_lanes_last if self._has(LaneMatrix) else lambda tree: tree
        arguments = self.parameters, laid_out(carry), x.reshape(self.input_shape)
        if self._has(Matrix):
            carry, outputs = call_with_matrices(self.model, *arguments)
        else:
            carry, outputs = self.model(*arguments)
        return laid_out((carry, jnp.asarray(outputs, float).ravel()))

    def respond(self, x: ArrayLike) -> Array:
        x = jnp.asarray(x, float)
        axes = len(self.input_shape)
        shaped = axes > 1 and x.shape[-axes:] == self.input_shape
        return super().respond(x.reshape(*x.shape[:-axes], -1) if shaped else x)

    def for_rollout(self) -> Network:
        sides = (side for leaf in jax.tree.leaves(self.parameters) for side in leaf.shape)
        if max(sides, default=0) > LONGEST_SIDE:
            return self._holding(ThinMatrix.if_thin) if on_cpu() and not self._has(Matrix) else self
        if self._has(LaneMatrix):
            return self
        # At this size, an individual's own matrix is faster than one that it shares.
        own = jax.tree.map(
            lambda x: x.plain() if _is_matrix(x) else x, self.parameters, is_leaf=_is_matrix
        )
        return self.replace(parameters=own)._holding(LaneMatrix.of, store_lanes_last)

    def multiplied(self) -> list[bool]:
        """For each leaf of the parameters, whether a `Matrix` saves building its array."""
        x = jnp.zeros(self.input_shape)
        return only_multiplied(self.model, self.parameters, self.initial_carry(), x)

    def _holding(
        self, matrix: Callable[..., Any], other: Callable[..., Any] = lambda x: x
    ) -> Network:
        """With each leaf in another form: one for those that are only multiplied by."""
        leaves, structure = jax.tree.flatten(self.parameters)
        pairs = zip(leaves, self.multiplied(), strict=True)
        held = ((matrix if multiplied else other)(leaf) for leaf, multiplied in pairs)
        return self.replace(parameters=jax.tree.unflatten(structure, held))

    def _has(self, kind: type) -> bool:
        leaves = jax.tree.leaves(self.parameters, is_leaf=_is_matrix)
        return any(isinstance(leaf, kind) for leaf in leaves)


class NetworkEncoding(RealEncoding):
    """A subclass gives `sample`, which draws parameters, and `model`."""

    accepts: ClassVar[type[Spec]] = NetworkSpec

    @abc.abstractmethod
    def model(self, spec: NetworkSpec) -> Model: ...

    def develop(self, genome: Any, spec: NetworkSpec) -> ModelNetwork:
        shape = spec.input_shape or (spec.inputs,)
        return ModelNetwork(model=self.model(spec), parameters=genome, input_shape=shape)

    def footprint(self, spec: NetworkSpec) -> int:
        return total_size(jax.eval_shape(lambda: self.sample(jax.random.key(0), spec)))

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        assert isinstance(spec, NetworkSpec)
        try:
            (outputs,) = _first_output.eval_shape(self, spec).shape
        except ConfigurationError:
            raise
        except Exception as error:
            raise ConfigurationError(
                f"the network fails on an input of {task}, of shape "
                f"{spec.input_shape or (spec.inputs,)} ({type(error).__name__}: {error}); "
                "make it take that input"
            ) from error
        if outputs != spec.outputs:
            raise ConfigurationError(
                f"the network gives {outputs} outputs, but {task} takes {spec.outputs}; "
                "change the size of its last layer"
            )


def _is_matrix(value: Any) -> bool:
    return isinstance(value, Matrix)


@jax.jit
def _first_output(encoding: NetworkEncoding, spec: NetworkSpec) -> Array:
    network = encoding.develop(encoding.sample(jax.random.key(0), spec), spec)
    return network.step(network.initial_carry(), jnp.zeros(spec.inputs))[1]
