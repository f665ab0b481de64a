import re

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.core.philox_on_mesh import high_word, high_word_by_halves
from evojax_elm.engine.checks import checked_arguments
from tests.support import jobs
from tests.support.on_eight_devices import PAIRS, on_eight_devices
from tests.support.toys import SPHERE, Climber


def test_eight_devices_agree_with_one_and_es_sends_no_population():
    *_, sent = on_eight_devices("OpenES", "other_drivers", "sent_by_es")
    # A fitness, a flag and a count for each of 504 places, and one gradient.
    assert 3000 < sent <= 3 * 504 + 3000


@pytest.mark.slow
@pytest.mark.parametrize("name", PAIRS)
def test_every_family_agrees(name):
    assert on_eight_devices(name) == [None]


@pytest.mark.slow
def test_where_rollouts_are_the_cost_eight_devices_each_have_a_sixth_of_it_or_less():
    for record in on_eight_devices("scaling_on_a_flow")[0]:
        assert min(record["MFLOP fall"], record["MB fall"]) >= 6, record


@pytest.mark.parametrize("form", [high_word, high_word_by_halves])
def test_the_high_word_of_a_product(form):
    x, y = np.random.default_rng(0).integers(2**32, size=(2, 1000), dtype=np.uint32)
    x[:2], y[:2] = 2**32 - 1, (2**32 - 1, 1)
    np.testing.assert_array_equal(jax.jit(form)(x, y), x.astype(np.uint64) * y >> 32)


@pytest.mark.parametrize("family", [*jobs.FAMILIES, "smc"])
def test_lowers_for_tpu_and_cuda_without_float64_or_the_host(
    family, key, tmp_path, as_on_an_accelerator
):
    if family == "smc":
        env = ex.diffusion.Environment(
            base_model=ex.diffusion.film_mlp(key, shape=2), reward=np.sum
        )
        function, arguments = lambda: jax.tree.leaves(ex.diffusion.smc(env, key, 8)), ()
    else:
        made = experiment.load(str(jobs.experiment_file(family, tmp_path)))
        pair = checked_arguments(made.algorithm, made.task, key)[:2]
        function, arguments = (
            lambda key: jax.tree.leaves(ex.evolve(*pair, key, generations=2)),
            (key,),
        )
    text = jax.export.export(jax.jit(function), platforms=["tpu", "cuda"])(*arguments).mlir_module()
    assert "stablehlo.while" in text
    assert not re.search(r"[x<]f64>|callback|stablehlo\.(send|recv|infeed|outfeed)", text)


@pytest.mark.parametrize(
    ("algorithm", "task", "most"),
    [
        (ex.NEAT(), ex.tasks.XOR(), 2),  # For a new node's id, and over the species.
        (ex.OpenES(population_size=20_000), SPHERE, 0),
        (ex.CMAES(), SPHERE, 0),
    ],
)
def test_a_generation_seldom_stalls_an_accelerator(
    algorithm, task, most, key, as_on_an_accelerator
):
    state = jax.eval_shape(ex.init, algorithm, task, key)
    program = str(jax.make_jaxpr(ex.step)(algorithm, task, key, state))
    assert len(re.findall(r"= (while|cond)\[", program)) <= most


@pytest.mark.slow
def test_the_forms_for_an_accelerator_solve_xor(key, as_on_an_accelerator):
    result = ex.run(ex.NEAT(), ex.tasks.XOR(), key, generations=100, target=1.0)
    outputs = result.best.phenotype(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
    assert (outputs[:, 0] > 0.5).tolist() == [False, True, True, False]
    assert result.history["species"].max() > 1


@pytest.mark.parametrize(
    ("task", "mesh", "message"),
    [
        (SPHERE, 8, "jax.make_mesh"),
        (ex.tasks.minimize(np.sum, shape=2, host=True), "real", "leave mesh= out"),
    ],
)
def test_mistakes_are_named(task, mesh, message, key):
    mesh = jax.make_mesh((1,), ("devices",)) if mesh == "real" else mesh
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.run(Climber(), task, key, generations=1, mesh=mesh)
