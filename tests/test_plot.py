import jax
import numpy as np
import pytest
from PIL import Image

import evojax_elm as ex
from evojax_elm.qd import Archive
from tests.support.toys import SPHERE


def archive_with(cells, fitness, descriptors):
    dims = np.shape(descriptors)[1]
    spec = ex.VectorSpec(shape=(1,), descriptor_bounds=(np.zeros(dims), 10))
    evaluation = ex.Evaluation(fitness=np.array(fitness), descriptor=np.array(descriptors))
    return jax.jit(Archive.insert)(Archive.empty(cells, spec, ()), (), evaluation)[0]


@pytest.mark.parametrize(
    "cells", [ex.Grid(shape=(5, 8)), ex.CVT(num_cells=40)], ids=["grid", "CVT"]
)
def test_a_heat_map_shows_each_elite_where_its_descriptor_is(cells):
    figure = ex.plot.heat_map(archive_with(cells, [1, 2], [[9, 1], [1, 6]]), ["$a", "b$"])
    (image,) = figure.axes[0].images
    pixels = image.get_array()
    assert image.origin == "lower" and image.get_extent() == [0, 10, 0, 10]

    def at(x, y):
        return pixels[int(y / 10 * pixels.shape[0]), int(x / 10 * pixels.shape[1])]

    assert (at(9, 1), at(1, 6)) == (1, 2) and at(1, 1) is np.ma.masked


def test_three_dimensions_are_sliced_along_the_last():
    archive = archive_with(ex.Grid(shape=(2, 2, 5)), [7], [[1, 1, 6.5]])
    slices = [axes for axes in ex.plot.heat_map(archive).axes if axes.images]
    assert [axes.images[0].get_array().count() for axes in slices] == [0, 0, 0, 1, 0]
    assert slices[3].get_title() == "descriptor 2: 6 to 8"


@pytest.mark.parametrize(
    ("cells", "dims"),
    [
        *((ex.Grid(shape=(9,)), 1), (ex.CVT(num_cells=9), 1), (ex.CVT(num_cells=90), 3)),
        *((ex.CVT(num_cells=9), 5), (ex.Unstructured(), 1), (ex.Unstructured(), 2)),
    ],
)
def test_every_kind_of_archive_can_be_drawn(cells, dims, tmp_path):
    rng = np.random.default_rng(0)
    archive = archive_with(cells, rng.random(50), 10 * rng.random((50, dims)))
    ex.plot.heat_map(archive).savefig(tmp_path / "map.png")
    assert len(Image.open(tmp_path / "map.png").getcolors(2**20)) > 100


@pytest.mark.parametrize(
    ("algorithm", "task", "names"),
    [
        (ex.CMAES(), SPHERE, "curves.png"),
        (ex.MAPElites(), ex.tasks.MatchString(target=r"$\x$"), "curves.png archive.png elites.png"),
        (
            ex.MAPElites(population_size=8, encoding=ex.sodarace.Walkers(max_joints=4)),
            ex.tasks.Sodarace(eval_ms=700, terrain=ex.sodarace.Hills()),
            "curves.png archive.png elites.png walker.gif",
        ),
    ],
)
@pytest.mark.slow_except(
    "algorithm0-task0-curves.png", "algorithm1-task1-curves.png archive.png elites.png"
)
def test_saves_the_pictures_that_fit_a_run(algorithm, task, names, key, tmp_path):
    result = ex.run(algorithm, task, key, generations=3)
    paths = ex.plot.save_all(algorithm, task, result, tmp_path)
    assert [path.name for path in paths] == names.split()
    assert Image.open(paths[-1]).n_frames == (15 if "gif" in names else 1)
    np.testing.assert_array_equal(
        ex.plot.curves(result).axes[0].lines[2].get_ydata(), result.history["score"]
    )


def test_an_image_grid_lays_pictures_out_in_reading_order():
    pictures = np.arange(5)[:, None, None] / 10 * np.ones((2, 3))
    (image,) = ex.plot.image_grid(pictures, columns=3).axes[0].images
    np.testing.assert_allclose(image.get_array()[::3, ::4], [[0, 0.1, 0.2], [0.3, 0.4, 1]])
    with pytest.raises(ex.ConfigurationError, match="channels last"):
        ex.plot.image_grid(np.zeros((4, 3, 32, 32)))


@pytest.mark.slow
def test_a_steered_model_of_pictures_gets_its_samples_drawn(key, tmp_path):
    model = ex.diffusion.Model(apply=lambda params, x, t: -x, params=None, shape=(3, 3))
    env = ex.diffusion.Environment(base_model=model, reward=np.mean, discretization_steps=2)
    task, algorithm = ex.diffusion.NoiseTask(environment=env), ex.SNES(population_size=4)
    paths = ex.plot.save_all(algorithm, task, ex.run(algorithm, task, key, generations=2), tmp_path)
    assert [path.name for path in paths] == ["curves.png", "samples.png"]
