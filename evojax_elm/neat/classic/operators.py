"""Where neat-python's rules differ from the default ones."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.random import choose, normal_from, split, uniform
from evojax_elm.core.settings import Count, NonNegative, Probability, Settings, Size
from evojax_elm.core.spec import NetworkSpec, Spec, check_sizes
from evojax_elm.core.struct import static
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.graph import Graph, GraphGenome, GraphMutation, GraphVariation, edits
from evojax_elm.encodings.graph.distance import compared
from evojax_elm.encodings.graph.genome import Signature
from evojax_elm.encodings.graph.starts import Block, Start
from evojax_elm.neat.selection import Selection, apportion


class ClassicMutation(GraphMutation):
    """Mutation as neat-python's files describe it.

    Attributes:
        single_edit: Whether a child has at most one structural edit.
        surer: Whether an edit that finds no place does the next best thing.
        enable, disable: The chance, for each connection, of being switched that way.
        born_enabled: The chance that a new connection is enabled.
        drawn: The functions that a new node draws at random. For the others it has the first.
    """

    single_edit: bool = static(False)
    surer: bool = static(False)
    enable: Probability = 0.0
    disable: Probability = 0.0
    born_enabled: Probability = 1.0
    drawn: tuple[Literal["activation", "aggregation"], ...] = static(())

    def __call__(self, key: Array, genome: GraphGenome) -> GraphGenome:
        own_key, usual_key = split(key)
        links = (genome := super().__call__(usual_key, genome)).connections
        switched = uniform(own_key, len(links.mask)) < jnp.where(
            links.enabled, self.disable, self.enable
        )
        return genome.replace(
            connections=links.replace(enabled=links.enabled ^ (switched & links.mask))
        )

    def newborn(self, draws: Array, signature: Signature) -> dict[str, Array]:
        """The genes of new nodes besides their bias, from [4, ...] draws."""
        genes = {"response": self.responses.fresh(normal_from(draws[0]))}
        if signature.ctrnn:
            genes["time_constant"] = self.time_constants.fresh(normal_from(draws[1]))
        for name, draw in (("activation", draws[2]), ("aggregation", draws[3])):
            genes[name] = choose(draw, len(getattr(signature, f"{name}s")) * (name in self.drawn))
        return genes

    def _mutate_structure(self, draws: Array, genome: GraphGenome) -> GraphGenome:
        rates = jnp.stack(
            [self.add_node, self.delete_node, self.add_connection, self.delete_connection]
        )
        wanted = draws[:4] < rates
        if self.single_edit:
            ends = jnp.cumsum(rates) / jnp.maximum(rates.sum(), 1)
            wanted = jnp.arange(4) == (draws[0] >= ends).sum()
        links = wanted[2] | (self.surer & wanted[0] & ~genome.connections.mask.any())
        genes = self.newborn(draws[4:8], genome.signature)
        genome = materialise(edits.add_node(genome, wanted[0], draws[8:11], **genes))
        genome = materialise(edits.delete_node(genome, wanted[1], draws[11], restores=False))
        weight, enabled = self.weights.fresh(normal_from(draws[12])), draws[13] < self.born_enabled
        genome = edits.add_connection(
            genome, links, draws[None, 14:16], weight, enabled=enabled, revives=self.surer
        )
        return edits.delete_connection(materialise(genome), wanted[3], draws[16])


class ClassicStart(Start):
    """A first genome as neat-python's files describe it.

    Attributes:
        direct, loops: Whether inputs also feed outputs, and whether each node feeds itself.
        share: Each genome has exactly this share of all those connections.
        one_input: Or, one random input feeds the outputs; or, if "hidden", all nodes.
    """

    inputs: Size = static()
    outputs: Size = static()
    hidden: Count = static(0)
    direct: bool = static(False)
    loops: bool = static(False)
    share: Probability = static(1.0)
    one_input: Literal["outputs", "hidden"] | None = static(None)

    def layers(self) -> tuple[int, ...]:
        return (self.hidden,) if self.hidden else ()

    def blocks(self, layers: list[np.ndarray]) -> list[Block]:
        inputs, nodes = layers[0], np.concatenate(layers[1:])
        if self.one_input:
            return [Block(inputs, nodes if self.one_input == "hidden" else layers[-1])]
        direct = [Block(inputs, layers[-1])] * (self.direct and self.hidden > 0)
        loops = [Block(node, node) for node in nodes[:, None] if self.loops]
        return [*super().blocks(layers), *direct, *loops]

    def present(self, key: Array, count: int) -> Array:
        if self.one_input:
            return jnp.arange(count) // (count // self.inputs) == choose(uniform(key), self.inputs)
        if self.share == 1:
            return super().present(key, count)
        return jax.random.permutation(key, count) < round(self.share * count)


class ClassicGraph(Graph):
    """Its first genes are drawn as its mutation draws new ones."""

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        if isinstance(self.start, ClassicStart):
            check_sizes("the configuration", (self.start.inputs, self.start.outputs), spec, task)

    def sample(self, key: Array, spec: NetworkSpec) -> GraphGenome:
        usual_key, node_key, link_key = split(key, 3)
        genome = super().sample(usual_key, spec)
        rules = self.variation.mutation if isinstance(self.variation, GraphVariation) else None
        if not isinstance(rules, ClassicMutation):
            return genome
        nodes, links = genome.nodes, genome.connections
        draws = uniform(node_key, len(nodes.mask), 5).T
        genes = rules.newborn(draws, genome.signature) | {
            "bias": rules.biases.fresh(normal_from(draws[4]))
        }
        weight, coin = uniform(link_key, len(links.mask), 2).T
        return genome.replace(
            nodes=nodes.replace(**{x: jnp.where(nodes.mask, new, 0) for x, new in genes.items()}),
            connections=links.replace(
                weight=jnp.where(links.mask, rules.weights.fresh(normal_from(weight)), 0),
                enabled=links.mask & (coin < rules.born_enabled),
            ),
        )


class ClassicDistance(Settings):
    """For nodes and for connections: (disjoint · D + weight · the summed gaps) / the larger count.

    Attributes:
        switched: The gap between an enabled connection and a disabled one.
        nodes: Whether nodes count.
    """

    disjoint: NonNegative = 1.0
    weight: NonNegative = 0.5
    switched: NonNegative = 1.0
    nodes: bool = static(True)

    def __call__(self, first: GraphGenome, second: GraphGenome) -> Array:
        links, nodes = (
            (self.disjoint * each.disjoint + self.weight * each.gap) / jnp.maximum(each.most, 1)
            for each in compared(first, second, self.switched)
        )
        return links + self.nodes * nodes


class ClassicSelection(Selection):
    """A species moves half-way to its share, which follows its mean fitness above the lowest.

    Attributes:
        judged_by: What of its members' fitness must improve for a species not to stagnate.
        smallest: The fewest children of a species, unless `elites` is more.
    """

    judged_by: Literal["max", "min", "mean", "median", "median2"] = static("mean")
    smallest: Count = 1

    def _standing(self, fitness: Array, start: Array, count: Array, mean: Array) -> Array:
        places: dict[str, Any] = {
            "max": (0, 0),
            "min": (count - 1,) * 2,
            "median": ((count - 1) // 2,) * 2,
        }
        upper, lower = places.get(self.judged_by, ((count - 1) // 2, count // 2))
        between = sum(fitness.at[start + each].get(mode="clip") / 2 for each in (upper, lower))
        return jnp.where(count > 0, mean if self.judged_by == "mean" else between, -jnp.inf)

    def _merit(self, fitness: Array, valid: Array) -> Array:
        above = fitness / 2 - jnp.where(valid, fitness / 2, jnp.inf).min()
        return above / jnp.maximum(above[0], jnp.finfo(above.dtype).tiny)

    def _plan(
        self, count: int, merit: Array, breeds: Array, leads: Array, size: Array, valid_size: Array
    ) -> tuple[Array, Array, Array]:
        merit, wanted = jnp.where(breeds, merit, 0), jnp.maximum(self.smallest, self.elites)
        least = jnp.clip(wanted, 1, count // jnp.maximum(breeds.sum(), 1)) * breeds
        share = jnp.maximum(count * merit / jnp.maximum(merit.sum(), 1e-30), least)
        aim = jnp.where(breeds, (size + share) / 2, 0)
        beyond = (aim * count / jnp.maximum(aim.sum(), 1) - least).clip(0)
        offspring = least + apportion(count - least.sum(), beyond, breeds)
        elites = jnp.minimum(self.elites, jnp.minimum(valid_size, offspring))
        return offspring, elites, jnp.maximum(jnp.ceil(self.survival * size), 2)
