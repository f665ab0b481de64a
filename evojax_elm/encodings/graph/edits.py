"""Structural edits of one genome.

Each takes `wanted`, since under `vmap` every edit runs on every genome, and draws from [0, 1) that
choose its place. An edit that is wanted but impossible leaves the genes alone, and is counted in
the genome's `no_ops` (no admissible place) or `overflows` (no room).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.lanes import across_lanes
from evojax_elm.core.random import choose
from evojax_elm.core.trees import materialise, select, take
from evojax_elm.encodings.graph.genome import (
    Connections,
    GraphGenome,
    Nodes,
    connection_id,
    running_count,
    split_id,
)


def add_connection(
    genome: GraphGenome,
    wanted: Array,
    draws: Array,
    weight: Array,
    *,
    enabled: Any = True,
    revives: bool = False,
) -> GraphGenome:
    """Connect the first of several random pairs that is not connected. `draws` is [tries, 2].

    With `revives`, a pair that is connected already gets enabled.
    """
    signature, links, hidden = genome.signature, genome.connections, genome.num_hidden
    targets = signature.inputs + choose(draws[:, 0], signature.outputs + hidden)
    if signature.recurrent:
        sources = choose(draws[:, 1], signature.first_hidden + hidden)
    else:
        sources = choose(draws[:, 1], signature.inputs + _hidden_before(genome, targets))
        sources += jnp.where(sources < signature.inputs, 0, signature.outputs)

    # One bit for each pair that exists, so that a single pass over the genes tests them all.
    matches = sum(
        ((links.source == source) & (links.target == target) & links.mask).astype(jnp.int32) << bit
        for bit, (source, target) in enumerate(zip(sources, targets, strict=True))
    )
    taken = jax.lax.reduce(matches, jnp.int32(0), jax.lax.bitwise_or, (0,))
    first_free = jax.lax.population_count(taken & ~(taken + 1))
    source, target = (ends.at[first_free].get(mode="clip") for ends in (sources, targets))

    if revives:
        links = links.replace(enabled=links.enabled | (wanted & (matches != 0)))
    gap, gaps = _number_the(~links.mask)
    genome, done = _attempt(genome, wanted, possible=first_free < len(draws), fits=gaps >= 1)
    link = _link(connection_id(genome.id_at(source), genome.id_at(target)), source, target, weight)
    link = link.replace(enabled=jnp.asarray(enabled))
    return genome.replace(connections=select(done & (gap == 0), link, links))


def delete_connection(genome: GraphGenome, wanted: Array, draw: Array) -> GraphGenome:
    chosen, possible = _one_of(genome.connections.mask, draw)
    genome, done = _attempt(genome, wanted, possible=possible)
    return genome.replace(connections=_erase(done & chosen, genome.connections))


def toggle_connection(genome: GraphGenome, wanted: Array, draw: Array) -> GraphGenome:
    links = genome.connections
    chosen, possible = _one_of(links.mask, draw)
    genome, done = _attempt(genome, wanted, possible=possible)
    return genome.replace(connections=links.replace(enabled=links.enabled ^ (done & chosen)))


def add_node(genome: GraphGenome, wanted: Array, draws: Array, **genes: Any) -> GraphGenome:
    """Split an enabled connection: weight 1 into the new node, the old weight out of it.

    The node takes a random place in the order between the two ends. `draws` is [3]. Unless `genes`
    say otherwise, it has a random activation, and the other numbers of the node that it feeds.
    """
    signature, links, nodes = genome.signature, genome.connections, genome.nodes
    chosen, possible = _one_of(links.mask & links.enabled, draws[0])
    at = jnp.where(chosen, jnp.arange(len(chosen), dtype=jnp.int32), 0).max()
    source, target, weight = links.source[at], links.target[at], links.weight[at]
    gap, gaps = _number_the(~links.mask)
    fits = (gaps >= 2) & (genome.num_hidden < genome.hidden_capacity)
    genome, done = _attempt(genome, wanted, possible=possible, fits=fits)

    # A delayed connection keeps its delay on the way in: the node comes before both its ends.
    follows_source = (source >= signature.first_hidden) & genome.is_forward(source, target)
    earliest = jnp.where(follows_source, source + 1, signature.first_hidden)
    latest = signature.first_hidden + _hidden_before(genome, target)
    slot = earliest + choose(draws[1], latest - earliest + 1)

    node = take(nodes, target - signature.inputs).replace(
        id=_unused_id(nodes, split_id(links.id[at])),
        bias=jnp.zeros((), nodes.bias.dtype),
        activation=choose(draws[2], len(signature.activations)),
        aggregation=jnp.int32(0),
        mask=jnp.asarray(True),
    )
    node = node.replace(**genes)
    slots = _node_slots(genome)
    shifted = take(nodes, slots - signature.inputs - (done & (slots > slot)))
    nodes = select(done & (slots == slot), node, shifted)

    def moved(slots: Array) -> Array:
        return slots + (done & (slots >= slot))

    one = jnp.ones_like(weight)
    into = _link(connection_id(genome.id_at(source), node.id), moved(source), slot, one)
    out_of = _link(connection_id(node.id, genome.id_at(target)), slot, moved(target), weight)
    links = links.replace(
        source=moved(links.source),
        target=moved(links.target),
        enabled=links.enabled & ~(done & chosen),
    )
    links = select(done & (gap == 0), into, select(done & (gap == 1), out_of, links))
    return genome.replace(nodes=nodes, connections=links)


def delete_node(
    genome: GraphGenome, wanted: Array, draw: Array, restores: bool = True
) -> GraphGenome:
    """Remove a hidden node with its connections, and enable again the connection that it split."""
    links, nodes, hidden = genome.connections, genome.nodes, genome.num_hidden
    genome, done = _attempt(genome, wanted, possible=hidden > 0)
    slot = genome.signature.first_hidden + choose(draw, hidden)

    split = done & restores & links.mask & (split_id(links.id) == genome.id_at(slot))
    links = links.replace(enabled=links.enabled | split)
    slots = _node_slots(genome)
    old_place = slots - genome.signature.inputs + (done & (slots >= slot))
    nodes = jax.tree.map(lambda genes: genes.at[old_place].get(mode="fill", fill_value=0), nodes)
    links = _erase(done & ((links.source == slot) | (links.target == slot)), links)
    links = links.replace(
        source=links.source - (done & (links.source > slot)),
        target=links.target - (done & (links.target > slot)),
    )
    return genome.replace(nodes=nodes, connections=links)


def _attempt(
    genome: GraphGenome, wanted: Array, *, possible: Array, fits: Array | bool = True
) -> tuple[GraphGenome, Array]:
    """Whether an edit goes ahead, and the genome with the reason counted if it does not."""
    counted = genome.replace(
        no_ops=genome.no_ops + (wanted & ~possible),
        overflows=genome.overflows + (wanted & possible & jnp.logical_not(fits)),
    )
    return counted, materialise(wanted & possible & fits)


def _number_the(mask: Array) -> tuple[Array, Array]:
    """0, 1, 2, ... at the true entries and −1 elsewhere; and how many there are."""
    running = running_count(mask)
    return jnp.where(mask, running - 1, -1), running[-1]


def _one_of(mask: Array, draw: Array) -> tuple[Array, Array]:
    """A mask of one random true entry, and whether there is any."""
    number, count = _number_the(mask)
    return number == choose(draw, count), count > 0


def _node_slots(genome: GraphGenome) -> Array:
    return genome.signature.inputs + jnp.arange(len(genome.nodes.mask), dtype=jnp.int32)


def _hidden_before(genome: GraphGenome, slot: Array) -> Array:
    """How many hidden nodes are evaluated before the node in `slot`."""
    first_hidden = genome.signature.first_hidden
    return jnp.where(slot < first_hidden, genome.num_hidden, slot - first_hidden)


def _unused_id(nodes: Nodes, node_id: Array) -> Array:
    """Rehash while the genome holds the id, as it does when a connection is split twice."""

    def held(candidate: Array) -> Array:
        return ((nodes.id == candidate) & nodes.mask).any()

    def rehash(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        attempt, candidate = carry
        return attempt + 1, jnp.where(held(candidate), split_id(node_id + attempt), candidate)

    start = (jnp.uint32(0), node_id)
    return jax.lax.while_loop(lambda carry: across_lanes(held(carry[1])), rehash, start)[1]


def _link(link_id: Array, source: Array, target: Array, weight: Array) -> Connections:
    on = jnp.asarray(True)
    return Connections(id=link_id, source=source, target=target, weight=weight, enabled=on, mask=on)


def _erase(where: Array, links: Connections) -> Connections:
    return select(where, jax.tree.map(jnp.zeros_like, links), links)
