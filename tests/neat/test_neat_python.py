import json
import logging

import jax
import neat
import numpy as np
import pytest
from neat.export import export_network_json

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.neat.classic.operators import ClassicSelection
from tests.support import graphs
from tests.support.neat_python import (
    ACTIVATIONS,
    AGGREGATIONS,
    TIME_CONSTANTS,
    ini,
    their_genomes,
    written,
)
from tests.support.toys import assert_trees_equal

pytestmark = pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
EVERYTHING = {
    "num_inputs": 3,
    "num_outputs": 2,
    "num_hidden": 2,
    "initial_connection": "partial_direct 0.6",
    "conn_add_prob": 0.9,
    "conn_delete_prob": 0.2,
    "node_add_prob": 0.4,
    "activation_default": "random",
    "activation_options": ACTIVATIONS,
    "aggregation_default": "random",
    "aggregation_options": AGGREGATIONS,
    "response_init_stdev": 0.2,
    "weight_mutate_power": 0.1,
    "bias_mutate_power": 0.1,
}
KINDS = {
    "feedforward": neat.nn.FeedForwardNetwork,
    "recurrent": neat.nn.RecurrentNetwork,
    "ctrnn": neat.ctrnn.CTRNN,
}


def imported(network, folder, **options):
    export_network_json(network, path := str(folder / "network.json"))
    return ex.graph.read(path, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow_except("recurrent")
def test_imported_networks_give_neat_pythons_outputs(kind, tmp_path):
    path = written(tmp_path, feed_forward=kind == "feedforward", **EVERYTHING | TIME_CONSTANTS)
    config, theirs = their_genomes(path, 120, mutations=6)
    networks = [KINDS[kind].create(genome, config) for genome in theirs]
    sequence = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    clock = {"dt": 0.125, "steps": 2} if kind == "ctrnn" else {}

    def play(network, scale):
        def one(x):
            return network.advance(x, 0.25, 0.125) if clock else network.activate(x)

        getattr(network, "reset", lambda: None)()
        try:
            return np.array([one((scale * x.astype(float)).tolist()) for x in sequence])
        except OverflowError:
            return np.full((4, 2), np.nan)

    genomes = [imported(network, tmp_path, **clock) for network in networks]
    expected = np.array([play(network, 1) for network in networks])
    with jax.enable_x64(True):
        exact = [imported(network, tmp_path, **clock) for network in networks]
        found = outputs(ex.NEAT(seeds=exact).seeds, sequence.astype(float))
    is_finite = np.abs(expected).max((1, 2)) < 1e20
    np.testing.assert_allclose(found[is_finite], expected[is_finite], rtol=1e-7, atol=1e-7)

    # Near a pole of `inv`, or deep in `sin` of `exp`, float32 cannot agree with float64.
    nudged = np.array([play(network, 1 + 1e-6) for network in networks])
    is_tame = (np.abs(nudged - expected) < 1e-5).all((1, 2)) & (np.abs(expected).max((1, 2)) < 100)
    found = outputs(ex.NEAT(seeds=genomes).seeds, sequence)
    np.testing.assert_allclose(found[is_tame], expected[is_tame], rtol=1e-5, atol=1e-5)
    used = [genome.signature for genome, tame in zip(genomes, is_tame, strict=True) if tame]
    assert is_tame.sum() > 80 and len({x for each in used for x in each.activations}) == 18
    assert len({name for each in used for name in each.aggregations}) == 7


@jax.jit
def _outputs(genomes, sequence):
    return jax.vmap(lambda genome: graphs.play(ex.graph.develop(genome), sequence))(genomes)


def outputs(genomes, sequence):
    return np.asarray(_outputs(genomes, sequence))


def test_an_output_may_feed_another(tmp_path):
    same = neat.activations.identity_activation, neat.aggregations.sum_aggregation
    steps = [(1, *same, 0.5, 1.0, [(-1, 2.0)]), (0, *same, 0.0, 1.0, [(1, 3.0)])]
    genome = imported(neat.nn.FeedForwardNetwork([-1], [0, 1], steps), tmp_path)
    assert ex.graph.develop(genome)([1.0]).tolist() == [7.5, 2.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(network_type="iznn"), "network_type is 'iznn'"),
        (lambda data: data.update(network_type="ctrnn"), "dt="),
        (lambda data: data.update(format_version="2.0"), "format_version"),
        (lambda data: data["nodes"][0]["activation"].update(custom=True), "custom"),
        (lambda data: data["connections"][0].update({"from": 0}), "cycle"),
    ],
)
def test_a_network_that_cannot_be_honoured_is_refused_by_name(change, message, tmp_path):
    config, (genome,) = their_genomes(written(tmp_path), 1)
    change(data := json.loads(export_network_json(KINDS["feedforward"].create(genome, config))))
    (tmp_path / "x.json").write_text(json.dumps(data))
    with pytest.raises(ex.ConfigurationError, match=f"x.json: .*{message}"):
        ex.graph.read(tmp_path / "x.json")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("True", "yes").replace("False", "0").encode(),
        lambda text: text.replace("True", "ON").replace("False", "off").encode(),
        lambda text: text.replace("A comment", "Größe, 100%").encode("cp1252"),
        lambda text: text.replace(" = ", ": ").replace("\nweight", "\n  WEIGHT").encode(),
        lambda text: text.replace("= sigmoid\n", "= Sigmoid  # As usual\n").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, tmp_path):
    (tmp_path / "saved").write_bytes(saved(ini()))
    assert_trees_equal(*map(ex.NEAT.from_neat_python, (tmp_path / "saved", written(tmp_path))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ini(activation_options="sigmoid my_sinc"), "'my_sinc' is a custom"),
        (ini(activation_default="tanh"), "not in activation_options"),
        (ini(fitness_criterion="min"), "fitness_criterion = min"),
        (ini(compatibility_excess_coefficient=2), "compatibility_excess_coefficient"),
        (ini(initial_connection="partial"), "initial_connection = partial"),
        (ini(feed_forward="maybe"), "feed_forward = maybe"),
        (ini(weight_min_value=99), "weight_min_value"),
        (ini().replace("DefaultGenome", "IZGenome"), r"\[IZGenome\] is not supported"),
        (ini().replace("bias_init_mean", "bias_mean"), "bias_init_mean is missing"),
        (ini().replace("max_stagnation", "max_stagnaton"), "did you mean 'max_stagnation'"),
        (ini() + "elitism = 3", "already exists"),
        ("pop_size = 3", "no section headers"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(text, message, tmp_path):
    (tmp_path / "config").write_text(text)
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.NEAT.from_neat_python(tmp_path / "config")


def test_a_setting_that_has_no_effect_is_named(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    ex.NEAT.from_neat_python(written(tmp_path))
    assert not caplog.text
    changes = {"no_fitness_termination": False, "species_elitism": 0, "my_key": 1} | TIME_CONSTANTS
    made = ex.NEAT.from_neat_python(written(tmp_path, **changes))
    names = "fitness_threshold", "reset_on_extinction", "my_key", "time_constant"
    assert all(name in caplog.text for name in names)
    with pytest.raises(ex.ConfigurationError, match="2 inputs and 1 outputs, but CartPole"):
        made.check_spec(ex.tasks.CartPole().spec, "CartPole")


def _census(weights, biases, enabled, nodes):
    numbers = [(np.mean(each), np.std(each), np.max(each)) for each in (weights, biases)]
    return np.array([*np.ravel(numbers), np.mean(enabled), len(weights) / 2000, nodes / 2000])


@pytest.mark.parametrize(
    "changes",
    [
        {"initial_connection": "partial_direct 0.5", "enabled_rate_to_false_add": 0.4},
        {
            "initial_connection": "fs_neat_hidden",
            "single_structural_mutation": True,
            "conn_add_prob": 0,
            "node_add_prob": 0.9,
            "enabled_default": "random",
            "weight_init_type": "uniform",
        },
        {"initial_connection": "full_nodirect", "feed_forward": False, "conn_add_prob": 0},
    ],
    ids=["partial", "single", "recurrent"],
)
@pytest.mark.slow_except("single")
def test_first_genomes_and_their_children_are_distributed_as_neat_pythons(changes, tmp_path, key):
    bounds = {"weight_max_value": 1.5, "bias_min_value": 0.5, "bias_max_value": 2}
    path = written(tmp_path, num_inputs=4, num_outputs=2, num_hidden=2, **bounds | changes)
    encoding, spec = ex.NEAT.from_neat_python(path).encoding, ex.NetworkSpec(inputs=4, outputs=2)
    keys = jax.random.split(key, (2, 2000))
    first = jax.jit(jax.vmap(lambda key: encoding.sample(key, spec)))(keys[0])
    children = jax.jit(jax.vmap(encoding.variation.mutation))(keys[1], first)
    for mutations, ours in enumerate(jax.device_get((first, children))):
        theirs = their_genomes(path, 2000, mutations)[1]
        links = [link for genome in theirs for link in genome.connections.values()]
        biases = [node.bias for genome in theirs for node in genome.nodes.values()]
        expected = _census(
            [x.weight for x in links], biases, [x.enabled for x in links], len(biases)
        )
        links, nodes = ours.connections, ours.nodes
        genes = links.weight[links.mask], nodes.bias[nodes.mask], links.enabled[links.mask]
        np.testing.assert_allclose(
            _census(*genes, nodes.mask.sum()), expected, rtol=0.03, atol=0.04
        )
    for genome in graphs.unstack(children)[:50]:
        graphs.assert_valid(genome)


def test_the_distance_is_neat_pythons(tmp_path):
    path = written(tmp_path, **EVERYTHING)
    config, theirs = their_genomes(path, 12, mutations=4)

    def ours(genome):
        names = {"activation": "tanh", "aggregation": "sum"}
        nodes = [
            {"id": key + 3, "bias": node.bias, "response": node.response} | names
            for key, node in sorted(genome.nodes.items())
        ]
        links = [
            {"source": a + 3 if a >= 0 else -a - 1, "target": b + 3}
            | {"weight": link.weight, "enabled": link.enabled}
            for (a, b), link in genome.connections.items()
        ]
        sizes = {"inputs": 3, "outputs": 2, "recurrent": True, "output_activation": "evolved"}
        return sizes | {"nodes": nodes, "connections": links}

    for node in (node for genome in theirs for node in genome.nodes.values()):
        node.activation, node.aggregation = "tanh", "sum"
    genomes = graphs.from_graphs(list(map(ours, theirs)), hidden=8, connections=32)
    others = jax.tree.map(lambda leaf: leaf[::-1], genomes)
    found = jax.jit(jax.vmap(ex.NEAT.from_neat_python(path).distance))(genomes, others)
    expected = [
        a.distance(b, config.genome_config) for a, b in zip(theirs, theirs[::-1], strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("judged_by", neat.math_util.stat_functions)
def test_species_are_judged_and_shared_out_as_neat_pythons(judged_by, key):
    labels = np.repeat([0, 1, 2], [30, 20, 10])
    fitness = np.random.default_rng(1).normal(size=60) + np.array([0, 3, -3])[labels]
    nobody = ex.neat.Species(**dict.fromkeys(ex.neat.Species._leaves, np.zeros(3, np.int32)))
    selection = ClassicSelection(judged_by=judged_by, smallest=8, elites=2, survival=0.1)
    _, species = jax.jit(selection.rank)(key, nobody, labels, ex.Evaluation(fitness=fitness))
    members = [fitness[labels == label] for label in range(3)]
    judge = neat.math_util.stat_functions[judged_by]
    np.testing.assert_allclose(species.best_fitness, list(map(judge, members)), rtol=1e-5)
    merits = [each.mean() - fitness.min() for each in members]
    spawn = neat.DefaultReproduction.compute_spawn(merits, [30, 20, 10], 60, 8)
    np.testing.assert_allclose(species.offspring, spawn, atol=1)
    assert species.offspring.sum() == 60 and species.elites.tolist() == [2, 2, 2]
    assert species.survivors.tolist() == [3, 2, 2]


def test_seeds_start_a_population_unchanged_and_then_varied(tmp_path, key):
    config, theirs = their_genomes(written(tmp_path, activation_options="sigmoid tanh"), 2, 5)
    for number, genome in enumerate(theirs):
        network = KINDS["feedforward"].create(genome, config)
        export_network_json(network, str(tmp_path / f"{number}.json"))
    (tmp_path / "job.toml").write_text(
        'task = "XOR"\n[algorithm]\ntype = "from_neat_python"\npath = "config"\n'
        'seeds = ["0.json", "1.json"]\npopulation_size = 12'
    )
    made = experiment.load(str(tmp_path / "job.toml"))
    population = made.algorithm.init(key, made.task.spec).population
    answers = outputs(population, np.float32([[1, 0]]))[:, 0, 0]
    expected = [KINDS["feedforward"].create(x, config).activate([1, 0])[0] for x in theirs]
    np.testing.assert_allclose(answers[:2], expected, atol=1e-6)
    assert len(np.unique(population.connections.weight, axis=0)) >= 10
    for genome in graphs.unstack(population):
        graphs.assert_valid(genome)
    with pytest.raises(ex.ConfigurationError, match="each seed has 2 inputs"):
        ex.NEAT(seeds=population).check_spec(ex.tasks.CartPole().spec)
    with pytest.raises(ex.ConfigurationError, match="12 seeds"):
        ex.NEAT(seeds=population, population_size=4)


@pytest.mark.slow
def test_a_project_solves_xor_and_resumes(tmp_path, key):
    made, task, out = ex.NEAT.from_neat_python(written(tmp_path)), ex.tasks.XOR(), tmp_path / "out"
    ex.run(made, task, key, generations=3, out=out)
    again = experiment.stored(str(out), trust=False)
    result = ex.run(again.algorithm, task, key, generations=400, target=1, out=out)
    assert result.stop == "target"
    seeded = ex.run(ex.NEAT(seeds=out / "best.json"), task, key, generations=1, out=tmp_path / "b")
    assert seeded.best.fitness >= result.best.fitness - 1e-6
    assert_trees_equal(ex.load(tmp_path / "b").best.genome, seeded.best.genome)
