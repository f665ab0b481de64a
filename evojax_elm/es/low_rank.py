"""An evolution strategy for large networks, whose members share one matrix product."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import NetworkSpec, Spec
from evojax_elm.core.struct import static
from evojax_elm.core.trees import cut, materialise
from evojax_elm.encodings.network import NetworkEncoding
from evojax_elm.encodings.network.matrices import Matrix
from evojax_elm.es.gradient import GradientSearch
from evojax_elm.es.noise import dot
from evojax_elm.es.open_es import OpenES
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, StrategyState


class Perturbed(Matrix):
    """`mean + left.T @ right`."""

    mean: Array  # [m, n]
    left: Array  # [rank, m]
    right: Array  # [rank, n]

    def plain(self) -> Array:
        return (self.mean + dot(self.left.T, self.right)).astype(self.mean.dtype)

    def times(self, x: Array, transposed: bool) -> Array:
        product = x @ (self.mean.T if transposed else self.mean)
        into, out_of = (self.right, self.left) if transposed else (self.left, self.right)
        for first, second in zip(into, out_of, strict=True):
            product += materialise(x @ first)[..., None] * second
        return product

    def sum_of_squares(self) -> Array:
        cross = (dot(self.left, self.mean) * self.right).sum()
        own = (dot(self.left, self.left.T) * dot(self.right, self.right.T)).sum()
        return jnp.sum(jnp.square(self.mean), dtype=float) + 2 * cross + own


class FactoredSearch(GradientSearch):
    factored: tuple[bool, ...] = static()  # For each leaf of the genome.


class LowRankES(OpenES):
    """`OpenES` with perturbations E = AᵀB / √rank, for normal A and B (arXiv 2511.16652).

    No member's weights are built: all share x @ mean, and each adds σ (xAᵀ) B / √rank. It takes
    `MLP`, `Flax` and `Apply`. A matrix is factored if the network only multiplies by it. Biases,
    convolution kernels, embeddings and any other leaves get dense noise; `state.search.factored`
    tells which is which.
    """

    accepts: ClassVar[type[Spec]] = NetworkSpec

    rank: Size = static(1)

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        network = self.encoding_for(space.spec).develop(space.genome(mean), space.spec)
        search = super().start(key, space, mean, sigma)
        return FactoredSearch(**vars(search), factored=tuple(network.multiplied()))

    def noise_shape(self, space: Space, search: Any) -> tuple[int, int]:
        return self.pairs, sum(rows * length for rows, length in self._shapes(space, search))

    def develop(self, state: StrategyState, candidate: Array) -> Any:
        genome = state.space.structure.unflatten(self._member(state, candidate))
        return self.phenotype(state, genome)

    def point(self, state: StrategyState, index: Array) -> Array:
        leaves = self._member(state, index)
        return state.space.point([x.plain() if isinstance(x, Perturbed) else x for x in leaves])

    def mean_square(self, state: StrategyState, index: Array) -> Array:
        squares = [
            x.sum_of_squares() if isinstance(x, Perturbed) else jnp.square(x).sum(dtype=float)
            for x in self._member(state, index)
        ]
        return jnp.stack(squares).sum() / state.space.dims

    def weighted_sum(self, state: StrategyState, weights: Array) -> Array:
        def term(rows: Array, weights: Array) -> list[Array]:
            sums = []
            for leaf, piece, factored in self._pieces(state, rows):
                if factored:
                    left, right = jnp.split(piece, leaf.shape[:1], -1)
                    left *= weights[:, None, None] / self.rank**0.5
                    sums.append(jnp.tensordot(left, right, ((0, 1), (0, 1)), precision="highest"))
                else:
                    sums.append(dot(weights, piece[:, 0]))
            return sums

        # Each batch adds to all the parameters, so it should hold at least as many numbers.
        least = state.space.dims // state.noise.length
        return state.space.point(state.noise.total(term, weights, least))

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        if not isinstance(self.encoding_for(spec), NetworkEncoding):
            raise ConfigurationError(
                f"LowRankES cannot factor {type(self.encoding).__name__}; "
                "use MLP, Flax or Apply as its encoding, or use OpenES"
            )

    def _member(self, state: StrategyState, index: Array) -> list[Any]:
        row, sign = self.row_and_sign(index)
        step, leaves = sign * state.sigma, []
        pieces = self._pieces(state, state.noise.row(row))
        for mean, (_, piece, factored) in zip(jax.tree.leaves(state.mean), pieces, strict=True):
            if factored:
                left, right = jnp.split(piece, mean.shape[:1], -1)
                leaves.append(Perturbed(mean=mean, left=step / self.rank**0.5 * left, right=right))
            else:
                leaves.append((mean + step * piece.reshape(mean.shape)).astype(mean.dtype))
        return leaves

    def _pieces(self, state: StrategyState, rows: Array) -> list[tuple[Any, Array, bool]]:
        """For each leaf: its shape, its part of the noise, and whether that holds two factors."""
        pieces = cut(rows, self._shapes(state.space, state.search))
        return list(zip(state.space.leaves, pieces, state.search.factored, strict=True))

    def _shapes(self, space: Space, search: FactoredSearch) -> list[tuple[int, ...]]:
        return [
            (self.rank, sum(leaf.shape)) if factored else (1, leaf.size)
            for leaf, factored in zip(space.leaves, search.factored, strict=True)
        ]
