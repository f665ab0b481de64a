import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.encodings.graph import (
    Capacity,
    GraphCrossover,
    GraphDistance,
    GraphMutation,
    GraphVariation,
    Perturbation,
    Sparse,
    edits,
)
from evojax_elm.encodings.graph.align import align
from evojax_elm.encodings.graph.genome import Connections
from tests.support import graphs
from tests.support.toys import assert_trees_equal

SPEC = ex.NetworkSpec(inputs=3, outputs=2)
YES = jnp.asarray(True)
STILL = Perturbation(rate=0.0)
NOTHING = GraphMutation(
    add_node=0,
    delete_node=0,
    add_connection=0,
    delete_connection=0,
    toggle_connection=0,
    activation=0,
    aggregation=0,
    weights=STILL,
    biases=STILL,
)
WILD = GraphVariation(
    mutation=GraphMutation(
        add_node=0.7,
        delete_node=0.3,
        add_connection=0.9,
        delete_connection=0.4,
        toggle_connection=0.5,
        activation=0.3,
        aggregation=0.3,
        responses=Perturbation(rate=0.5),
    )
)


def population(recurrent=False, hidden=6, connections=20, count=64, **options):
    encoding = ex.Graph(
        recurrent=recurrent,
        activations=("tanh", "relu", "sin"),
        aggregations=("sum", "max"),
        capacity=Capacity(hidden=hidden, connections=connections),
        **options,
    )
    return jax.vmap(encoding.sample, (0, None))(jax.random.split(jax.random.key(0), count), SPEC)


@jax.jit
def breed(key, genomes, variation=WILD):
    count = len(genomes.no_ops)
    pair_key, fitness_key, child_key = jax.random.split(key, 3)
    pairs = jax.random.randint(pair_key, (count, 2), 0, count)
    parents = jax.tree.map(lambda leaf: leaf[pairs], genomes)
    fitness = jax.random.normal(fitness_key, (count, 2))
    return jax.vmap(variation)(jax.random.split(child_key, count), parents, fitness)


def evolved(generations=10, **options):
    genomes = population(**options)
    for generation in range(generations):
        genomes = breed(jax.random.key(generation), genomes)
    return genomes


@jax.jit
def mutate(mutation, genomes):
    return jax.vmap(mutation)(jax.random.split(jax.random.key(9), len(genomes.no_ops)), genomes)


def genes(genomes):
    return genomes.nodes, genomes.connections


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.slow_except("True")
def test_children_are_always_valid_and_compute_what_their_genes_say(recurrent):
    genomes, overflows = population(recurrent), 0
    for generation in range(30):
        genomes = breed(jax.random.key(generation), genomes)
        overflows += genomes.overflows.sum()
        for genome in graphs.unstack(genomes):
            graphs.assert_valid(genome)
    assert overflows > 0, "the arrays were never full, so that case went untested"

    # Large weights into a sine amplify rounding, so both sides use double precision.
    genomes = jax.tree.map(
        lambda leaf: np.asarray(leaf, float if leaf.dtype == np.float32 else None), genomes
    )
    sequence = np.random.default_rng(0).normal(size=(3, 3))
    with jax.enable_x64(True):
        outputs = jax.vmap(lambda genome: graphs.play(ex.graph.develop(genome), sequence))(genomes)
    expected = [graphs.evaluate(ex.graph.to_dict(one), sequence) for one in graphs.unstack(genomes)]
    np.testing.assert_allclose(np.asarray(outputs), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.slow
def test_padding_changes_no_child_and_no_distance():
    tight, loose = (evolved(4, hidden=h, connections=c) for h, c in ((6, 20), (17, 50)))
    assert_trees_equal(tight.with_capacity(hidden=17, connections=50), loose)

    def distances(genomes):
        return jax.vmap(GraphDistance())(genomes, jax.tree.map(lambda x: x[::-1], genomes))

    np.testing.assert_allclose(distances(tight), distances(loose), rtol=1e-6)


def test_copying_and_crossing_with_itself_change_nothing():
    genomes = evolved()
    assert (genomes.connections.mask & ~genomes.connections.enabled).any()
    keys = jax.random.split(jax.random.key(1), 64)
    assert_trees_equal(jax.vmap(GraphCrossover(rate=1))(keys, genomes, genomes), genomes)
    assert_trees_equal(genes(mutate(NOTHING, genomes)), genes(genomes))


def test_crossover_takes_the_fitter_structure_and_shared_genes_from_both():
    fitter = evolved()
    other = mutate(GraphMutation(perturb=1, weights=Perturbation(rate=1)), fitter)
    # Moving the genes shows that they are matched by id, not by place.
    other = other.replace(connections=jax.tree.map(lambda x: x[:, ::-1], other.connections))
    parents = jax.tree.map(lambda *leaves: jnp.stack(leaves, 1), other, fitter)
    variation = GraphVariation(crossover=GraphCrossover(rate=1, blend=0), mutation=NOTHING)
    children = jax.vmap(variation, (0, 0, None))(
        jax.random.split(jax.random.key(1), 64), parents, jnp.array([-2.0, -1.0])
    )

    from_other = []
    for trio in zip(*map(graphs.unstack, (children, fitter, other)), strict=True):
        child, first, second = (
            {(c["source"], c["target"]): c["weight"] for c in ex.graph.to_dict(g)["connections"]}
            for g in trio
        )
        assert child.keys() == first.keys()
        assert all(child[pair] in (first[pair], second.get(pair)) for pair in child)
        from_other += [child[pair] == second[pair] for pair in child.keys() & second.keys()]
    assert np.mean(from_other) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.slow_except("True")
def test_splitting_a_connection_of_a_linear_network_keeps_its_function(recurrent):
    grow = GraphVariation(mutation=NOTHING.replace(add_node=0.5, add_connection=1))
    encoding = ex.Graph(recurrent=recurrent, activations=("identity",))
    genomes = jax.vmap(encoding.sample, (0, None))(jax.random.split(jax.random.key(0), 64), SPEC)
    for generation in range(5):
        genomes = breed(jax.random.key(generation), genomes, grow)
    split = mutate(NOTHING.replace(add_node=1), genomes)

    sequence = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
    play = jax.jit(jax.vmap(lambda genome: graphs.play(ex.graph.develop(genome), sequence)))
    np.testing.assert_array_equal(split.num_hidden, genomes.num_hidden + 1)
    np.testing.assert_allclose(play(split), play(genomes), rtol=1e-4, atol=1e-4)


def test_the_same_split_has_the_same_id_and_a_second_one_gets_another():
    first, second = jax.device_put(graphs.unstack(population())[:2])
    first, second = (edits.add_node(one, YES, jnp.zeros(3)) for one in (first, second))
    assert first.nodes.id[2] == second.nodes.id[2] > 2**24
    again = edits.add_node(edits.toggle_connection(first, YES, jnp.zeros(())), YES, jnp.zeros(3))
    assert again.num_hidden == 2
    graphs.assert_valid(jax.device_get(again))


def test_a_full_genome_counts_what_did_not_fit():
    full = population(recurrent=True, hidden=0, connections=6)
    children = mutate(NOTHING.replace(add_node=1, add_connection=1), full)
    assert_trees_equal(genes(children), genes(full))
    np.testing.assert_array_equal(children.overflows + children.no_ops, 2)
    assert children.overflows.min() >= 1 and children.overflows.max() == 2


def test_deleting_a_node_undoes_the_split_that_made_it():
    parents = population()
    split = mutate(NOTHING.replace(add_node=1), parents)
    np.testing.assert_array_equal(split.num_hidden, 1)
    assert_trees_equal(mutate(NOTHING.replace(delete_node=1), split), parents)


def test_an_edit_with_no_admissible_place_is_a_counted_no_op():
    empty = population(start=Sparse(density=0))
    every_edit = NOTHING.replace(
        add_node=1, delete_node=1, delete_connection=1, toggle_connection=1
    )
    np.testing.assert_array_equal(mutate(every_edit, empty).no_ops, 4)
    complete = mutate(NOTHING.replace(add_connection=1), population())
    np.testing.assert_array_equal((complete.no_ops, complete.overflows), [[1] * 64, [0] * 64])


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ({"weights": Perturbation()}, {"weight"}),
        ({"biases": Perturbation()}, {"bias"}),
        ({"responses": Perturbation()}, {"response"}),
        ({"activation": 0.5}, {"activation"}),
        ({"aggregation": 0.5}, {"aggregation"}),
        ({"toggle_connection": 0.5}, {"enabled"}),
    ],
)
def test_each_mutation_changes_its_own_field(change, changed):
    before = evolved()
    after = mutate(NOTHING.replace(**change), before)
    assert changed == {
        name
        for old, new in zip(genes(before), genes(after), strict=True)
        for name in vars(old)
        if not np.array_equal(getattr(old, name), getattr(new, name))
    }


@pytest.mark.slow
def test_perturbations_have_the_stated_rate_and_size_and_are_independent():
    before = population(count=16000)
    step = Perturbation(rate=0.4, sigma=0.5, redraw=0)
    after = mutate(NOTHING.replace(perturb=1, finest=1, weights=step, biases=step), before)
    weights = (after.connections.weight - before.connections.weight)[:, :6]
    changes = np.hstack([weights, (after.nodes.bias - before.nodes.bias)[:, :2]])
    assert np.mean(changes != 0) == pytest.approx(0.4, abs=0.01)
    assert changes[changes != 0].std() == pytest.approx(0.5, abs=0.01)
    for outcome in (changes, changes != 0):
        np.testing.assert_allclose(np.corrcoef(outcome.T), np.eye(8), atol=0.06)


@pytest.mark.parametrize(
    ("size", "moved"), [(5, 1), (40, 1), (3000, 1), (3000, 0), (3000, 0.03), (3000, 0.16)]
)
@pytest.mark.usefixtures("either_device")
def test_alignment_equals_a_dictionary(size, moved):
    rng = np.random.default_rng(size)
    # Neighbours above 2**24, which a float32 could not tell apart; and 0, which padding holds.
    pool = np.append(2**31 + np.arange(2 * size), 0).astype(np.uint32)

    def relative():
        ids, places = pool.copy(), np.flatnonzero(rng.random(len(pool)) < moved)
        ids[places] = rng.permutation(ids[places])
        return ids[-size:]

    def some():
        mask = rng.random((3, size)) < 0.8
        ids = np.where(mask, [relative() for _ in range(3)], 0).astype(np.uint32)
        return Connections(id=ids, mask=mask, source=None, target=None, weight=None, enabled=None)

    first, second = some(), some()
    shared, index = map(np.asarray, jax.vmap(align)(first, second))
    for row in range(3):
        places = {second.id[row, at]: at for at in np.flatnonzero(second.mask[row])}
        expected = [
            places.get(i) if m else None
            for i, m in zip(first.id[row], first.mask[row], strict=True)
        ]
        assert [
            at if has else None for has, at in zip(shared[row], index[row], strict=True)
        ] == expected


def test_distance_by_hand():
    def genome(bias, *links):
        connections = [{"source": s, "target": 3, "weight": w} for s, w in links]
        plain = {"inputs": 3, "outputs": 1, "nodes": [{"id": 3, "bias": bias}]}
        return ex.graph.from_dict(plain | {"connections": connections})

    first, second = genome(0.5, (0, 1.0), (1, 9.0)), genome(-0.5, (2, 9.0), (0, 3.0))
    distance = GraphDistance(disjoint=1.5, weight=0.4)
    assert (
        distance(first, second) == distance(second, first) == pytest.approx(3 + 0.4 * (2 + 1) / 2)
    )
    assert distance(first, first) == 0
