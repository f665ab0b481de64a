import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.encodings.network.thin_matrix import ThinMatrix
from tests.support.modules import Awkward, Plain, Recurrent
from tests.support.toys import assert_trees_close, assert_trees_equal

SPEC = ex.NetworkSpec(inputs=4, outputs=2, squash="tanh")
X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)


def population(encoding, key, count=5):
    genomes = jax.vmap(lambda key: encoding.sample(key, SPEC))(jax.random.split(key, count))
    return jax.tree.map(lambda leaf: leaf + 0.1, genomes)


@pytest.mark.parametrize("hidden", [(), 3, (16, 16), (100, 7)])
def test_an_mlp_equals_numpy_in_every_form(hidden, key):
    encoding = ex.MLP(hidden=hidden, activation="relu")
    genomes = population(encoding, key)
    expected = X
    for layer in genomes:
        totals = expected @ np.asarray(layer["kernel"]) + np.asarray(layer["bias"])[:, None]
        expected = np.maximum(totals, 0)

    def forms(genome):
        network = encoding.develop(genome, SPEC)
        return network(X), network(X[0]), network.for_rollout().step(None, X[0])[1]

    whole, single, stepped = jax.jit(jax.vmap(forms))(genomes)
    assert_trees_close((whole, single, stepped), (np.tanh(totals), whole[:, 0], whole[:, 0]))


@pytest.mark.parametrize("module", [Plain([8, 2]), Awkward()], ids=["plain", "awkward"])
@pytest.mark.slow_except("awkward")
def test_a_flax_network_equals_its_module_and_starts_from_given_variables(module, key):
    variables = jax.tree.map(lambda leaf: leaf + 0.5, module.init(key, X))
    encoding = ex.Flax(module=module, variables=variables)
    assert_trees_equal(ex.OpenES(encoding=encoding).init(key, SPEC).mean, variables["params"])
    genomes = population(encoding, key)
    expected = jax.vmap(lambda params: module.apply(variables | {"params": params}, X))(genomes)
    assert_trees_close(
        jax.vmap(lambda one: encoding.develop(one, SPEC)(X))(genomes), expected, 1e-4
    )
    stepped = jax.vmap(lambda one: encoding.develop(one, SPEC).for_rollout().step(None, X[0])[1])
    assert_trees_close(stepped(genomes), expected[:, 0], 1e-4)


@pytest.mark.parametrize("shape", [(3, 40), (40, 3), (2, 2)])
@pytest.mark.parametrize("batch", [(), (1,), (4, 5)])
def test_a_thin_matrix_multiplies_from_either_side(shape, batch):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=shape).astype(np.float32)
    for transposed, plain in ((False, matrix), (True, matrix.T)):
        x = rng.normal(size=(*batch, len(plain))).astype(np.float32)
        np.testing.assert_allclose(
            ThinMatrix.if_thin(matrix).times(x, transposed), x @ plain, atol=1e-5
        )


class Recall(ex.tasks.Control):
    """The first observation says which action will pay three steps later."""

    max_steps: int = ex.static(4)
    episodes: int = ex.static(8)
    actions = ex.tasks.Discrete(count=2)

    def reset(self, key):
        cue = jax.random.randint(key, (), 0, 2)
        return (cue, 0), 2.0 * cue - 1

    def step(self, key, state, action):
        cue, time = state
        return (cue, time + 1), 0.0, (time == 3) & (action == cue), False


def leaky(params, carry, x):
    carry = jnp.tanh(params["keep"] * carry + params["take"] * x)
    return carry, jnp.concatenate([carry, -carry])


@pytest.mark.parametrize(
    "encoding",
    [
        ex.Flax(module=Recurrent(nn.GRUCell(4), 2)),
        ex.Flax(module=nn.OptimizedLSTMCell(2)),
        ex.Apply(apply=leaky, params={"keep": 0.5, "take": -0.5}, carry=np.zeros(1)),
    ],
    ids=["GRU", "bare LSTM", "apply"],
)
@pytest.mark.slow
def test_recurrent_networks_learn_to_remember(encoding, key):
    assert ex.run(ex.SNES(encoding=encoding), Recall(), key, generations=30).best.fitness == 1


def test_a_module_sees_images_in_their_own_shape(key):
    class Convolutional(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Conv(1, (3, 3), padding="VALID")(x).reshape(len(x), -1)

    images = np.random.default_rng(0).normal(size=(40, 3, 3, 1))
    task = ex.tasks.Supervised(inputs=images, targets=images[:, 0, 2] - images[:, 1, 1])
    result = ex.run(ex.CMAES(encoding=ex.Flax(module=Convolutional())), task, key, generations=150)
    assert_trees_close(result.best.phenotype(images), task.targets, 0.01)


@pytest.mark.slow
def test_a_strategy_polishes_the_graph_that_neat_found(key):
    task = ex.tasks.XOR()
    found = ex.run(ex.NEAT(), task, key, generations=100, target=task.target).best
    encoding = ex.graph.Weights(graph=found.genome)
    start = ex.CMAES(encoding=encoding).init(key, task.spec).mean
    assert len(start["weights"]) == found.genome.num_connections
    assert_trees_equal(encoding.to_graph(start), found.genome)

    polished = ex.run(ex.CMAES(encoding=encoding), task, key, generations=100).best
    assert found.fitness < 1.999 < polished.fitness
    graph = ex.graph.from_dict(ex.graph.to_dict(encoding.to_graph(polished.genome)))
    assert task.evaluate(key, ex.graph.develop(graph)).fitness == pytest.approx(polished.fitness)
    with pytest.raises(ex.ConfigurationError, match="graph has 2 inputs and 1 outputs"):
        ex.run(ex.CMAES(encoding=encoding), ex.tasks.CartPole(), key, generations=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ex.MLP(hidden=(4, 0)), "MLP.hidden"),
        (lambda: ex.MLP(activation="rleu"), "did you mean 'relu'"),
        (lambda: ex.Flax(module=Plain), "pass an instance"),
        (lambda: ex.Flax(module=Plain([2]), variables={"Dense_0": {}}), 'no "params"'),
        (lambda: ex.Flax(module=Plain([3])), "gives 3 outputs, but CartPole takes 2"),
        (lambda: ex.Apply(apply=jnp.matmul, params=np.ones((2, 5))), r"fails on .* shape \(4,\)"),
        (
            lambda: ex.Apply(apply=jnp.matmul, params={"f": jnp.tanh}),
            "not an array of real numbers",
        ),
    ],
)
def test_a_wrong_network_is_refused_with_the_reason(make, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.run(ex.OpenES(encoding=make()), ex.tasks.CartPole(), key, generations=1)
