"""Mutation of one graph."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import choose
from evojax_elm.core.settings import Finite, NonNegative, Positive, Probability, Settings
from evojax_elm.encodings.graph import edits
from evojax_elm.encodings.graph.genome import GraphGenome

_PAIRS_TRIED = 8


class Perturbation(Settings):
    """How one kind of number mutates.

    Attributes:
        rate: The chance that each gene changes.
        sigma: The standard deviation of a change.
        redraw: The share of changes that draw a new value from N(`mean`, `spread`²) instead. New
            connections draw their weights from there too.
        limit: Values stay within ±`limit`.
    """

    rate: Probability = 0.8
    sigma: NonNegative = 1.0
    redraw: Probability = 0.05
    mean: Finite = 0.0
    spread: NonNegative = 1.0
    limit: Positive = 30.0

    def __call__(self, key: Array, values: Array, mask: Array, scale: Array) -> Array:
        """Change the values under `mask`, with `sigma` multiplied by `scale`."""
        choice_key, noise_key = jax.random.split(key)
        choice = jax.random.uniform(choice_key, values.shape)
        noise = jax.random.normal(noise_key, values.shape)
        stepped = values + scale * self.sigma * noise
        changed = jnp.where(choice < self.rate * self.redraw, self.fresh(noise), stepped)
        values = jnp.where(mask & (choice < self.rate), changed, values)
        return jnp.clip(values, -self.limit, self.limit)

    def fresh(self, noise: Array) -> Array:
        return jnp.clip(self.mean + self.spread * noise, -self.limit, self.limit)


def _default(factory: Callable[..., Any], **settings: Any) -> Any:
    return dataclasses.field(default_factory=lambda: factory(**settings))


class GraphMutation(Settings):
    """Changes to the numbers, then at most one structural edit of each kind.

    Attributes:
        add_node, delete_node, add_connection, delete_connection, toggle_connection: The chance
            of that edit, for each child.
        activation, aggregation: The chance, for each node, of drawing that function anew.
        perturb: The share of children whose weights, biases and responses mutate.
        finest: Each child's steps are scaled by a factor drawn log-uniformly between this and 1,
            so that one setting serves both coarse search and fine tuning.
    """

    add_node: Probability = 0.1
    delete_node: Probability = 0.05
    add_connection: Probability = 0.3
    delete_connection: Probability = 0.1
    toggle_connection: Probability = 0.02
    activation: Probability = 0.05
    aggregation: Probability = 0.05
    perturb: Probability = 0.9
    finest: Positive = 0.1
    weights: Perturbation = _default(Perturbation)
    biases: Perturbation = _default(Perturbation)
    responses: Perturbation = _default(Perturbation, rate=0.0, sigma=0.1, mean=1.0, spread=0.1)

    def __call__(self, key: Array, genome: GraphGenome) -> GraphGenome:
        number_key, function_key, structure_key = jax.random.split(key, 3)
        genome = genome.replace(overflows=jnp.int32(0), no_ops=jnp.int32(0))
        genome = self._mutate_numbers(number_key, genome)
        genome = self._mutate_functions(function_key, genome)
        return self._mutate_structure(structure_key, genome)

    def _mutate_numbers(self, key: Array, genome: GraphGenome) -> GraphGenome:
        plan_key, weight_key, bias_key, response_key = jax.random.split(key, 4)
        perturbing, fineness = jax.random.uniform(plan_key, (2,))
        wanted, scale = perturbing < self.perturb, self.finest**fineness
        links, nodes = genome.connections, genome.nodes
        return genome.replace(
            connections=links.replace(
                weight=self.weights(weight_key, links.weight, wanted & links.mask, scale)
            ),
            nodes=nodes.replace(
                bias=self.biases(bias_key, nodes.bias, wanted & nodes.mask, scale),
                response=self.responses(response_key, nodes.response, wanted & nodes.mask, scale),
            ),
        )

    def _mutate_functions(self, key: Array, genome: GraphGenome) -> GraphGenome:
        signature, nodes = genome.signature, genome.nodes
        activation_key, aggregation_key = jax.random.split(key)
        hidden = nodes.mask & (jnp.arange(len(nodes.mask)) >= signature.outputs)

        def redraw(key: Array, genes: Array, mask: Array, rate: float, options: int) -> Array:
            if options == 1:
                return genes
            changing, choice = jax.random.uniform(key, (len(genes), 2)).T
            return jnp.where(mask & (changing < rate), choose(choice, options), genes)

        activations, aggregations = len(signature.activations), len(signature.aggregations)
        activation = redraw(activation_key, nodes.activation, hidden, self.activation, activations)
        aggregation = redraw(
            aggregation_key, nodes.aggregation, nodes.mask, self.aggregation, aggregations
        )
        return genome.replace(nodes=nodes.replace(activation=activation, aggregation=aggregation))

    def _mutate_structure(self, key: Array, genome: GraphGenome) -> GraphGenome:
        plan_key, weight_key = jax.random.split(key)
        draws = jax.random.uniform(plan_key, (11 + 2 * _PAIRS_TRIED,))
        chance, place, pairs = draws[:5], draws[5:11], draws[11:].reshape(_PAIRS_TRIED, 2)
        weight = self.weights.fresh(jax.random.normal(weight_key))

        genome = edits.delete_node(genome, chance[0] < self.delete_node, place[0])
        genome = edits.delete_connection(genome, chance[1] < self.delete_connection, place[1])
        genome = edits.toggle_connection(genome, chance[2] < self.toggle_connection, place[2])
        genome = edits.add_node(genome, chance[3] < self.add_node, place[3:])
        return edits.add_connection(genome, chance[4] < self.add_connection, pairs, weight)
