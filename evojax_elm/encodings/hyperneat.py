"""HyperNEAT: a small graph paints the weights of a large network."""

import dataclasses
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.batches import map_in_batches
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.memory import check_fits
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Positive, Probability, Settings, Size
from evojax_elm.core.spec import NetworkSpec, Spec, check_sizes
from evojax_elm.core.struct import static
from evojax_elm.encodings.graph import Graph, GraphGenome, develop
from evojax_elm.encodings.graph.genome import Signature
from evojax_elm.encodings.network import MLP

_QUERIES_AT_ONCE = 1024


class Substrate(Settings):
    """Where a network's nodes lie. Each layer is connected fully to the next.

    Attributes:
        layers: For the inputs, each hidden layer and the outputs: [nodes, dimensions] of
            coordinates, best within ±1.
    """

    layers: Any

    def __post_init__(self) -> None:
        try:
            layers = tuple(np.asarray(each, np.float32) for each in self.layers)
        except TypeError, ValueError:
            layers = ()
        is_sound = all(x.ndim == 2 and x.size and np.isfinite(x).all() for x in layers)
        if len(layers) < 2 or not is_sound or len({each.shape[1] for each in layers}) > 1:
            raise ConfigurationError(
                "Substrate.layers must list two or more layers, each as [[x, y], ...] with the "
                "same number of coordinates throughout"
            )
        self._set(layers=layers)

    def points(self, spec: NetworkSpec) -> tuple[Any, ...]:
        return tuple(self.layers)


class GridSubstrate(Settings):
    """Layers as lines, planes or cubes of evenly spaced nodes. An image's inputs keep its shape.

    Attributes:
        hidden: Each hidden layer's size or shape.
    """

    hidden: tuple[Size | tuple[Size, ...], ...] = static((8,))

    def points(self, spec: NetworkSpec) -> tuple[Any, ...]:
        sizes = (spec.input_shape or spec.inputs, *self.hidden, spec.outputs)
        shapes = [np.atleast_1d(size) for size in sizes]
        dims, counts = max(map(len, shapes)), [math.prod(shape.tolist()) for shape in shapes]
        links = sum(before * after for before, after in itertools.pairwise(counts))
        check_fits(
            f"a substrate of {links:,} connections", 4 * (2 * dims + 1) * links, "use fewer nodes"
        )

        def grid(shape: np.ndarray) -> np.ndarray:
            axes = [np.linspace(-1, 1, side) * (side > 1) for side in shape]
            return np.array(
                list(itertools.product(*axes, *[[0]] * (dims - len(shape)))), np.float32
            )

        return tuple(map(grid, shapes))


class HyperNEAT(Graph):
    """The genome is a CPPN, and the phenotype is dense layers (Stanley et al., 2009).

    The CPPN is given two nodes' coordinates and their distance. It has a weight and a bias output
    for each layer; a bias is asked for with the source at the origin. `Graph`'s fields are its own.

    Attributes:
        activation: Of the substrate's hidden nodes.
        threshold: An output nearer to 0 than this makes no connection.
        gain: The largest weight, times the root of the number of sources.
    """

    substrate: GridSubstrate | Substrate = dataclasses.field(default_factory=GridSubstrate)
    activation: str = static("tanh")
    threshold: Probability = 0.2
    gain: Positive = 5.0
    activations: tuple[str, ...] = static(("sin", "gauss", "tanh", "identity"))

    def __post_init__(self) -> None:
        super().__post_init__()
        MLP(activation=self.activation)
        if self.recurrent or self.synchronous or self.ctrnn:
            raise ConfigurationError("HyperNEAT's networks are feed-forward; use Graph for memory")

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        assert isinstance(spec, NetworkSpec)
        first, *_, last = map(len, self.substrate.points(spec))
        check_sizes("the substrate", (first, last), spec, task)

    def signature(self, spec: NetworkSpec) -> Signature:
        points = self.substrate.points(spec)
        sizes = {"inputs": 2 * points[0].shape[1] + 1, "outputs": 2 * (len(points) - 1)}
        return super().signature(NetworkSpec(**sizes, squash="tanh"))

    def develop(self, genome: GraphGenome, spec: NetworkSpec | None = None) -> Network:
        if spec is None:
            raise ConfigurationError("HyperNEAT needs the task's sizes; pass task.spec too")
        cppn, points = develop(genome), self.substrate.points(spec)
        sources = [jnp.concatenate([each, jnp.zeros_like(each[:1])]) for each in points[:-1]]
        queries = jnp.concatenate(list(map(_queries, sources, points[1:], strict=True)))
        ask = jax.vmap(lambda query: cppn.step(None, query)[1])
        answers = map_in_batches(ask, queries, _QUERIES_AT_ONCE).clip(-1, 1)
        strength = (jnp.abs(answers) - self.threshold).clip(0) / jnp.maximum(
            1 - self.threshold, 1e-6
        )
        answers, layers = self.gain * jnp.sign(answers) * strength, list[Any]()
        for number, (before, after) in enumerate(itertools.pairwise(map(len, points))):
            own, answers = jnp.split(answers, [(before + 1) * after])
            own = own.reshape(before + 1, after, -1)
            kernel = own[:-1, :, 2 * number] / math.sqrt(before)
            layers.append({"kernel": kernel, "bias": own[-1, :, 2 * number + 1] / self.gain})
        return MLP(activation=self.activation).develop(layers, spec)

    def footprint(self, spec: NetworkSpec) -> int:
        sizes = itertools.pairwise(map(len, self.substrate.points(spec)))
        return 4 * sum(before * after for before, after in sizes)


def _queries(sources: Any, targets: Any) -> Array:
    here, there = jnp.repeat(sources, len(targets), 0), jnp.tile(targets, (len(sources), 1))
    return jnp.concatenate([here, there, jnp.linalg.norm(here - there, axis=1, keepdims=True)], 1)
