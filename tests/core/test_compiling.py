import jax
import jax.numpy as jnp
import numpy as np

import evojax_elm as ex
from evojax_elm.core.compiling import jit_without_copies, tuned_jit


def test_what_is_returned_unchanged_is_not_copied():
    step = jit_without_copies(lambda state, by: state | {"b": state["b"] + by, "c": state["b"]})
    state = {"a": jnp.ones(3), "b": jnp.zeros(2)}
    new = step(state, by=2.0)
    assert new["a"] is state["a"] and new["c"] is state["b"]
    np.testing.assert_array_equal(new["b"], [2, 2])
    np.testing.assert_array_equal(
        jax.vmap(step, (None, 0))(state, jnp.arange(2))["b"][:, 0], [0, 1]
    )


def test_ask_leaves_an_archive_where_it_is(key):
    algorithm = ex.MAPElites(population_size=4)
    state = algorithm.init(key, ex.tasks.ProjectedSphere(dims=4).spec)
    assert algorithm.ask(key, state)[1].archive.genomes is state.archive.genomes


def test_options_are_dropped_under_a_jit_even_where_no_argument_is_traced():
    double, x = tuned_jit(lambda x: 2 * x), jnp.ones(())
    assert double(x) == jax.jit(lambda: double(x))() == jax.grad(double)(x) == 2
