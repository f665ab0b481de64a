import json
import runpy

import jax
import numpy as np
import onnx
import onnxruntime
import pytest
import sympy

import evojax_elm as ex
from evojax_elm.engine.result import Best
from evojax_elm.export import Policy
from evojax_elm.tasks.normalisation import Moments
from tests.support import graphs

HOSTILE = ['"""\nraise SystemExit  # \\', "}{\\input{x}$%&", "<script>$\\bad$ü"]


def player(policy, form, folder):
    """From [steps, inputs] to the actions, through one format's file."""
    if form == "sympy":
        return lambda sequence: _by_formula(policy.to_sympy(), policy.initial_carry(), sequence)
    path, carry = policy.save(folder, form), policy.initial_carry(1)
    if form == "json":
        step = Policy.read(path).step
    elif form == "onnx":
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)

        def step(carry, x):
            given = {"x": x} | ({} if carry is None else {"carry": np.asarray(carry)})
            action, _, *new = session.run(None, given)
            return (*new, None)[0], action
    else:
        names = runpy.run_path(str(path))
        assert names["INPUTS"] == json.loads(policy.to_json())["inputs"]
        function = names.get("act") or names.get("step")
        if form == "flax":
            module, x = names["Policy"](), np.zeros((1, len(names["INPUTS"])))
            given = (x,) if carry is None else (module.initialize_carry(None, x.shape), x)
            variables = jax.jit(module.init)(jax.random.key(0), *given)
            function = jax.jit(jax.tree_util.Partial(module.apply, variables))
        step = function if carry is not None else lambda _, x: (None, function(x))

    def play(sequence):
        state, actions = carry, []
        for x in sequence:
            state, action = step(state, x[None])
            actions.append(action[0])
        return np.array(actions)

    return play


def _by_formula(equations, carry, sequence):
    rows, carry = [], [] if carry is None else carry.tolist()
    for x in sequence:
        known = {
            f"{letter}_{at}": each
            for letter, part in (("x", x.tolist()), ("c", carry))
            for at, each in enumerate(part)
        }
        for each in equations:
            values = {symbol: sympy.Float(known[symbol.name]) for symbol in each.rhs.free_symbols}
            known[each.lhs.name] = float(each.rhs.xreplace(values))
        carry, actions, outputs = (
            [known[name] for name in sorted(known, key=lambda x: int(x[2:])) if name[0] == x]
            for x in "day"
        )
        rows.append(actions or outputs)
    return np.array(rows)


def random_genomes(kind, count):
    rng = np.random.default_rng(len(kind))
    functions = {
        "activations": tuple(graphs.ACTIVATIONS),
        "aggregations": tuple(graphs.AGGREGATIONS),
    }
    for _ in range(count):
        sizes = {"inputs": 3, "outputs": 2, "hidden": int(rng.integers(0, 12))}
        graph = graphs.random_graph(rng, **sizes, recurrent=kind != "forward", **functions)
        graph["synchronous"] = kind == "synchronous"
        if kind in ("exponential", "neat-python-2.0"):
            graph["ctrnn"] = {"dt": 0.3, "steps": 2, "rule": kind}
            for node in graph["nodes"]:
                node["time_constant"] = rng.uniform(0.3, 2)
        yield ex.graph.from_dict(graph).with_capacity(hidden=12, connections=48)


_forward = jax.jit(lambda genome, sequence: graphs.play(ex.graph.develop(genome), sequence))
KINDS = ["forward", "recurrent", "synchronous", "exponential", "neat-python-2.0"]


@pytest.mark.parametrize("count", [8, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow_except("forward-8", "recurrent-8")
def test_every_export_of_a_random_graph_equals_its_forward_pass(kind, count, tmp_path):
    sequence = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    for number, genome in enumerate(random_genomes(kind, count)):
        policy, expected = Policy.of_graph(genome, inputs=HOSTILE), _forward(genome, sequence)
        compiled = ["json", "flax"] if number < count // 4 else []
        for form in ("numpy", "onnx", "sympy", *compiled):
            found = player(policy, form, tmp_path)(sequence)
            np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=f"{form} {number}")


@pytest.mark.parametrize("form", ["json", "numpy", "flax", "onnx", "sympy"])
def test_every_function_is_exported_right(form, tmp_path):
    pairs = [(name, "sum") for name in graphs.ACTIVATIONS]
    pairs += [("identity", name) for name in graphs.AGGREGATIONS for _ in range(2)]
    graph = {
        "inputs": 4,
        "outputs": len(pairs),
        "activations": tuple(graphs.ACTIVATIONS),
        "aggregations": tuple(graphs.AGGREGATIONS),
        "output_activation": "evolved",
        "recurrent": False,
        "nodes": [
            {"id": 4 + at, "activation": a, "aggregation": b, "bias": 0.1, "response": 0.5}
            for at, (a, b) in enumerate(pairs)
        ],
        "connections": [
            {"source": source, "target": 4 + at, "weight": 1 - 0.7 * source, "enabled": True}
            for at in range(len(pairs))
            for source in range(3 + at % 2)
        ],
    }
    sequence = 2 * np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    found = player(Policy.of_graph(ex.graph.from_dict(graph)), form, tmp_path)(sequence)
    np.testing.assert_allclose(found, graphs.evaluate(graph, sequence), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("task", [ex.tasks.CartPole, ex.tasks.Pendulum])
def test_a_policy_includes_its_normalisation_and_its_action(task, key, tmp_path):
    task, encoding = task(normalize=True), ex.MLP(hidden=(4,))
    size, rng = task.spec.inputs, np.random.default_rng(0)
    seen = Moments(count=9.0, mean=rng.normal(size=size), variance=rng.uniform(0.001, 2, size))
    genome = encoding.sample(key, task.spec)
    network = task.adapt(seen, encoding.develop(genome, task.spec))
    best = Best(fitness=0.0, genome=genome, phenotype=network, task_state=seen)
    policy = Policy.of(ex.OpenES(), task, best)
    sequence = 9 * rng.normal(size=(20, size)).astype(np.float32)
    expected = jax.vmap(task.actions)(network(sequence))
    assert len(set(expected.tolist())) > 1
    for form in ("json", "numpy", "flax", "onnx", "sympy"):
        found = player(policy, form, tmp_path)(sequence)
        np.testing.assert_allclose(found.ravel() if form == "sympy" else found, expected, atol=1e-5)


def test_dead_nodes_are_pruned_and_a_dangling_one_gives_its_bias():
    links = [(2, 1, True), (0, 3, True), (3, 4, True), (4, 5, True), (5, 1, False)]
    graph = {
        "inputs": 1,
        "outputs": 1,
        "nodes": [{"id": 1}, {"id": 2, "bias": 0.5}, {"id": 3}, {"id": 4}, {"id": 5}],
        "connections": [{"source": a, "target": b, "weight": 2, "enabled": x} for a, b, x in links],
    }
    policy = Policy.of_graph(ex.graph.from_dict(graph))
    assert [node["id"] for node in json.loads(policy.to_json())["graph"]["nodes"]] == [1, 2]
    hidden, output = policy.to_sympy()
    assert output.rhs == 2 * hidden.lhs and float(hidden.rhs) == pytest.approx(np.tanh(0.5))


def test_names_stay_text(tmp_path):
    policy = Policy.of_graph(next(random_genomes("recurrent", 1)), inputs=HOSTILE)
    assert r"\text{\}\{\textbackslash{}input\{x\}\$\%\&}" in policy.to_latex()
    assert "<script" not in policy.save(tmp_path, "drawing").read_text()
    assert json.loads(policy.to_onnx().metadata_props[0].value) == HOSTILE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": ["a"]}, "sizes of its parts"),
        ({"outputs": ["a", "a"]}, "one name"),
        ({"format_version": 2}, "format_version"),
        ({"normalisation": {"mean": [0], "scale": [1]}}, "sizes of its parts"),
        ({"graph": None}, "either a graph or layers"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    path = Policy.of_graph(next(random_genomes("forward", 1))).save(tmp_path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ex.ConfigurationError, match=message):
        Policy.read(path)


def test_a_policy_of_format_1_keeps_opening():
    layer = {"kernel": [[1, -1], [0, 2]], "bias": [0, 0.5], "activation": "tanh"}
    stored = {"type": "Policy", "format_version": 1, "inputs": ["a", "b"], "outputs": ["c", "d"]}
    stored |= {"normalisation": {"mean": [1, 0], "scale": [2, 1]}, "layers": [layer]}
    policy = Policy(stored | {"action": {"kind": "discrete", "first": 5}})
    assert policy([[2, 0], [1, 0]]).tolist() == [5, 6]
