import copy
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse, stats

import evojax_elm as ex
from evojax_elm.sodarace import Hills, Walker, Walkers, simulate
from tests.support import box2d_world
from tests.support.toys import assert_trees_close

TASK = ex.tasks.Sodarace()
TRIANGLE = {
    "joints": [[0.0, 0.0], [0.968, 0.0], [0.0, -1.25]],
    "muscles": [
        [0, 1, {"type": "muscle", "amplitude": 8.0, "phase": 0.25}],
        [1, 2, {"type": "distance", "amplitude": 0.0, "phase": 0.0}],
        [2, 0, {"type": "muscle", "amplitude": 3.0, "phase": 0.0}],
    ],
}


def dicts(walkers):
    walkers = jax.device_get(walkers)
    return [
        jax.tree.map(lambda x, i=i: x[i], walkers).to_dict() for i in range(len(walkers.joints))
    ]


def drawn(count, encoding=None):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(lambda key: (encoding or Walkers()).sample(key, TASK.spec)))(keys)


@pytest.mark.parametrize("drop_height", [0.0, 120.0])
@pytest.mark.slow
def test_random_walkers_move_as_in_box2d(drop_height):
    walkers = drawn(96)
    ours = jax.vmap(lambda one: simulate(one, drop_height=drop_height).displacement)(walkers)
    theirs = np.array([box2d_world.displacement(one, 1785, drop_height) for one in dicts(walkers)])
    assert stats.spearmanr(np.abs(ours), np.abs(theirs)).statistic >= 0.99
    assert np.median(np.abs(ours - theirs)) <= 0.25 and np.median(np.abs(theirs)) > 3


@pytest.mark.slow
def test_walkers_on_hills_move_as_in_box2d():
    walkers, hills, x = drawn(32), Hills(), np.linspace(400, -400, 1601)
    level, slope = np.asarray(hills(x), float)
    # The hills are where a joint's centre rests, so the surface lies one radius below them.
    surface = (
        np.stack([x, level], 1)
        + 1.948 * np.stack([slope, -(slope**0)], 1) / np.hypot(1, slope)[:, None]
    )
    motion = jax.vmap(lambda one: simulate(one, steps=600, terrain=hills))(walkers)
    lowest = np.where(walkers.joint_mask, motion.start[..., 1], np.inf).min(1)
    theirs = np.array(
        [
            box2d_world.displacement(one, 600, float(height), surface.tolist())
            for one, height in zip(dicts(walkers), lowest, strict=True)
        ]
    )
    flat = jax.vmap(lambda one: simulate(one, steps=600).displacement)(walkers)
    assert np.median(np.abs(motion.displacement - theirs)) < 0.25 < np.median(np.abs(flat - theirs))


def test_a_lone_joint_falls_as_the_closed_form_says():
    motion = simulate(
        Walker.from_dict({"joints": [[1, 1]], "muscles": []}),
        steps=65,
        drop_height=500.0,
        record_every=10,
    )
    keep, steps = 1 - 1.1 / 60, np.arange(1, 66)
    heights = 500 - np.cumsum(25 / 60 * keep * (1 - keep**steps) / (1 - keep)) / 60
    assert_trees_close((motion.frames[:, 0, 1], motion.end[0, 1]), (heights[9::10], heights[-1]))


def test_padding_changes_nothing_and_a_doubled_link_is_stiffer():
    doubled = copy.deepcopy(TRIANGLE)
    doubled["muscles"].append([1, 0, {"amplitude": 10, "phase": 0.6}])
    for walker in (TRIANGLE, doubled):
        tight = simulate(Walker.from_dict(walker, max_joints=3, max_muscles=4)).displacement
        assert simulate(Walker.from_dict(walker)).displacement == pytest.approx(
            float(tight), abs=0.05
        )
        assert tight == pytest.approx(box2d_world.displacement(walker), abs=0.5)


def test_dicts_come_back_unchanged_with_openelms_measures():
    walker = Walker.from_dict(TRIANGLE)
    assert json.loads(json.dumps(walker.to_dict())) == TRIANGLE
    assert_trees_close((walker.height, walker.width, walker.mass), (40, 30, 3 + 120 / 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joints": []}, r"walker\['joints'\]: List should have at least 1"),
        ({"joints": [[0, 0], [1, 0], [0, float("nan")]]}, r"walker\['joints'\]\[2\]\[1\]"),
        ({"joints": [[0, 0], [1, 0], [1, 0.001]]}, "joints 1 and 2 lie on each other"),
        (
            {"joints": [[x, 0] for x in range(25)]},
            "25 joints, and there is room for 24; pass max_joints=25",
        ),
        ({"muscles": [[0, 1, {}]] * 65}, "65 muscles"),
        ({"muscles": [[0, 1, {}]] * 11}, "joint 0 has 11 links"),
        ({"muscles": [[0, 3, {}]]}, "links joints 0 and 3"),
        ({"muscles": [[-1, 1, {}]]}, "links joints -1 and 1"),
        ({"muscles": [[1, 1, {}]]}, "two different joints"),
        (
            {"muscles": [[0, 1, {"amplitude": 10.5}]]},
            r"\['amplitude'\]: .* less than or equal to 10",
        ),
        ({"muscles": [[0, 1, {"amplitde": 1}]]}, "amplitde"),
        ({"muscles": None}, r"walker\['muscles'\]"),
    ],
)
def test_a_malformed_or_oversized_walker_is_refused_with_the_reason(change, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        Walker.from_dict(TRIANGLE | change)


@pytest.mark.parametrize(
    "encoding", [Walkers(), Walkers(max_joints=5, max_muscles=6)], ids=["usual", "full"]
)
@pytest.mark.slow_except("full")
def test_variation_always_gives_a_valid_walker(encoding, key):
    @jax.jit
    def generation(walkers, keys):
        pairs = jax.tree.map(lambda x: x[:, None], walkers)
        return jax.vmap(lambda key, pair: encoding.vary(key, pair, None, TASK.spec))(keys, pairs)

    walkers, changes = drawn(32, encoding), set()
    for number, keys in enumerate(jax.random.split(key, (300, 32))):
        children = generation(walkers, keys)
        for name in ("joint_mask", "muscle_mask"):
            change = np.asarray(getattr(children, name)).sum(1) - np.asarray(
                getattr(walkers, name)
            ).sum(1)
            changes |= {(name, sign) for sign in np.sign(change)}
        walkers = children
        for plain in dicts(walkers) if number % 30 == 0 else ():
            Walker.from_dict(
                plain, max_joints=encoding.max_joints, max_muscles=encoding.max_muscles
            )
            ends, count = (
                np.array([muscle[:2] for muscle in plain["muscles"]]),
                len(plain["joints"]),
            )
            links = sparse.coo_array((np.ones(len(ends)), ends.T), (count, count))
            assert sparse.csgraph.connected_components(links, directed=False)[0] == 1
    assert len(changes) == 6
    sizes = jax.vmap(lambda one: jnp.stack([one.height, one.width, one.mass]))(walkers)
    assert (sizes <= TASK.spec.descriptor_bounds[1] + 1e-3).all()


def test_toppling_or_leaving_a_part_behind_earns_next_to_nothing(key):
    tower = {
        "joints": [[0, 0], [3, -12], [3.2, -12]],
        "muscles": [[0, 1, {}], [1, 2, {}], [2, 0, {}]],
    }
    deserter = TRIANGLE | {"joints": [*TRIANGLE["joints"], [2, 0]]}
    for plain, least_displacement in ((tower, 100), (deserter, 5)):
        walker = Walker.from_dict(plain)
        assert abs(simulate(walker).displacement) > least_displacement
        assert TASK.evaluate(key, walker).fitness < 1
    walker = Walker.from_dict(TRIANGLE)
    assert TASK.evaluate(key, walker).fitness == pytest.approx(
        abs(float(simulate(walker).displacement))
    )


@pytest.mark.slow
def test_evolved_walkers_walk_and_do_so_in_box2d_too(key):
    algorithm = ex.MAPElites(
        cells=ex.Grid(shape=(4, 4, 4)),
        population_size=64,
        encoding=Walkers(max_joints=10, max_muscles=24),
    )
    archive = ex.run(algorithm, TASK, key, generations=60).state.archive
    best = archive.elite(archive.table()["cell"][:10])
    replayed = np.abs([box2d_world.displacement(one) for one in dicts(best.genome)])
    assert best.fitness[0] > 100 and np.median(replayed / best.fitness) >= 0.8
