"""CTRNNs and HyperNEAT."""

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from tests.support import graphs


def test_a_ctrnn_node_decays_as_the_closed_form_says():
    graph = {
        "inputs": 1,
        "outputs": 1,
        "ctrnn": {"dt": 0.1, "steps": 3},
        "nodes": [{"id": 1, "time_constant": 0.5}],
        "connections": [{"source": 0, "target": 1, "weight": 2.0}],
    }
    genome = ex.graph.from_dict(graph).with_capacity(hidden=3, connections=4)
    found = graphs.play(ex.graph.develop(genome), np.ones((5, 1)))[:, 0]
    np.testing.assert_allclose(found, 2 * (1 - np.exp(-0.3 * np.arange(1, 6) / 0.5)), rtol=1e-5)
    assert ex.graph.from_dict(ex.graph.to_dict(genome)).signature == genome.signature


def test_the_substrates_weights_are_the_cppns_answers(key):
    points = [[[-1, 0], [1, 0.5]], [[0, 1], [0.5, -1], [0, 0]], [[0.2, 0.2]]]
    encoding = ex.HyperNEAT(substrate=ex.Substrate(layers=points), start=ex.graph.Dense(hidden=3))
    spec = ex.NetworkSpec(inputs=2, outputs=1)
    genome = jax.jit(encoding.sample)(key, spec)
    cppn, x = ex.graph.to_dict(genome), np.array([0.3, -0.7])

    def answer(source, target, output):
        query = [*source, *target, np.hypot(*np.subtract(source, target))]
        value = graphs.evaluate(cppn, [query])[0, output]
        return np.sign(value) * max(abs(value) - 0.2, 0) / 0.8

    expected = x
    for layer, activation in enumerate((np.tanh, lambda z: z)):
        sources, targets = points[layer : layer + 2]
        weights = np.array([[answer(a, b, 2 * layer) for b in targets] for a in sources])
        biases = [answer([0, 0], b, 2 * layer + 1) for b in targets]
        expected = activation(expected @ weights * 5 / len(sources) ** 0.5 + biases)
    found = jax.jit(encoding.develop)(genome, spec)(x)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(ex.ConfigurationError, match="substrate has 2 inputs"):
        ex.NEAT(encoding=encoding).check_spec(ex.tasks.CartPole().spec)


def test_a_grid_keeps_an_images_shape():
    spec = ex.NetworkSpec(inputs=6, input_shape=(2, 3), outputs=1)
    inputs, hidden, outputs = ex.GridSubstrate(hidden=(3,)).points(spec)
    assert inputs.tolist() == [[y, x] for y in (-1, 1) for x in (-1, 0, 1)]
    assert hidden.tolist() == [[-1, 0], [0, 0], [1, 0]] and outputs.tolist() == [[0, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["hyperneat-cartpole", "ctrnn-double-pole"])
def test_each_solves_a_control_task(preset, tmp_path):
    made = experiment.load(preset)
    result = ex.run(made.algorithm, made.task, made.key, out=tmp_path, **made.options)
    assert result.stop == "target"
    x = np.random.default_rng(0).normal(size=(5, made.task.spec.inputs)) / 10
    policy = ex.export.Policy.of_run(tmp_path)
    expected = jax.vmap(made.task.actions)(graphs.play(result.best.phenotype, x))
    np.testing.assert_allclose(graphs.play(policy, x), expected, atol=1e-3)
