"""How well the sampler and each way of steering it do."""

import functools
import time

import jax
import numpy as np
from scipy.spatial.distance import cdist, pdist

import evojax_elm as ex
from evojax_elm import diffusion
from evojax_elm.diffusion.handwriting import ink_and_slant
from tests.support.mixtures import BASE, PROBLEMS

_KEY, _FRESH = jax.random.key(0), jax.random.key(1)
_DRAWS, _DIGIT, _POPULATION = 256, 3, 64
# A step of adjoint matching calls the model twice, and differentiates it at twice that cost.
_CALLS_A_GRADIENT = 4


def accuracy() -> list[dict[str, object]]:
    """Beside Euler-Maruyama on the same drift, which also calls the model once a step."""

    @jax.jit
    def euler(env: diffusion.Environment, noises: jax.Array, times: jax.Array) -> jax.Array:
        def step(x, terms):
            t, noise, dt = *terms, times[1] - times[0]
            x += dt * env.drift(x, t)[0] + dt**0.5 * env.diffusion(x, t) * noise
            return x, x

        return jax.lax.scan(step, noises[0], (times[:-1], noises[1:]))[1]

    records = []
    for schedule in (diffusion.Linear(), diffusion.Cosine(), diffusion.DDPM()):
        env = diffusion.Environment(
            base_model=BASE.model(schedule=schedule), discretization_steps=10
        )
        paths = env.sample(_KEY, 200_000, record=True)
        noises = jax.random.normal(_KEY, paths.trajectory.shape)
        alpha, beta = schedule.weights(paths.timesteps[1])
        first = float(alpha**2 * BASE.covariance.item() + beta**2)
        both = {"sample": paths.trajectory[1:], "Euler": euler(env, noises, paths.timesteps)}
        records += [
            {
                "schedule": type(schedule).__name__,
                "integrator": name,
                "mean, % off": 100 * float(states[-1].mean() / BASE.mean.item() - 1),
                "variance, % off": 100 * float(states[-1].var() / BASE.covariance.item() - 1),
                "after one step, % off": 100 * float(states[0].var() / first - 1),
            }
            for name, states in both.items()
        ]
    return records


def learnt_controls() -> list[dict[str, object]]:
    """The share of the gap between the uncontrolled cost and -log Z that is closed."""

    def evolved(algorithm: ex.Algorithm, env: diffusion.Environment, key: jax.Array):
        task = diffusion.ControlTask(environment=env)
        return task.controlled(ex.run(algorithm, task, key, generations=300).best.phenotype)

    methods = {"adjoint_matching": lambda env, key: diffusion.adjoint_matching(env, key)[0]} | {
        kind.__name__: functools.partial(evolved, kind()) for kind in (ex.OpenES, ex.PGPE, ex.NEAT)
    }
    records = []
    for name, learn in methods.items():
        for reward, problem in PROBLEMS.items():
            env, closed, seconds = problem.environment(), [], []
            before = float(env.sample(_FRESH, 200_000).costs.mean())
            for seed in range(3):
                began = time.perf_counter()
                controlled = learn(env, jax.random.key(seed + 2))
                seconds.append(time.perf_counter() - began)
                after = float(controlled.sample(_FRESH, 200_000).costs.mean())
                closed.append(100 * (before - after) / (before + problem.log_z))
            figures = {"closed %": np.median(closed), "least %": min(closed), "s": min(seconds)}
            records.append({"method": name, "reward": reward} | figures)
    return records


def equal_calls() -> list[dict[str, object]]:
    """Each method makes 256 pictures of a 3 from a budget that includes its training."""
    from sklearn.datasets import load_digits
    from sklearn.svm import SVC

    data = load_digits()
    real = data.data / 16
    judge, threes = SVC().fit(real, data.target), real[data.target == _DIGIT]
    env = diffusion.digits(_DIGIT).replace(reward_scale=5.0)

    def record(name: str, calls: int, make) -> dict[str, object]:
        began = time.perf_counter()
        draws = jax.block_until_ready(make())
        seconds, pictures = time.perf_counter() - began, np.reshape(draws.sample, (-1, 64))
        return {
            "model calls": f"{calls * _DRAWS * env.discretization_steps:,}",
            "method": name,
            "reward": float(draws.rewards.mean()),
            "3s by another classifier, %": 100 * np.mean(judge.predict(pictures) == _DIGIT),
            "distinct": len(np.unique(pictures, axis=0)),
            "spread, % of real 3s'": 100 * pdist(pictures).mean() / pdist(threes).mean(),
            "to the nearest real digit": cdist(pictures, real).min(1).mean(),
            "s": seconds,
        }

    records = [record("unsteered", 1, lambda: env.sample(_KEY, _DRAWS))]
    for each in (16, 1024):
        records += [record(name, each, make) for name, make in _methods(env, each).items()]
    return records


def _methods(env: diffusion.Environment, each: int) -> dict[str, object]:
    """Each spends `each` paths for every draw that it returns."""
    spare = (each - 1) * _DRAWS

    def adjoint():
        steps = spare // (_CALLS_A_GRADIENT * 16)
        controlled, _ = diffusion.adjoint_matching(env, _KEY, steps=steps, batch_size=16)
        return controlled.sample(_FRESH, _DRAWS)

    def control():
        scoring = ex.Scoring(contenders=1, repeats=1, every=10**6)  # 12 evaluations in all.
        task = diffusion.ControlTask(environment=env, samples=8, scoring=scoring)
        algorithm = ex.SepCMAES(
            population_size=_POPULATION, encoding=ex.MLP(hidden=4), init_mean=0.0, sigma=0.2
        )
        result = ex.run(algorithm, task, _KEY, evaluations=spare // task.samples - 12)
        return task.controlled(result.best.phenotype).sample(_FRESH, _DRAWS)

    def archive():
        bounds = (0.2, -0.4), (0.4, 0.4)
        task = diffusion.NoiseTask(
            environment=env, descriptor=ink_and_slant, descriptor_bounds=bounds
        )
        algorithm = ex.MAPElites(cells=ex.Grid(shape=(16, 16)), population_size=_POPULATION)
        elites = ex.run(algorithm, task, _KEY, evaluations=spare).state.archive
        return task.decoded(elites.genomes[elites.table()["cell"]])

    return {
        "best_of_n": lambda: diffusion.best_of_n(env, _KEY, _DRAWS, candidates=each),
        "smc": lambda: diffusion.smc(env, _KEY, each * _DRAWS).resampled(_FRESH, _DRAWS),
        "svdd": lambda: diffusion.svdd(env, _KEY, _DRAWS, candidates=each),
        "adjoint_matching": adjoint,
        "ControlTask, SepCMAES": control,
        "NoiseTask, MAPElites": archive,
    }


ROWS = {
    "diffusion-accuracy": accuracy,
    "diffusion-control": learnt_controls,
    "diffusion-steering": equal_calls,
}
