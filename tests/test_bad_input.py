"""Every public constructor and function names a mistake, where it is made."""

import dataclasses
import inspect

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.settings import Settings
from tests.support.toys import SPHERE, Climber

PACKAGES = (ex, ex.tasks, ex.graph, ex.neat, ex.es, ex.qd, ex.diffusion, ex.programs, ex.sodarace)
CLASSES = {
    name: kind
    for package in PACKAGES
    for name in package.__all__
    if isinstance(kind := getattr(package, name), type)
    and issubclass(kind, Settings)
    and not inspect.isabstract(kind)
    and name not in ("Brax", "Playground")
}
MIXTURE = ex.diffusion.GaussianMixture()
STEERED = {"environment": ex.diffusion.Environment(base_model=MIXTURE, reward=np.sum)}
NEEDED = {
    "ControlTask": STEERED,
    "NoiseTask": STEERED,
    "Gymnasium": {"name": "CartPole-v1"},
    "Gymnax": {"name": "CartPole-v1"},
    "Supervised": {"inputs": [1, 2], "targets": [1, 2]},
}
ODD = (-1, np.nan, "x", [], None, {"a": 1}, 1j, object(), *map(np.array, ([], ["a"], [[1, 2]])))


@pytest.mark.parametrize("name", sorted(CLASSES))
def test_a_constructor_takes_a_value_or_refuses_it_in_its_own_words(name):
    fields, refusals = dataclasses.fields(CLASSES[name]), []
    required = [x for x in fields if x.default is x.default_factory is dataclasses.MISSING]
    given = NEEDED.get(name) or dict.fromkeys(x.name for x in required)
    for field in (x.name for x in fields if not x.name.startswith("_")):
        for value in ODD:
            try:
                CLASSES[name](**given | {field: value})
            except ex.ConfigurationError as error:
                refusals.append(str(error))
    assert refusals or not fields
    assert all("\n" not in message for message in refusals)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda key: ex.MAPElites(emitter=ex.Gaussian), r"is a class; .* Gaussian\(\)"),
        (lambda key: ex.CMAES(init_mean=1j), "not an array of real numbers"),
        (lambda key: ex.init(ex.SNES(sigma=np.ones(3)), SPHERE, key), "SNES.sigma has shape"),
        (lambda key: ex.step(Climber, SPHERE, key, ex.init(Climber(), SPHERE, key)), "algorithm"),
        (lambda key: ex.check_task(ex.tasks.XOR), "instance of Task"),
        (lambda key: ex.check_algorithm(ex.SNES), "instance of Algorithm"),
        (lambda key: ex.SNES().init(0, SPHERE.spec), "jax.random.key"),
        (lambda key: ex.sweep(Climber(), SPHERE, key, generations=1, vary=[1]), "vary is"),
        (lambda key: ex.Evaluation(fitness="x"), "give numbers"),
        (lambda key: ex.tasks.minimize(lambda x: 1j * x, shape=1).evaluate(key, 1), "complex"),
        (lambda key: ex.graph.read(None), "the path is None"),
        (lambda key: ex.graph.from_dict(3), "valid dictionary;"),
        (lambda key: ex.plot.curves(ex.sweep), "instance of Result"),
        (lambda key: ex.plot.save_all(None, None, None, __file__), "cannot write"),
        (lambda key: ex.sodarace.simulate({"joints": []}), "Walker.from_dict"),
        (lambda key: ex.tasks.minimize(sum, shape=(10**6, 10**6), bounds=(0, 1)), "4,000.0 GB"),
        (lambda key: ex.sodarace.Walkers(max_joints=10**6), "GB; lower max_joints"),
        (lambda key: ex.diffusion.film_mlp(key, shape=2, width=10**6), "GB; lower width"),
        (lambda key: STEERED["environment"].batch_sample(key, 2 * 10**9, 1, record=True), "GB"),
    ],
)
def test_a_mistake_is_named(mistake, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        mistake(key)


def test_a_setting_under_vmap_is_one_number(key):
    states = jax.vmap(lambda x: ex.init(ex.SNES(sigma=x), SPHERE, key))(np.array([0.1, 0.2]))
    np.testing.assert_allclose(states.sigma[:, 0], [0.1, 0.2])


def test_load_refuses_another_algorithm_than_the_run_s(key, tmp_path):
    ex.run(ex.SNES(), SPHERE, key, generations=1, out=tmp_path)
    with pytest.raises(ex.ConfigurationError, match=r"is es\.SNES, not NEAT"):
        ex.load(tmp_path, algorithm=ex.NEAT())
