"""What cannot fit is refused before anything is allocated."""

import jax
import jax.numpy as jnp
import pytest

import evojax_elm as ex
from evojax_elm.engine import threads
from tests.support.toys import SPHERE, Climber

REFUSAL = r"needs about [\d,.]+ GB, and the device has [\d,.]+ GB; (lower|use fewer|start smaller)"


def hungry(x):
    return jnp.sort(jnp.outer(x, x), 1)[:, 7].sum()


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [
        (ex.NEAT(population_size=10**9), ex.tasks.XOR()),
        (ex.NEAT(encoding=ex.Graph(start=ex.graph.Layered(hidden=(10**6,) * 2))), ex.tasks.XOR()),
        (ex.DifferentialEvolution(population_size=10**6), ex.tasks.minimize(hungry, shape=10**6)),
    ],
)
def test_a_state_is_refused_before_compiling(algorithm, task, key, compilations):
    with compilations() as compiled, pytest.raises(ex.ConfigurationError, match=REFUSAL):
        ex.run(algorithm, task, key, generations=1)
    assert "jit(_init)" not in compiled


@pytest.mark.parametrize("drive", [ex.run, ex.evolve, ex.sweep])
@pytest.mark.parametrize("cores", [1, 2])
def test_the_memory_of_the_task_counts_too(drive, cores, key, monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: cores)
    with pytest.raises(ex.ConfigurationError, match=REFUSAL):
        drive(Climber(), ex.tasks.minimize(hungry, shape=300_000), key, generations=1)


def test_so_does_the_history_of_a_sweep(key):
    with pytest.raises(ex.ConfigurationError, match=REFUSAL):
        ex.sweep(Climber(), SPHERE, key, generations=10**7, seeds=10**5)


@pytest.mark.parametrize("parts", [1, 2])
def test_the_compiler_is_asked_once_however_many_chunks_follow(parts, key, monkeypatch):
    asked = []
    monkeypatch.setattr(threads, "parts_for", lambda *_: parts)
    ex.run(Climber(), SPHERE, key, generations=1)
    monkeypatch.setattr(jax.stages.Compiled, "memory_analysis", lambda self: asked.append(self))
    assert ex.run(Climber(), SPHERE, key, generations=20).generations == 20 and not asked
