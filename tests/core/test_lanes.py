import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.lanes import across_lanes, store_lanes_last
from evojax_elm.core.trees import materialise


def test_across_lanes_spans_every_level_of_vmap():
    values = jnp.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(jax.vmap(jax.vmap(across_lanes))(values), np.full((2, 3), 5))
    assert across_lanes(jnp.int32(4)) == 4


def test_store_lanes_last_is_the_identity():
    values = jnp.arange(24.0).reshape(2, 3, 4)
    np.testing.assert_array_equal(jax.jit(jax.vmap(jax.vmap(store_lanes_last)))(values), values)
    squares = jax.grad(lambda x: (jax.vmap(store_lanes_last)(x) ** 2).sum())
    np.testing.assert_array_equal(squares(values), 2 * values)


def test_the_compiler_does_not_fuse_across_materialise():
    def kernels(between):
        program = jax.jit(lambda x: between(3 * x + 1) * 5 + x).lower(jnp.ones(64)).compile()
        return program.as_text().count(" fusion(")

    assert kernels(materialise) == kernels(lambda x: x) + 1
