import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.encodings.graph import dense
from evojax_elm.encodings.graph.dense import DenseNetwork
from evojax_elm.encodings.graph.sparse import SparseNetwork
from evojax_elm.encodings.graph.wiring import wire
from tests.support import graphs

SMOOTH = ("tanh", "sigmoid", "sin", "gauss", "relu", "clamped")
# The dense form takes no median.
ALL_AGGREGATIONS = tuple(name for name in graphs.AGGREGATIONS if name != "median")


def random_case(seed, *, inputs=3, recurrent=False, aggregations=("sum",), count=30):
    rng = np.random.default_rng(seed)
    plain = [
        graphs.random_graph(
            rng,
            inputs=inputs,
            outputs=2,
            hidden=rng.integers(0, 9),
            recurrent=recurrent,
            activations=SMOOTH,
            aggregations=aggregations,
        )
        for _ in range(count)
    ]
    sequence = rng.normal(size=(5, inputs)).astype(np.float32)
    return plain, sequence, np.array([graphs.evaluate(graph, sequence) for graph in plain])


def outputs(form, genomes, sequence):
    def one(genome):
        return graphs.play(form.build(wire(genome), genome.signature), sequence)

    return jax.jit(jax.vmap(one))(genomes)


def single(**graph):
    return ex.graph.develop(ex.graph.from_dict({"inputs": 2, "outputs": 1} | graph))


@pytest.mark.parametrize("form", [DenseNetwork, SparseNetwork])
@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("inputs", [3, 11])
@pytest.mark.parametrize("aggregations", [("sum",), ("mean", "sum"), ALL_AGGREGATIONS], ids=len)
def test_equals_numpy(form, recurrent, inputs, aggregations):
    plain, sequence, expected = random_case(
        1, inputs=inputs, recurrent=recurrent, aggregations=aggregations
    )
    genomes = graphs.from_graphs(plain, hidden=8, connections=32)
    np.testing.assert_allclose(outputs(form, genomes, sequence), expected, atol=1e-4)


@pytest.mark.parametrize("recurrent", [False, True])
def test_the_accelerator_form_equals_numpy(monkeypatch, recurrent):
    monkeypatch.setattr(dense, "on_cpu", lambda: False)
    plain, sequence, expected = random_case(2, recurrent=recurrent)
    genomes = graphs.from_graphs(plain, hidden=9, connections=32)
    np.testing.assert_allclose(outputs(DenseNetwork, genomes, sequence), expected, atol=1e-4)


@pytest.mark.parametrize("recurrent", [False, True])
def test_padding_changes_nothing(recurrent):
    plain, sequence, _ = random_case(3, recurrent=recurrent, aggregations=ALL_AGGREGATIONS)
    tight = graphs.from_graphs(plain, hidden=8, connections=30)
    loose = tight.with_capacity(hidden=21, connections=77)
    np.testing.assert_array_equal(
        outputs(DenseNetwork, tight, sequence), outputs(DenseNetwork, loose, sequence)
    )


@pytest.mark.slow
def test_any_nesting_of_vmap_gives_the_same():
    plain, rows, expected = random_case(4, count=6)
    genomes = graphs.from_graphs(plain, hidden=8, connections=32)
    grid = jax.tree.map(lambda leaf: leaf.reshape(2, 3, *leaf.shape[1:]), genomes)

    def call(genome, x):
        return ex.graph.develop(genome)(x)

    rows_inside = jax.vmap(jax.vmap(lambda genome: call(genome, rows)))(grid)
    np.testing.assert_allclose(rows_inside.reshape(expected.shape), expected, atol=1e-5)
    rows_outside = jax.vmap(jax.vmap(call, (0, None)), (None, 0), 1)(genomes, rows)
    np.testing.assert_allclose(rows_outside, expected, atol=1e-5)
    many_rows = np.tile(rows, (3, 7, 1))
    alone = call(graphs.unstack(genomes)[0], many_rows)
    np.testing.assert_allclose(alone, np.tile(expected[0], (3, 7, 1)), atol=1e-5)


def test_a_population_may_differ_in_its_biases_alone():
    plain, rows, expected = random_case(4, count=1)
    (genome,) = graphs.unstack(graphs.from_graphs(plain, hidden=8, connections=32))

    def call(bias):
        return ex.graph.develop(genome.replace(nodes=genome.nodes.replace(bias=bias)))(rows)

    outputs = jax.vmap(call)(jnp.stack([genome.nodes.bias, genome.nodes.bias + 1]))
    np.testing.assert_allclose(outputs[0], expected[0], atol=1e-5)
    assert not np.allclose(outputs[1], expected[0], atol=1e-2)


@pytest.mark.parametrize("name", ex.graph.ACTIVATIONS)
def test_activations(name):
    z = np.array([-3, -0.5, 0, 0.25, 2], np.float32)
    expected = [graphs.ACTIVATIONS[name](float(each)) for each in z]
    np.testing.assert_allclose(ex.graph.ACTIVATIONS[name](z), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("aggregation", graphs.AGGREGATIONS)
def test_an_output_without_connections_gives_the_activation_of_its_bias(aggregation):
    network = single(
        nodes=[{"id": 2, "bias": 0.3}],
        connections=[],
        aggregations=[aggregation],
        output_activation="tanh",
    )
    np.testing.assert_allclose(network([5, 7]), [np.tanh(0.3)], rtol=1e-6)


def test_a_value_that_is_not_finite_reaches_only_what_it_feeds():
    network = single(nodes=[{"id": 2}], connections=[{"source": 0, "target": 2, "weight": 2}])
    np.testing.assert_array_equal(network([[1, np.nan], [1, np.inf]]), [[2], [2]])


def test_a_recurrent_network_keeps_its_state():
    links = [{"source": 0, "target": 2, "weight": 1}, {"source": 2, "target": 2, "weight": 1}]
    adder = single(nodes=[{"id": 2}], connections=links, recurrent=True)
    np.testing.assert_array_equal(graphs.play(adder, jnp.ones((4, 2))), [[1], [2], [3], [4]])
    with pytest.raises(ex.ConfigurationError, match="initial_carry"):
        adder([1, 1])


def test_an_input_of_the_wrong_size_is_refused():
    with pytest.raises(ex.ConfigurationError, match=r"shape \(3,\); this network takes \(2,\)"):
        single(nodes=[{"id": 2}], connections=[])([1, 2, 3])


@pytest.mark.parametrize("form", [DenseNetwork, SparseNetwork])
def test_gradients_equal_finite_differences(form):
    plain, rows, _ = random_case(5, count=4)
    genomes = graphs.from_graphs(plain, hidden=8, connections=32)

    def total(weights):
        changed = genomes.replace(connections=genomes.connections.replace(weight=weights))
        return outputs(form, changed, rows).sum()

    gradient = jax.grad(total)(genomes.connections.weight)
    assert np.any(gradient)
    for graph, row in zip(plain, gradient, strict=True):
        for link, slope in zip(graph["connections"], row, strict=False):
            before = graphs.evaluate(graph, rows).sum()
            link["weight"] += 1e-6
            assert slope == pytest.approx(
                (graphs.evaluate(graph, rows).sum() - before) / 1e-6, abs=2e-3
            )


def test_a_large_sparse_graph_takes_memory_linear_in_its_genes():
    def memory(hidden):
        graph = ex.Graph(capacity=ex.graph.Capacity(hidden=hidden, connections=3 * hidden))
        genome = jax.eval_shape(
            graph.sample, jax.random.key(0), ex.NetworkSpec(inputs=3, outputs=1)
        )
        program = jax.jit(lambda genome: graph.develop(genome)(jnp.ones(3))).lower(genome).compile()
        return program.memory_analysis().temp_size_in_bytes

    assert memory(8000) < 10 * memory(1000)
