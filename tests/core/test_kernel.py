"""The kernel against XLA's own loop. Without a GPU for it, plain JAX stands in for Mosaic alone."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.kernel import mosaic
from evojax_elm.core.kernel.loop import repeat_while
from evojax_elm.core.kernel.scalars import OPERATIONS, evaluated
from evojax_elm.encodings.graph import CTRNN, Layered
from tests.support.modules import Plain

EDGES = [0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 3.0, -40.0, 100.0, np.inf, -np.inf, np.nan]
VALUES = {"f": np.float32(EDGES), "i": np.int32([0, 1, -1, 7, -9]), "b": np.array([True, False])}


def stand_in(program, turns, rows, table):
    inputs = {x: mosaic._typed(words, x.dtype) for x, words in zip(rows, table, strict=True)}
    carried = [x for array in program.carry for x in array.flat]
    filled = functools.partial(jnp.full, table.shape[1])

    def turn(_, carry):
        now = inputs | dict(zip(carried, carry[:-1], strict=True))
        values = evaluated(program.scalars, now, filled)
        return [values[x] for x in program.outputs]

    start = [*(inputs[x] for x in carried), filled(True)]
    block = functools.partial(jax.lax.fori_loop, 0, turns, turn)
    last = jax.lax.while_loop(lambda carry: carry[-1].any(), block, start)
    return jnp.stack(list(map(mosaic._words, last[:-1])))


def both_ways(function, *arguments, in_kernel=True):
    """With a kernel allowed, and without."""
    on_gpu = mosaic.runs_here()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mosaic, "runs_here", lambda: False)
        expected = jax.jit(lambda *x: function(*x))(*arguments)
        patch.setattr(mosaic, "runs_here", lambda: True)
        lowered = jax.jit(lambda *x: function(*x)).trace(*arguments)
        assert ("mosaic_gpu" in lowered.lower(lowering_platforms=("cuda",)).as_text()) == in_kernel
        if not on_gpu:
            patch.setattr(mosaic, "_launched", stand_in)
            patch.setattr(jax.lax, "platform_dependent", lambda *x, cuda, default: cuda(*x))
        return jax.jit(lambda *x: function(*x))(*arguments), expected


def assert_close(found, expected, tolerance):
    for ours, theirs in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


def in_a_loop(function):
    def looped(*arguments):
        start = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arguments))
        return repeat_while(
            lambda pair: pair[0],
            lambda _: (jnp.asarray(False), function(*arguments)),
            (jnp.asarray(True), start),
        )[1]

    return looped


@pytest.mark.parametrize("kind", OPERATIONS)
def test_every_operation_treats_every_kind_of_number_as_xla_does(kind):
    def everything(a, b):
        special = {
            "select_n": lambda: jnp.where(a == b, a, b),
            "round": lambda: (jnp.round(a), jax.lax.round(a)),
            "convert_element_type": lambda: (a.astype(float), a.astype(bool)),
        }
        binary = ("add", "sub", "mul", "div", "max", "min", "lt", "le", "gt", "ge", "eq", "ne")
        results = {name: special[name]() for name in OPERATIONS[kind] if name in special}
        for name in set(OPERATIONS[kind]) - set(special):
            function = getattr(jax.lax, name, None) or getattr(jax.lax, f"bitwise_{name}")
            results[name] = function(a, b) if name in (*binary, "and", "or", "xor") else function(a)
        return results, jnp.where(a == b, -3, 2) < 0, (a != b).astype(float)

    pairs = [x.ravel() for x in np.meshgrid(VALUES[kind], VALUES[kind])]
    assert_close(*both_ways(jax.vmap(in_a_loop(everything)), *pairs), 2e-6)


def test_arrays_are_taken_apart_in_the_right_order(key):
    def shuffled(x, index):
        first, second = jnp.split(x, [1], axis=1)
        return (
            x.T.reshape(2, 6)[::-1, 1::2],
            jnp.concatenate([second, first], 1) ** 3 * jnp.arange(4),
            jnp.stack(list(x), 1).sum(0),
            x.max(1) + x.min() + x[0].prod() + (x > 0).any() + (x > -1).all(),
            jnp.tensordot(x, x[:, :2], (0, 0), precision="highest"),
            x[index],
            jnp.array([5.0, 6.0, 7.0])[index],
            jax.lax.switch(index, [jnp.sin, jnp.cos, jnp.abs], x[0]),
            jax.lax.fori_loop(1, 3, lambda row, total: total * 2 + x[row], x[0]),
        )

    x, indices = jax.random.normal(key, (7, 3, 4)), jnp.arange(-2, 5)
    assert_close(*both_ways(jax.vmap(in_a_loop(shuffled)), x, indices), 1e-5)


def halvings(x, factor):
    def turn(pair):
        return jnp.where(pair[0] > 1, pair[0] * factor, pair[0]), pair[1] + (pair[0] > 1)

    return repeat_while(lambda pair: pair[0] > 1, turn, (x, jnp.int32(0)))


def test_each_lane_of_nested_maps_runs_to_its_own_end():
    powers = np.arange(300) % 97
    nested = jax.vmap(jax.vmap(halvings, (0, None)), (None, 0))
    found, _ = both_ways(nested, np.float32(2.0**powers), np.float32([0.5, 0.25]))
    np.testing.assert_array_equal(found[1], [powers, -(-powers // 2)])
    assert both_ways(halvings, 32.0, 0.5)[0][1] == 5


def test_derivatives_come_from_the_plain_loop():
    slope = jax.jacfwd(lambda x: halvings(x, 0.5)[0])
    found, _ = both_ways(jax.vmap(slope), jnp.array([3.0, 20.0]), in_kernel=False)
    np.testing.assert_array_equal(found, [1 / 4, 1 / 32])


@pytest.mark.parametrize(
    "function",
    [jnp.sort, lambda x: x % 2, lambda x: x.astype(int), lambda x: jnp.tile(x, 2000).sum()],
    ids=["sort", "remainder", "to integers", "large"],
)
def test_what_a_kernel_lacks_is_left_to_xla(function):
    x = jnp.array([[2.5, -1.0, 0.5]])
    found, _ = both_ways(jax.vmap(in_a_loop(function)), x, in_kernel=False)
    np.testing.assert_allclose(found, jax.vmap(function)(x))


def short(kind, **settings):
    """So short that rounding has not grown yet, and described by its last observation."""
    bounds = -np.ones(1), np.ones(1)
    return kind(
        max_steps=12, descriptor=lambda x: x.last.sum(), descriptor_bounds=bounds, **settings
    )


HIDDEN = Layered(hidden=(3, 2))
PAIRINGS = {
    "graph": (ex.Graph(start=HIDDEN, activations=("tanh", "relu", "gauss")), ex.tasks.CartPole),
    "recurrent": (ex.Graph(start=HIDDEN, recurrent=True), ex.tasks.Acrobot),
    "ctrnn": (ex.Graph(start=HIDDEN, ctrnn=CTRNN()), ex.tasks.CartPoleSwingUp),
    "aggregations": (ex.Graph(start=HIDDEN, aggregations=("max", "mean")), ex.tasks.DoublePole),
    "layers": (ex.MLP(hidden=4), functools.partial(ex.tasks.Pendulum, normalize=True)),
    "Flax": (ex.Flax(module=Plain([8, 2])), ex.tasks.Maze),
}


def population(encoding, task):
    def one(key):
        return task.evaluate(key, encoding.develop(encoding.sample(key, task.spec), task.spec))

    return jax.vmap(one), jax.random.split(jax.random.key(0), 200)


@pytest.mark.slow_except("graph", "layers")
@pytest.mark.parametrize(("encoding", "kind"), PAIRINGS.values(), ids=PAIRINGS)
def test_episodes_go_as_in_xla(encoding, kind, as_on_an_accelerator):
    assert_close(*both_ways(*population(encoding, short(kind))), 1e-3)


@pytest.mark.slow
def test_whole_episodes_last_as_long_as_in_xla():
    found, expected = both_ways(*population(ex.MLP(), ex.tasks.CartPole()))
    assert np.ptp(expected.steps) > 50
    assert np.mean(found.steps == expected.steps) > 0.97
