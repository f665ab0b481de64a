import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.neat import Selection, Species

ROWS = 8
SHARING = pytest.mark.parametrize("sharing", ["rank", "fitness"])


def no_species():
    return Species(
        **{name: jnp.zeros(ROWS, jnp.int32) for name in Species.__annotations__}
        | {"best_fitness": jnp.zeros(ROWS)}
    )


@jax.jit
def rank(selection, labels, fitness, species=None):
    evaluation = ex.Evaluation(fitness=fitness)
    return selection.rank(jax.random.key(0), species or no_species(), labels, evaluation)


def offspring(selection, *fitness):
    labels = np.repeat(np.arange(len(fitness)), 10)
    return rank(selection, labels, np.repeat(fitness, 10))[1].offspring[: len(fitness)].tolist()


def test_a_slightly_worse_species_still_breeds():
    assert offspring(Selection(sharing="fitness"), 5.0, 4.9) == [11, 9]
    assert offspring(Selection(), 5.0, 4.9) == [15, 5]


def test_equal_species_get_equal_shares():
    for sharing in ("rank", "fitness"):
        for value in (-3.0, 0.0, 7.0):
            assert np.ptp(offspring(Selection(sharing=sharing), *[value] * 4)) <= 2


def test_rank_sharing_ignores_the_sign_and_scale_of_fitness():
    fitness = np.array([3.0, 1.0, 2.0, 0.5])
    usual = offspring(Selection(), *fitness)
    assert np.argsort(usual).tolist() == np.argsort(fitness).tolist()
    for changed in (fitness - 100, fitness - 1.5, fitness * 1e30):
        assert offspring(Selection(), *changed) == usual


def test_fitness_sharing_with_negative_fitness():
    assert offspring(Selection(sharing="fitness"), -4.9, -5.0) == [11, 9]
    shares = offspring(Selection(sharing="fitness"), -10.0, -1.0, -4.0)
    assert shares[1] > shares[2] > shares[0]


@SHARING
def test_the_plan_is_always_exact_and_keeps_the_best(sharing):
    rng, selection = (
        np.random.default_rng(0),
        Selection(sharing=sharing, max_stagnation=2, elites=2),
    )
    choose = jax.jit(selection.choose_parents, static_argnums=2)
    species = no_species()
    for trial in range(200):
        labels = rng.integers(0, rng.integers(1, ROWS + 1), 50)
        fitness = (rng.normal(size=50).round(trial % 3) * 10.0 ** rng.integers(-30, 38)).astype("f")
        fitness[1:][rng.random(49) < rng.random()] = np.nan
        ranking, species = jax.device_get(rank(selection, labels, fitness, species))
        assert species.offspring.sum() == 50 and species.offspring.min() >= 0
        assert not species.offspring[species.size == 0].any()
        assert sorted(ranking.order) == list(range(50))

        places, is_elite = jax.device_get(choose(jax.random.key(trial), species, 50))
        parents = ranking.order[places]
        assert np.isfinite(fitness[parents]).all()
        assert np.nanmax(fitness) in fitness[parents[is_elite, 0]]
        np.testing.assert_array_equal(
            labels[parents[:, 0]], np.repeat(range(ROWS), species.offspring)
        )


def test_stagnant_species_die_but_not_the_best_ones():
    selection, species = Selection(max_stagnation=3, protected=2, pressure=0.5), None
    labels, alive = np.repeat(np.arange(4), 10), []
    for generation in range(4):
        fitness = np.repeat([9.0, 8.0, 7.0, generation], 10)
        _, species = rank(selection, labels, fitness, species)
        alive.append(species.alive[:4].tolist())
    assert alive == [[True] * 4] * 3 + [[True, True, False, True]]


def test_a_reused_row_gets_a_new_id_and_a_fresh_record():
    _, first = rank(Selection(), np.array([0, 0, 1, 1]), np.array([1.0, 1.0, 5.0, 5.0]))
    _, gone = rank(Selection(), np.array([0, 0, 0, 0]), np.ones(4), first)
    _, again = rank(Selection(), np.array([0, 0, 1, 1]), np.array([1.0, 1.0, 2.0, 2.0]), gone)
    assert again.id[0] == first.id[0] and again.id[1] > first.id.max()
    assert (again.best_fitness[1], again.stagnation[1]) == (2, 0)
