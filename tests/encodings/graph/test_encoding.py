import json

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.encodings.graph import Capacity, Dense, Layered, Minimal, Normal, Sparse
from tests.support import graphs
from tests.support.toys import assert_trees_equal

SPEC = ex.NetworkSpec(inputs=4, outputs=2)


def sample(count=3, spec=SPEC, **options):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(lambda key: ex.Graph(**options).sample(key, spec)))(keys)


@pytest.mark.parametrize(
    ("start", "hidden", "connections"),
    [
        (Minimal(), 0, 8),
        (Sparse(density=0), 0, 0),
        (Dense(hidden=3), 3, 4 * 3 + 7 * 2),
        (Layered(hidden=(5, 3)), 8, 4 * 5 + 5 * 3 + 3 * 2),
    ],
)
def test_starts(start, hidden, connections):
    for genome in graphs.unstack(sample(start=start)):
        graphs.assert_valid(genome)
        assert (genome.num_hidden, genome.num_connections) == (hidden, connections)


def test_a_layered_start_is_a_multilayer_perceptron():
    genome = graphs.unstack(sample(start=Layered(hidden=(5,)), bias_init=Normal()))[0]
    weights, bias, x = genome.connections.weight, genome.nodes.bias, np.arange(4.0) / 4
    hidden = np.tanh(x @ weights[:20].reshape(4, 5) + bias[2:7])
    expected = hidden @ weights[20:30].reshape(5, 2) + bias[:2]
    np.testing.assert_allclose(ex.graph.develop(genome)(x), expected, atol=1e-5)


def test_every_genome_of_a_start_is_different():
    genomes = sample(300, start=Sparse(density=0.5))
    assert len(np.unique(sample(300).connections.weight, axis=0)) == 300
    assert len(np.unique(genomes.connections.mask, axis=0)) > 100
    assert genomes.num_connections.mean() == pytest.approx(4, abs=0.3)


def test_initialisers():
    genomes = sample(
        200,
        ex.NetworkSpec(inputs=25, outputs=2),
        weight_init=jax.nn.initializers.lecun_normal(),
        bias_init=Normal(mean=3, sigma=0),
        response=2,
    )
    assert genomes.connections.weight[:, :50].std() == pytest.approx(1 / 5, rel=0.05)
    np.testing.assert_array_equal(genomes.nodes.bias[:, :2], 3)
    np.testing.assert_array_equal(genomes.nodes.response[:, :2], 2)


def test_recurrence_follows_the_task_unless_set():
    assert not sample().signature.recurrent
    assert sample(spec=SPEC.replace(memory=True)).signature.recurrent
    assert not sample(spec=SPEC.replace(memory=True), recurrent=False).signature.recurrent


def test_bad_settings_name_the_remedy():
    with pytest.raises(ex.ConfigurationError, match="did you mean 'sigmoid'"):
        ex.Graph(activations=["sigmod"])
    with pytest.raises(ex.ConfigurationError, match="the start needs 8"):
        sample(capacity=Capacity(connections=5))


def test_plain_data_round_trips_exactly():
    genome = graphs.unstack(sample(start=Dense(), activations=("relu", "sin"), recurrent=True))[0]
    loaded = ex.graph.from_dict(json.loads(json.dumps(ex.graph.to_dict(genome))))
    capacity = {"hidden": genome.hidden_capacity, "connections": genome.connection_capacity}
    assert_trees_equal(loaded.with_capacity(**capacity), genome)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"connections": [{"source": 9, "target": 1, "weight": 1}]}, "from 9 to 1"),
        ({"connections": [{"source": 1, "target": 0, "weight": 1}]}, "from 1 to 0"),
        ({"connections": [{"source": 0, "target": 1, "weight": 1}] * 2}, "listed once"),
        ({"connections": [{"source": 1, "target": 1, "weight": 1}]}, "set recurrent"),
        ({"connections": [{"source": 0, "target": 1}]}, "connections.0.weight"),
        ({"nodes": [{"id": 1}, {"id": 1}]}, "id of its own"),
        ({"nodes": [{"id": 1}, {"id": 2, "activation": "sin"}]}, "add it to activations"),
    ],
)
def test_malformed_plain_data_is_refused(change, message):
    plain = {"inputs": 1, "outputs": 1, "nodes": [{"id": 1}], "connections": []}
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.graph.from_dict(plain | change)
