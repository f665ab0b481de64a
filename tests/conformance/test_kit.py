"""Everything bundled conforms, and each kind of fault is caught."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber


@pytest.mark.parametrize(
    "algorithm", [Climber(), ex.NEAT(population_size=24)], ids=["Climber", "NEAT"]
)
@pytest.mark.slow_except("Climber")
def test_algorithms_conform(algorithm):
    ex.check_algorithm(algorithm)


@pytest.mark.parametrize(
    "task",
    [
        SPHERE,
        NOISY_SPHERE,
        ex.tasks.XOR(),
        ex.tasks.CartPole(episodes=2, common_episodes=True),
        pytest.param(ex.tasks.DoublePole(velocities=False), marks=pytest.mark.slow),
        ex.tasks.Supervised(inputs=np.eye(3), targets=[0, 1, 2], loss="cross_entropy"),
    ],
    ids=lambda task: task.label,
)
@pytest.mark.slow_except("sphere", "noisy_sphere", "XOR", "Supervised")
def test_tasks_conform(task):
    ex.check_task(task)


class UsesNumpyRandom(Climber):
    def ask(self, key, state):
        return state["mean"] + np.random.default_rng().normal(size=(20, 4)), state


class ChangesItsArgument(Climber):
    def tell(self, key, state, candidates, evaluation):
        state["mean"] = state["mean"] + 1
        return state, {}


class GrowsItsState(Climber):
    def tell(self, key, state, candidates, evaluation):
        return state | {"last": evaluation.fitness}, {}


class ChangesADtype(Climber):
    def tell(self, key, state, candidates, evaluation):
        return {"mean": state["mean"].astype(int)}, {}


class BranchesInPython(Climber):
    def tell(self, key, state, candidates, evaluation):
        return ({"mean": candidates[0]} if evaluation.valid.any() else state), {}


class ReusesAKey(Climber):
    def ask(self, key, state):
        return jax.random.normal(key, (20, 4)) * jax.random.uniform(key, (20, 1)), state


class TrustsFitness(Climber):
    def tell(self, key, state, candidates, evaluation):
        return {"mean": evaluation.fitness @ candidates}, {}


class DividesByTheSpread(Climber):
    def tell(self, key, state, candidates, evaluation):
        fitness = jnp.where(evaluation.valid, evaluation.fitness, 0)
        return {"mean": (fitness / fitness.std()) @ candidates}, {}


class Miscounts(Climber):
    def ask(self, key, state):
        return jnp.zeros((3, 4)), state


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (UsesNumpyRandom, "ask gave two results for one key"),
        (ChangesItsArgument, "tell changed its argument"),
        (GrowsItsState, "changed the state's structure, at .'last'."),
        (ChangesADtype, r"from float32\[4\] to int32\[4\]"),
        (BranchesInPython, "tell fails under jit"),
        (ReusesAKey, "one key for two draws"),
        (TrustsFitness, "after partly invalid fitness"),
        (DividesByTheSpread, "after tied fitness"),
        (Miscounts, "must give 20 candidates"),
    ],
)
def test_faulty_algorithms_are_caught(faulty, message):
    with pytest.raises(ex.ConformanceError, match=message):
        ex.check_algorithm(faulty())


def task_with(evaluate, **members):
    members = {"spec": ex.VectorSpec(shape=(2,)), "evaluate": staticmethod(evaluate)} | members
    return type("Faulty", (ex.Task,), members)()


def on_the_host(key, x):
    scalar = jax.ShapeDtypeStruct((), jnp.float32)
    return ex.Evaluation(fitness=jax.pure_callback(np.sum, scalar, x, vmap_method="sequential"))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (task_with(lambda key, x: x.sum()), "must return an Evaluation"),
        (task_with(lambda key, x: ex.Evaluation(fitness=x)), "one number as fitness"),
        (task_with(lambda key, x: ex.Evaluation(fitness=jax.random.normal(key))), "set noisy"),
        (task_with(lambda key, x: ex.Evaluation(fitness=float(x[0]))), "fails under jit"),
        (task_with(lambda key, x: ex.Evaluation(fitness=0, descriptor=x)), "descriptor of shape"),
        (task_with(on_the_host), "calls back to the host"),
        (
            task_with(
                lambda key, x: ex.Evaluation(fitness=x.sum()),
                initial_state=lambda _: 0.0,
                next_state=lambda _, state, evaluation: evaluation.fitness.mean(),
            ),
            "after invalid fitness",
        ),
    ],
)
def test_faulty_tasks_are_caught(task, message):
    with pytest.raises(ex.ConformanceError, match=message):
        ex.check_task(task)
