import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.settings import Positive, Size


class Options(ex.Settings):
    sigma: Positive = 0.1
    size: Size = ex.static(3)
    names: tuple[str, ...] = ex.static(("a",))


def test_numbers_are_leaves_and_sizes_are_static():
    assert jax.tree.leaves(Options(sigma=2)) == [2.0]
    assert jax.tree.structure(Options(sigma=2)) == jax.tree.structure(Options())
    assert jax.tree.structure(Options(size=4)) != jax.tree.structure(Options())


def test_frozen_and_keyword_only():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Options().sigma = 1
    with pytest.raises(TypeError):
        Options(0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": -1}, "Options.sigma is -1; it must be greater than 0"),
        ({"sigma": float("nan")}, "finite"),
        ({"sigma": "0.1"}, "a valid number"),
        ({"sigma": jnp.array([1.0, -2.0])}, "greater than 0"),
        ({"size": 2.5}, "a valid integer"),
        ({"size": True}, "a valid integer"),
        ({"names": "ab"}, "a list"),
    ],
)
def test_bad_values_fail_on_the_users_line(options, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        Options(**options)


def test_lists_and_numpy_scalars_are_accepted():
    options = Options(sigma=np.float32(0.5), size=np.int64(4), names=["b", "c"])
    assert (options.sigma, options.size, options.names) == (0.5, 4, ("b", "c"))


def test_checks_do_not_run_on_tracers_or_placeholders():
    sigmas = jnp.array([1.0, 2.0])
    np.testing.assert_array_equal(jax.vmap(lambda s: Options(sigma=s).sigma)(sigmas), sigmas)
    axes = jax.tree.map(lambda _: 0, Options())
    np.testing.assert_array_equal(
        jax.vmap(lambda o: o.sigma, (axes,))(Options(sigma=sigmas)), sigmas
    )


def test_a_part_of_the_wrong_kind_is_refused():
    with pytest.raises(ex.ConfigurationError, match="instance of Graph"):
        ex.NEAT(encoding=ex.MLP())
    with pytest.raises(ex.ConfigurationError, match="callable"):
        ex.NEAT(distance=3)


@pytest.mark.parametrize("bounds", [(1, 0), (0,), 5, ([0, 0, 0], 1), (0, float("nan"))])
def test_bad_bounds(bounds):
    with pytest.raises(ex.ConfigurationError, match=r"must be \(low, high\)"):
        ex.VectorSpec(shape=(2,), bounds=bounds)
