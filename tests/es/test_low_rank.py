import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.stats import rankdata

import evojax_elm as ex
from tests.support.modules import Awkward, Plain, Recurrent
from tests.support.toys import assert_trees_close

SPEC, SIZE, SIGMA = ex.NetworkSpec(inputs=4, outputs=2), 22, 0.3
INPUTS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
ENCODINGS = {
    "MLP": ex.MLP(hidden=(8, 40)),
    "Dense": ex.Flax(module=Plain([8, 2])),
    "GRU": ex.Flax(module=Recurrent(nn.GRUCell(5), 2)),
    "LSTM": ex.Flax(module=Recurrent(nn.OptimizedLSTMCell(5), 2)),
    "awkward": ex.Flax(module=Awkward()),
    "apply": ex.Apply(apply=jax.jit(lambda w, x: w @ x), params=np.ones((2, 4))),
}


def asked(encoding, rank=1, **settings):
    settings |= {"optimizer": optax.sgd, "learning_rate": 1.0, "sigma": SIGMA}
    es = ex.LowRankES(population_size=SIZE, encoding=encoding, rank=rank, **settings)
    candidates, state = es.ask(jax.random.key(1), es.init(jax.random.key(0), SPEC))
    return es, state, candidates, jax.jit(jax.vmap(lambda one: es.genome(state, one)))(candidates)


def outputs(network):
    network = network.for_rollout()
    return jax.lax.scan(network.step, network.initial_carry(), INPUTS)[1]


@pytest.mark.parametrize(
    ("encoding", "rank"),
    [(encoding, 1) for encoding in ENCODINGS.values()] + [(ENCODINGS["awkward"], 3)],
    ids=[*ENCODINGS, "rank 3"],
)
@pytest.mark.slow_except("MLP", "Dense", "GRU")
def test_forward_pass_and_update_equal_those_with_dense_perturbations(encoding, rank):
    es, state, candidates, genomes = asked(encoding, rank)
    factored = jax.jit(jax.vmap(lambda one: outputs(es.develop(state, one))))(candidates)

    def dense(genome):
        model = encoding.model(SPEC)
        carry, rows = model.initial_carry(), []
        for x in INPUTS:
            carry, y = model(genome, carry, x)
            rows.append(y.ravel())
        return jnp.stack(rows)

    assert_trees_close(factored, jax.jit(jax.vmap(dense))(genomes), 1e-4)

    fitness = np.asarray(factored[:, -1, 0])
    ranks = (rankdata(fitness[2:]) - 1) / (SIZE - 3) - 0.5
    told, _ = es.tell(jax.random.key(2), state, candidates, fitness)

    def updated(mean, members):
        noise = (np.asarray(members[2:], float) - mean) / SIGMA
        assert np.abs(noise).max(0).min() > 0, "no parameter goes without noise"
        return mean + np.tensordot(ranks, noise, 1) / ((SIZE - 2) * SIGMA)

    assert_trees_close(told.mean, jax.tree.map(updated, state.mean, genomes), 1e-4)


@pytest.mark.parametrize("rank", [1, 3])
def test_perturbations_have_the_rank_and_unit_variance(rank):
    _, state, _, genomes = asked(ex.MLP(hidden=(100, 100)), rank)
    noise = (genomes[1]["kernel"][2:] - state.mean[1]["kernel"]) / SIGMA
    np.testing.assert_array_equal(np.linalg.matrix_rank(noise, tol=1e-3), rank)
    assert noise.var() == pytest.approx(1, abs=0.2)


def test_only_matrices_that_are_only_multiplied_are_factored():
    _, state, _, _ = asked(ENCODINGS["awkward"])
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(state.mean)]
    factored = {path for path, flag in zip(paths, state.search.factored, strict=True) if flag}
    assert factored == {"['Dense_0']['kernel']", "['tied']"}


def test_no_program_holds_a_members_weights():
    es, state, candidates, _ = asked(ex.Flax(module=Plain([37, 41, 2])), weight_decay=0.1)

    def generation(state):
        fitness = jax.vmap(lambda one: outputs(es.develop(state, one)).sum())(candidates)
        return es.tell(jax.random.key(0), state, candidates, fitness)

    program = jax.jit(generation).lower(state).as_text()
    assert "<37x41xf32>" in program and "x37x41x" not in program and "x1517x" not in program


def test_mean_square_needs_no_weights():
    es, state, candidates, genomes = asked(ENCODINGS["awkward"], rank=2)
    flat = np.concatenate([leaf.reshape(SIZE, -1) for leaf in jax.tree.leaves(genomes)], 1)
    assert_trees_close(jax.vmap(lambda i: es.mean_square(state, i))(candidates), (flat**2).mean(1))


@pytest.mark.slow
def test_solves_cartpole(key):
    task = ex.tasks.CartPole()
    es = ex.LowRankES(encoding=ex.Flax(module=Plain([64, 2])))
    assert ex.run(es, task, key, generations=200, target=task.target).stop == "target"
