"""Mutation of one graph."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import choose, normal_from, split, uniform
from evojax_elm.core.settings import Finite, NonNegative, Positive, Probability, Settings
from evojax_elm.core.struct import static
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.graph import edits
from evojax_elm.encodings.graph.genome import GraphGenome, Nodes

_PAIRS_TRIED = 8


class Perturbation(Settings):
    """How one kind of number mutates.

    Attributes:
        rate: The chance that each gene changes.
        sigma: The standard deviation of a change.
        redraw: The share of changes that draw a new value from N(`mean`, `spread`²) instead. New
            connections draw their weights from there too.
        limit: Values stay within ±`limit`.
        bounds: Or, within `(low, high)`.
        uniform: Whether new values are uniform instead, within two `spread`s of `mean`.
    """

    rate: Probability = 0.7
    sigma: NonNegative = 1.0
    redraw: Probability = 0.01
    mean: Finite = 0.0
    spread: NonNegative = 1.5
    limit: Positive = 30.0
    bounds: tuple[Finite, Finite] | None = None
    uniform: bool = static(False)

    def __call__(self, draws: Array, values: Array, mask: Array, scale: Array) -> Array:
        """Change the values under `mask`, with `sigma` times `scale`. `draws` is [genes, 2]."""
        choice, noise = draws[:, 0], normal_from(draws[:, 1])
        stepped = values + scale * self.sigma * noise
        changed = jnp.where(choice < self.rate * self.redraw, self.fresh(noise), stepped)
        changed = jnp.where(mask & (choice < self.rate), changed, values)
        # Padding must stay 0, which the bounds may leave out.
        return jnp.where(mask | (values != 0), jnp.clip(changed, *self._range), 0)

    def fresh(self, noise: Array) -> Array:
        """A new value for each draw of standard normal noise."""
        if not self.uniform:
            return jnp.clip(self.mean + self.spread * noise, *self._range)
        low, high = (jnp.clip(self.mean + x * self.spread, *self._range) for x in (-2, 2))
        return low + (high - low) * jax.scipy.special.ndtr(noise)

    @property
    def _range(self) -> tuple[float, float]:
        return self.bounds or (-self.limit, self.limit)


def _default(factory: Callable[..., Any], **settings: Any) -> Any:
    return dataclasses.field(default_factory=lambda: factory(**settings))


class GraphMutation(Settings):
    """Changes to the numbers, then at most one structural edit of each kind.

    Attributes:
        add_node, delete_node, add_connection, delete_connection, toggle_connection: The chance
            of that edit, for each child.
        activation, aggregation: The chance, for each node, of drawing that function anew.
        perturb: The share of children whose numbers mutate.
        finest: Each child's steps are scaled by a factor drawn log-uniformly between this and 1,
            so that one setting serves both coarse search and fine tuning.
    """

    add_node: Probability = 0.08
    delete_node: Probability = 0.15
    add_connection: Probability = 0.6
    delete_connection: Probability = 0.35
    toggle_connection: Probability = 0.02
    activation: Probability = 0.05
    aggregation: Probability = 0.05
    perturb: Probability = 0.95
    finest: Positive = 0.025
    weights: Perturbation = _default(Perturbation)
    biases: Perturbation = _default(Perturbation, rate=0.1)
    responses: Perturbation = _default(Perturbation, rate=0.0, sigma=0.1, mean=1.0, spread=0.1)
    time_constants: Perturbation = _default(
        Perturbation, rate=0.3, mean=1.0, spread=1.0, bounds=(0.001, 1000.0)
    )

    def __call__(self, key: Array, genome: GraphGenome) -> GraphGenome:
        # A few large draws compile much sooner than one for each decision.
        plan_key, link_key, node_key = split(key, 3)
        plan = uniform(plan_key, 14 + 2 * _PAIRS_TRIED)
        wanted, scale = plan[0] < self.perturb, self.finest ** plan[1]
        links = genome.connections
        draws = uniform(link_key, len(links.mask), 2)
        weight = self.weights(draws, links.weight, wanted & links.mask, scale)
        genome = genome.replace(
            connections=links.replace(weight=weight),
            nodes=self._mutate_nodes(node_key, genome, wanted, scale),
            overflows=jnp.int32(0),
            no_ops=jnp.int32(0),
        )
        return self._mutate_structure(plan[2:], materialise(genome))

    def _mutate_nodes(self, key: Array, genome: GraphGenome, wanted: Array, scale: Array) -> Nodes:
        signature, nodes = genome.signature, genome.nodes
        hidden = nodes.mask & (jnp.arange(len(nodes.mask)) >= signature.fixed_activations)
        functions = [
            (name, mask, rate, len(options))
            for name, mask, rate, options in (
                ("activation", hidden, self.activation, signature.activations),
                ("aggregation", nodes.mask, self.aggregation, signature.aggregations),
            )
            if len(options) > 1
        ]
        numbers = zip(
            nodes.numbers, (self.biases, self.responses, self.time_constants), strict=False
        )
        draws = uniform(key, len(nodes.mask), len(nodes.numbers) + len(functions), 2)
        changes = {
            name: change(draws[:, column], getattr(nodes, name), wanted & nodes.mask, scale)
            for column, (name, change) in enumerate(numbers)
        }
        for column, (name, mask, rate, options) in enumerate(functions, len(changes)):
            changing, choice = draws[:, column].T
            old = getattr(nodes, name)
            changes[name] = jnp.where(mask & (changing < rate), choose(choice, options), old)
        return nodes.replace(**changes)

    def _mutate_structure(self, draws: Array, genome: GraphGenome) -> GraphGenome:
        chance, place, pairs = draws[:5], draws[5:11], draws[12:].reshape(_PAIRS_TRIED, 2)
        weight = self.weights.fresh(normal_from(draws[11]))
        for edit, wanted, *where in (
            (edits.delete_node, chance[0] < self.delete_node, place[0]),
            (edits.delete_connection, chance[1] < self.delete_connection, place[1]),
            (edits.toggle_connection, chance[2] < self.toggle_connection, place[2]),
            (edits.add_node, chance[3] < self.add_node, place[3:]),
            (edits.add_connection, chance[4] < self.add_connection, pairs, weight),
        ):
            genome = materialise(edit(genome, wanted, *where))
        return genome
