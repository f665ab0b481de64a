import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.encodings.graph import Capacity, GraphMutation, GraphVariation
from evojax_elm.neat import Selection, Speciation, ThresholdSpeciation
from tests.support import graphs
from tests.support.toys import assert_trees_close, assert_trees_equal

XOR = ex.tasks.XOR()
PATTERNS, ODD = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([False, True, True, False])


def solves_xor(genome):
    return ((graphs.evaluate(ex.graph.to_dict(genome), PATTERNS)[:, 0] > 0.5) == ODD).all()


@pytest.mark.slow
def test_the_defaults_solve_xor_in_every_seed_within_the_papers_evaluations():
    results = [
        ex.run(ex.NEAT(), XOR, jax.random.key(seed), generations=300, target=XOR.target)
        for seed in range(100)
    ]
    assert all(result.stop == "target" and solves_xor(result.best.genome) for result in results)
    assert np.mean([result.evaluations for result in results]) <= 4755
    assert len({float(result.best.fitness) for result in results}) > 90
    np.testing.assert_array_equal(results[0].best.phenotype(PATTERNS)[:, 0] > 0.5, ODD)


@pytest.mark.slow
def test_the_papers_settings_solve_xor(key):
    result = ex.run(ex.neat.paper(), XOR, key, generations=1000, target=XOR.target)
    assert solves_xor(result.best.genome)


def test_the_history_has_neats_diagnostics(key):
    result = ex.run(ex.NEAT(), XOR, key, generations=15)
    history, population = result.history, result.state.population
    assert (history["hidden_nodes"][0], history["connections"][0]) == (0, 2)
    assert history["hidden_nodes"][-1] == pytest.approx(np.mean(population.nodes.mask.sum(1) - 1))
    assert history["species"][-1] == np.count_nonzero(result.state.species.size) > 1
    assert history["no_ops"].sum() > 0 == history["overflows"].sum()


@pytest.mark.parametrize(
    "options",
    [
        {"speciation": ThresholdSpeciation(threshold=1e-4, adaptation=0, target_species=32)},
        {"selection": Selection(max_stagnation=1, protected=1, elites=0, survival=0)},
    ],
    ids=["tiny threshold", "mass extinction"],
)
@pytest.mark.slow
def test_the_population_keeps_its_size_and_its_best(key, options):
    sizes = []

    def note(report):
        sizes.append((report.state.species.size.sum(), report.state.species.offspring.sum()))

    result = ex.run(ex.NEAT(**options), XOR, key, generations=15, callbacks=[note])
    np.testing.assert_array_equal(sizes, 150)
    assert (np.diff(result.history["best_fitness"]) >= 0).all()


def test_carrying_on_equals_never_pausing_and_ids_stay_valid(key):
    whole = ex.run(ex.NEAT(), XOR, key, generations=16)
    first = ex.run(ex.NEAT(), XOR, key, generations=9)
    rest = ex.run(ex.NEAT(), XOR, key, generations=7, state=first.state)
    assert_trees_equal((rest.state, rest.best), (whole.state, whole.best))
    for genome in graphs.unstack(rest.state.population):
        graphs.assert_valid(genome)


def test_changing_numbers_compiles_nothing(key, compilations):
    ex.run(ex.NEAT(), XOR, key, generations=2)
    variation = GraphVariation(mutation=GraphMutation(add_node=0.01))
    changed = ex.NEAT(encoding=ex.Graph(variation=variation), selection=Selection(max_stagnation=3))
    with compilations() as compiled:
        ex.run(changed, XOR, key, generations=5)
    assert compiled == []


@pytest.mark.slow
def test_run_grows_capacity_and_evolve_reports_what_did_not_fit(key):
    tight = ex.NEAT(encoding=ex.Graph(capacity=Capacity(hidden=1, connections=5)))
    grown = ex.run(tight, XOR, key, generations=8)
    assert grown.best.genome.hidden_capacity > 1 and grown.history["overflows"].sum() == 0
    assert_trees_close(grown.history, ex.run(ex.NEAT(), XOR, key, generations=8).history)
    assert ex.run(tight, XOR, key, generations=1, state=grown).state.generation == 9

    sweep = jax.vmap(lambda key: ex.evolve(tight, XOR, key, generations=8))(
        jax.random.split(key, 3)
    )
    assert (sweep.history["overflows"].sum(1) > 0).all()
    assert sweep.state.population.num_hidden.max() == 1
    assert len(set(sweep.best.fitness.tolist())) == 3
    scores = jax.vmap(XOR.evaluate, (None, 0))(key, sweep.best.phenotype).fitness
    np.testing.assert_allclose(scores, sweep.best.fitness, rtol=1e-5)


@pytest.mark.slow
def test_ask_and_tell_by_hand_with_numpy_fitness(key):
    neat = ex.NEAT()
    state = neat.init(key, ex.NetworkSpec(inputs=2, outputs=1, squash="sigmoid"))
    respond = jax.jit(jax.vmap(lambda genome: neat.develop(state, genome)(PATTERNS)))
    for generation in range(100):
        ask_key, tell_key = jax.random.split(jax.random.fold_in(key, generation))
        candidates, state = neat.ask(ask_key, state)
        errors = np.abs(np.asarray(respond(candidates), np.float64)[..., 0] - ODD)
        if errors.max(1).min() < 0.5:
            break
        state, _ = neat.tell(tell_key, state, candidates, -np.sum(errors**2, 1))
    assert solves_xor(graphs.unstack(candidates)[errors.max(1).argmin()])
    with pytest.raises(ex.ConfigurationError, match=r"shape \(150,\)"):
        neat.tell(key, state, candidates, np.zeros((150, 1)))


def test_an_all_invalid_generation_changes_nothing_and_the_search_goes_on(key):
    neat, nobody = ex.NEAT(), np.full(150, np.nan)
    state = ex.run(neat, XOR, key, generations=3).state.algorithm_state
    assert_trees_equal(neat.tell(key, state, neat.ask(key, state)[0], nobody)[0], state)

    first, state = neat.ask(key, neat.init(key, XOR.spec))
    second, _ = neat.ask(key, neat.tell(key, state, first, nobody)[0])
    assert (first.connections.weight != second.connections.weight).any(1).mean() > 0.9


def test_variation_distance_and_speciation_can_be_the_users_own(key):
    def count_up(key, parents, parent_fitness):
        child = jax.tree.map(lambda leaf: leaf[0], parents)
        return child.replace(nodes=child.nodes.replace(bias=child.nodes.bias + child.nodes.mask))

    class ByDistanceFromTheFirst(Speciation):
        def assign(self, key, state, genomes, lineage, distance):
            first = jax.tree.map(lambda leaf: leaf[0], genomes)
            return jax.vmap(distance, (0, None))(genomes, first), state

    neat = ex.NEAT(
        population_size=30,
        variation=count_up,
        distance=lambda one, other: 5 * (one.nodes.bias[0] != other.nodes.bias[0]),
        speciation=ByDistanceFromTheFirst(max_species=6),
    )
    task = ex.tasks.maximize(lambda network: network(jnp.zeros(1))[0], inputs=1, outputs=1)
    result = ex.evolve(neat, task, key, generations=20)
    assert np.flatnonzero(result.state.species.size).tolist() == [0, 5]
    assert result.best.fitness > 10 and result.history["hidden_nodes"].max() == 0


@pytest.mark.slow
def test_it_works_in_double_precision():
    program = """
import jax
jax.config.update("jax_enable_x64", True)
import evojax_elm as ex
neat = ex.NEAT(population_size=20, encoding=ex.Graph(recurrent=True, aggregations=("sum", "max")))
result = ex.run(neat, ex.tasks.CartPole(max_steps=30), jax.random.key(0), generations=10)
print(result.history["best_fitness"][-1], result.best.genome.connections.weight.dtype)
"""
    output = subprocess.check_output([sys.executable, "-W", "error", "-c", program], text=True)
    assert output.split() == ["30.0", "float64"]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_generation_lowers_for_accelerators_without_float64_or_callbacks(key, platform):
    neat, task = ex.NEAT(), ex.tasks.CartPole()
    state = jax.eval_shape(ex.init, neat, task, key)
    text = (
        jax.jit(ex.step)
        .trace(neat, task, key, state)
        .lower(lowering_platforms=(platform,))
        .as_text()
    )
    assert "f64" not in text and "callback" not in text
