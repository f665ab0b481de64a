import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import evojax_elm as ex
from tests.support.toys import Linear, assert_trees_close

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "task",
    [
        *(ex.tasks.ProjectedRastrigin(dims=5), ex.tasks.PlanarArm(), ex.tasks.FunctionOptim()),
        *(ex.tasks.MatchString(), ex.tasks.ImageOptim(block_size=16), ex.tasks.Maze(max_steps=20)),
        ex.tasks.Sodarace(eval_ms=350),
    ],
    ids=lambda task: task.label,
)
@pytest.mark.slow_except(
    "ProjectedRastrigin", "PlanarArm", "FunctionOptim", "MatchString", "ImageOptim"
)
def test_conforms(task):
    ex.check_task(task)


def outcome(task, phenotype):
    evaluation = task.evaluate(jax.random.key(0), phenotype)
    return evaluation.fitness, evaluation.descriptor


def test_functions_equal_their_formulas():
    x = 5 * RNG.normal(size=100)
    halves = np.where(np.abs(x) > 5.12, 5.12 / x, x).reshape(2, 50).sum(1)
    sphere = 100 * (1 - np.sum((x - 2.048) ** 2) / (100 * 7.168**2))
    assert_trees_close(outcome(ex.tasks.ProjectedSphere(), x), (sphere, halves), 1e-4)
    assert_trees_close(ex.tasks.ProjectedSphere().spec.descriptor_bounds[1], np.full(2, 256))

    def rastrigin(x):
        return np.mean(10 + (x - 2.048) ** 2 - 10 * np.cos(2 * np.pi * (x - 2.048)))

    scaled = 100 * (1 - rastrigin(x) / rastrigin(-5.12))
    assert_trees_close(outcome(ex.tasks.ProjectedRastrigin(), x), (scaled, halves), 1e-4)

    x = x[:3] / 4
    ackley = (
        5 * np.exp(-0.1 * np.mean(x**2) ** 0.5) + np.exp(np.cos(2 * np.pi * x).mean()) - 5 - np.e
    )
    assert_trees_close(outcome(ex.tasks.FunctionOptim(ndim=3), x), (ackley, x))


@pytest.mark.parametrize("joints", [7, 300])
def test_the_arm(joints):
    angles = RNG.normal(size=joints) / 4
    tip = np.exp(1j * np.cumsum(angles)).mean()
    expected = -angles.std(), np.array([tip.real, tip.imag])
    assert_trees_close(outcome(ex.tasks.PlanarArm(joints=joints), jnp.asarray(angles)), expected)


@pytest.mark.parametrize(
    "text", ["MapElites", "Z", "It costs $5, or 4,60 €: a rather long target!"]
)
@pytest.mark.slow
def test_a_string_is_matched_exactly(text, key):
    task = ex.tasks.MatchString(target=text)
    result = ex.run(ex.MAPElites(), task, key, generations=20_000, target=task.target)
    assert task.decode(result.best.genome) == text and result.best.fitness == 0
    assert result.state.archive.descriptors.shape[1] == 2


def test_a_strings_fitness_is_the_distance_in_the_alphabet():
    assert_trees_close(
        outcome(ex.tasks.MatchString(target="aZb"), jnp.array([2, 41, 1])),
        (-12, np.array([21.5, 21])),
    )
    with pytest.raises(ex.ConfigurationError, match="lacks 'c'"):
        ex.tasks.MatchString(target="abc", alphabet="ab")


def test_drawings_equal_painting_pixel_by_pixel_and_stay_in_range(key):
    encoding, spec = (
        ex.Drawing(operations=20),
        ex.tasks.ImageOptim(target_img=np.ones((12, 17))).spec,
    )
    genomes = jax.vmap(lambda key: encoding.sample(key, spec))(jax.random.split(key, 8))
    vary = jax.jit(jax.vmap(lambda key, pair: encoding.vary(key, pair, None, spec)))
    for keys in jax.random.split(key, (150, 8)):
        genomes = vary(keys, jax.tree.map(lambda x: jnp.stack([x, x[::-1]], 1), genomes))
    assert genomes.mask.sum(1).max() > 4 and 0 <= genomes.colour.min() <= genomes.colour.max() <= 1
    pictures = jax.vmap(lambda genome: encoding.develop(genome, spec))(genomes)
    genomes, expected = jax.device_get(genomes), np.zeros((8, 12, 17, 3))
    for one, at in np.argwhere(genomes.mask):
        for row, column in np.ndindex(12, 17):
            pixel = np.array([(row + 0.5) / 12, (column + 0.5) / 17])
            offset = (pixel - genomes.centre[one, at]) / genomes.radii[one, at]
            if np.linalg.norm(offset, np.inf if genomes.kind[one, at] else 2) <= 1:
                expected[one, row, column] = np.round(255 * genomes.colour[one, at])
    np.testing.assert_array_equal(pictures, expected)


def test_image_fitness_and_both_descriptors():
    target, picture = RNG.integers(256, size=(2, 4, 6, 3))
    cost = -np.abs(picture - target).sum()
    whole = ex.tasks.ImageOptim(target_img=target)
    assert_trees_close(outcome(whole, picture), (cost, picture.mean((0, 1))))
    blocks = np.concatenate([picture[:, :4].mean((0, 1)), picture[:, 4:].mean((0, 1))])
    assert_trees_close(outcome(whole.replace(block_size=4), picture), (cost, blocks))
    disc = ex.tasks.ImageOptim().target_img
    assert (
        disc.shape == (32, 32, 3)
        and disc[16, 26].tolist() == [255, 255, 0]
        and not disc[16, 27].any()
    )


def test_a_target_reads_the_same_however_it_is_saved(tmp_path):
    grey = RNG.integers(256, size=(5, 7), dtype=np.uint8)
    forms = [grey, grey / 255, grey.astype(float), np.dstack([grey] * 3).tolist()]
    forms.append(np.dstack([np.full((5, 7, 3), 255), grey]))
    files = {mode: Image.fromarray(grey).convert(mode) for mode in ("L", "LA", "P", "RGB", "RGBA")}
    for name, image in (files | {"deep": Image.fromarray(grey * np.uint16(257))}).items():
        forms.append(tmp_path / f"{name}.png")
        image.save(forms[-1])
    for form in forms:
        np.testing.assert_array_equal(
            ex.tasks.ImageOptim(target_img=form).target_img, np.dstack([grey] * 3)
        )
    for bad, message in (
        (tmp_path / "none.png", "cannot read"),
        (np.full((2, 2), 300), "outside 0 to 255"),
        (np.full((2, 2), np.nan), "outside 0 to 255"),
        (np.zeros((3, 8, 8)), r"\[height, width, 3\]"),
        (np.zeros((600, 600)), "resize it"),
    ):
        with pytest.raises(ex.ConfigurationError, match=message):
            ex.tasks.ImageOptim(target_img=bad)


def test_the_maze_has_solid_walls_and_a_dead_end_below_its_goal(key):
    task = ex.tasks.Maze()
    _, seen = task.reset(key)
    assert_trees_close(np.array(seen), np.array([1, 0.36 * 2**0.5, 1, 0.24 * 2**0.5, 0.24, 1, 0]))
    straight_ahead = Linear(weights=jnp.zeros((2, 7)).at[0, 5].set(1.0))
    fitness, end = outcome(task, straight_ahead)
    assert 0.715 < end[1] < 0.731 and fitness == pytest.approx(float(end[1]) - 0.1, abs=1e-4)


def summary(episode):
    return [episode.last[0], episode.mean[0], episode.variance[0], episode.steps]


@pytest.mark.slow
def test_a_control_task_describes_the_observations_of_its_episode(key):
    options = {"descriptor": summary, "descriptor_bounds": (np.full(4, -99), 99)}
    network = Linear(weights=jnp.array([[0.0, 0, 0, 0], [0, 0, 1, 0]]))

    def expected(first, step):
        seen, done = [first], False
        while not done:
            observation, done = step(int(seen[-1][2] > 0))
            seen.append(observation)
        x = np.array(seen)[:, 0]
        return np.array([x[-1], x[:-1].mean(), x[:-1].var(), len(x) - 1])

    environment = gymnasium.make("CartPole-v1")
    first = environment.reset(seed=int(np.random.SeedSequence(3).generate_state(1)[0]))[0]
    wanted = expected(first, lambda action: environment.step(action)[0:3:2])
    host = ex.tasks.Gymnasium(name="CartPole-v1", **options)
    assert_trees_close(host.work(3, network)["descriptor"], wanted)
    task = ex.tasks.CartPole(**options)
    start = tuple(jnp.asarray(first))
    assert_trees_close(task.describe(task.rollout(key, network, (start, start), 500)), wanted, 1e-4)
    result = ex.run(ex.MAPElites(), task.replace(episodes=2), key, generations=3)
    assert result.state.archive.size > 1 and np.isfinite(result.best.fitness)
