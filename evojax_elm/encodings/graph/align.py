"""Line up the genes of two genomes by their ids."""

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.lanes import across_lanes
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.graph.genome import Connections, Nodes, split_id

# Comparing all pairs vectorises so well that it beats a hash table up to here.
_MOST_GENES_TO_COMPARE = 1024
_COMPARISONS_A_TURN = 8


def align(genes: Nodes | Connections, other: Nodes | Connections) -> tuple[Array, Array]:
    """For each of `genes`: whether `other` has it, and at which index (0 if it has not)."""
    find = _compare_all if len(other.id) <= _MOST_GENES_TO_COMPARE else _hash_join
    index = materialise(find(genes.id, other.id, other.mask))
    return genes.mask & (index >= 0), jnp.maximum(index, 0)


def _compare_all(wanted: Array, ids: Array, mask: Array) -> Array:
    # Written as a reduction over pairs, XLA would build the whole table of pairs in memory.
    width = min(len(ids), _COMPARISONS_A_TURN)
    indices = jnp.where(mask, jnp.arange(len(ids), dtype=jnp.int32), -1)

    def turn(number: Array | int, found: Array) -> Array:
        some_ids = jax.lax.dynamic_slice_in_dim(ids, number * width, width)
        some_indices = jax.lax.dynamic_slice_in_dim(indices, number * width, width)
        for one_id, index in zip(some_ids, some_indices, strict=True):
            found = jnp.maximum(found, jnp.where(wanted == one_id, index, -1))
        return found

    return jax.lax.fori_loop(0, -(-len(ids) // width), turn, jnp.full(wanted.shape, -1, jnp.int32))


def _hash_join(wanted: Array, ids: Array, mask: Array) -> Array:
    """Linear time. Ids that lose their cell to another try again under a new hash."""
    cells = 1 << (2 * len(ids)).bit_length()
    indices = jnp.arange(len(ids), dtype=jnp.int32)

    def attempt(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        salt, waiting, found = carry

        def cell(gene_ids: Array) -> Array:
            return (split_id(gene_ids ^ salt) & (cells - 1)).astype(jnp.int32)

        table = jnp.full(cells, -1, jnp.int32).at[cell(ids)].max(jnp.where(waiting, indices, -1))
        holder = table[cell(wanted)]
        found = jnp.maximum(found, jnp.where(ids[holder] == wanted, holder, -1))
        return split_id(salt), waiting & (table[cell(ids)] != indices), found

    start = (jnp.uint32(0), mask, jnp.full(wanted.shape, -1, jnp.int32))
    return jax.lax.while_loop(lambda carry: across_lanes(carry[1].any()), attempt, start)[2]
