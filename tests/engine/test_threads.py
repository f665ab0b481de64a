import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.random import fast_key, without_key_type
from evojax_elm.engine import threads
from evojax_elm.engine.checks import checked_arguments
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber


class Seeds(Climber):
    """Its candidates are keys."""

    def ask(self, key, state):
        return jax.random.split(key, self.population_size), state

    def genome(self, state, candidate):
        return state["mean"] + jax.random.normal(candidate, state["mean"].shape)

    def tell(self, key, state, candidates, evaluation):
        return {"mean": self.genome(state, candidates[evaluation.fitness.argmax()])}, {}


_ROWS = np.random.default_rng(0).normal(size=(40, 3))
PAIRS = {
    "exact": (Climber(population_size=23), SPHERE),
    "seeds": (Seeds(population_size=23), SPHERE),
    "noisy": (Climber(population_size=23), NOISY_SPHERE),
    "proxy": (
        ex.OpenES(population_size=9, encoding=ex.MLP(hidden=3)),
        ex.tasks.Supervised(inputs=_ROWS, targets=_ROWS.sum(1), minibatch=8),
    ),
    "statistics": (
        ex.OpenES(population_size=10, encoding=ex.MLP(hidden=())),
        ex.tasks.Pendulum(max_steps=10, normalize=True),
    ),
    "archive": (ex.MAPElites(population_size=16), ex.tasks.ProjectedSphere(dims=4)),
}


@pytest.fixture
def run_in(monkeypatch, key):
    def run(parts, *pair, **options):
        monkeypatch.setattr(threads, "parts_for", lambda *_: parts)
        return ex.run(*pair, key, **options)

    return run


def assert_alike(first, second):
    assert (first.generations, first.stop) == (second.generations, second.stop)
    leaves = (jax.tree.leaves((x.state, x.history, x.best.fitness)) for x in (first, second))
    for mine, theirs in zip(*leaves, strict=True):
        np.testing.assert_allclose(*map(without_key_type, (mine, theirs)), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.slow_except("exact", "noisy")
def test_parts_that_do_not_divide_evenly_give_the_result_of_one(name, run_in):
    assert_alike(*(run_in(parts, *PAIRS[name], generations=12) for parts in (1, 4)))


def test_the_run_ends_at_the_generation_that_reaches_the_target(run_in):
    whole, cut = (run_in(parts, *PAIRS["exact"], generations=99, target=-0.2) for parts in (1, 3))
    assert cut.stop == "target" and cut.generations > 1
    assert_alike(whole, cut)


def test_a_given_state_survives_and_nothing_compiles_again(run_in, compilations):
    first = run_in(3, *PAIRS["noisy"], generations=3)
    once = run_in(3, *PAIRS["noisy"], generations=9, state=first)
    with compilations() as compiled:
        again = run_in(3, *PAIRS["noisy"], generations=9, state=first)
    assert not compiled
    assert_alike(once, again)


def test_the_parts_follow_the_capacity_so_that_a_resume_has_the_same(monkeypatch, key):
    capacities = []

    def parts_for(algorithm, task, key, state):
        capacities.append(state.population.hidden_capacity)
        return 2

    monkeypatch.setattr(threads, "parts_for", parts_for)
    neat = ex.NEAT(population_size=8, encoding=ex.Graph(capacity=ex.graph.Capacity(hidden=0)))
    result = ex.run(neat, ex.tasks.XOR(), key, generations=1)
    assert capacities == [0, result.state.population.hidden_capacity]


def test_a_context_of_the_caller_reaches_every_part(run_in):
    with jax.enable_x64(True):
        whole, cut = (run_in(parts, *PAIRS["noisy"], generations=3) for parts in (1, 3))
        assert cut.best.fitness.dtype == np.float64
        np.testing.assert_allclose(
            cut.history["mean_fitness"], whole.history["mean_fitness"], 1e-12
        )


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="threads are for a CPU")
def test_only_long_evaluations_are_cut_up(monkeypatch, key):
    def parts(*pair):
        pair = checked_arguments(*pair, key)[:2]
        return threads.parts_for(*pair, fast_key(key), jax.eval_shape(ex.init, *pair, key))

    monkeypatch.setattr(threads, "_cores", lambda: 4)
    assert parts(Climber(), SPHERE) == 1
    assert parts(ex.OpenES(population_size=2048), ex.tasks.CartPole()) == 4
