"""Line up the genes of two genomes by their ids."""

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.lanes import across_lanes, on_cpu
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.graph.genome import Connections, Nodes, split_id

# Comparing with each in turn vectorises so well that it beats a hash table up to here.
_MOST_GENES_TO_COMPARE = 384
_COMPARISONS_A_TURN = 8


def align(genes: Nodes | Connections, other: Nodes | Connections) -> tuple[Array, Array]:
    """For each of `genes`: whether `other` has it, and at which index (0 if it has not)."""
    indices = jnp.where(other.mask, jnp.arange(len(other.id), dtype=jnp.int32), -1)
    if len(other.id) <= _MOST_GENES_TO_COMPARE:
        index = _compare_all(genes.id, other.id, indices, indices.max() + 1)
    elif len(other.id) == len(genes.id):
        index = _among_relatives(genes.id, other.id, indices)
    else:
        index = _hash_join(genes.id, other.id, indices)
    index = materialise(index)
    return genes.mask & (index >= 0), jnp.maximum(index, 0)


def _among_relatives(wanted: Array, ids: Array, indices: Array) -> Array:
    """A gene is inherited in its place, so only those that lie elsewhere need a search."""
    in_place = wanted == ids
    moved = jnp.cumsum((indices >= 0) & ~in_place, dtype=jnp.int32)

    def compared() -> Array:
        numbers = jnp.arange(_MOST_GENES_TO_COMPARE, dtype=jnp.int32)
        at = jnp.searchsorted(moved, numbers, "right", method="scan_unrolled")
        at = materialise(jnp.where(numbers < moved[-1], at, -1))
        found = _compare_all(wanted, ids[at], at, moved[-1])
        return jnp.maximum(found, jnp.where(in_place, indices, -1))

    few = across_lanes(moved[-1]) <= _MOST_GENES_TO_COMPARE
    return jax.lax.cond(few, compared, lambda: _hash_join(wanted, ids, indices))


def _compare_all(wanted: Array, ids: Array, indices: Array, used: Array) -> Array:
    """The index of each wanted id among the first `used`, or −1."""
    if not on_cpu():  # There the table of pairs is fused away, and a loop would stall.
        return jnp.where(wanted[:, None] == ids, indices, -1).max(1)
    width = min(len(ids), _COMPARISONS_A_TURN)

    def turn(number: Array | int, found: Array) -> Array:
        some_ids = jax.lax.dynamic_slice_in_dim(ids, number * width, width)
        some_indices = jax.lax.dynamic_slice_in_dim(indices, number * width, width)
        for one_id, index in zip(some_ids, some_indices, strict=True):
            found = jnp.maximum(found, jnp.where(wanted == one_id, index, -1))
        return found

    turns = -(-across_lanes(used) // width)
    return jax.lax.fori_loop(0, turns, turn, jnp.full(wanted.shape, -1, jnp.int32))


def _hash_join(wanted: Array, ids: Array, indices: Array) -> Array:
    """Linear time. Ids that lose their cell to another try again under a new hash."""
    cells = 1 << (2 * len(ids)).bit_length()

    def attempt(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        salt, waiting, found = carry

        def cell(gene_ids: Array) -> Array:
            return (split_id(gene_ids ^ salt) & (cells - 1)).astype(jnp.int32)

        table = jnp.full(cells, -1, jnp.int32).at[cell(ids)].max(jnp.where(waiting, indices, -1))
        holder = table[cell(wanted)]
        found = jnp.maximum(found, jnp.where(ids[holder] == wanted, holder, -1))
        return split_id(salt), waiting & (table[cell(ids)] != indices), found

    start = (jnp.uint32(0), indices >= 0, jnp.full(wanted.shape, -1, jnp.int32))
    return jax.lax.while_loop(lambda carry: across_lanes(carry[1].any()), attempt, start)[2]
