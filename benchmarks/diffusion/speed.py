"""Sampling one trained network through each interface, and through diffusiongym."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import jax
import loky
import numpy as np
from scipy.stats import wasserstein_distance

import evojax_elm as ex
from benchmarks import peers
from benchmarks.speed import compile_times

_ROUNDS = 7


def side_by_side(
    calls: dict[str, Callable[[], object]],
    rounds: int,
    when_ready: Callable[[], None] = lambda: None,
) -> list[dict[str, object]]:
    """The calls take turns, so that a change in the machine's speed meets them all."""
    records, seconds = {}, {name: [] for name in calls}
    for name, call in calls.items():
        with compile_times() as compiling:
            call()
        records[name] = {"library": name, "compile s": float(sum(map(sum, compiling.values())))}
    when_ready()
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.3)  # PyTorch's threads spin for a while after their work.
            began = time.perf_counter()
            jax.block_until_ready(call())
            seconds[name].append(time.perf_counter() - began)
    return [records[name] | {"ms": 1000 * statistics.median(seconds[name])} for name in calls]


def with_speed_ups(records: list[dict[str, object]], peer: str) -> list[dict[str, object]]:
    if records[-1]["library"] != peer:
        return [*records, {"library": peer, "note": "absent"}]
    *ours, theirs = records
    return [*(record | {"speed-up": theirs["ms"] / record["ms"]} for record in ours), theirs]


def sampling(
    dims: int, n: int, steps: int, when_ready: Callable[[], None] = lambda: None, **sizes: int
) -> list[dict[str, object]]:
    key, random = jax.random.key(0), np.random.default_rng(0)
    data = np.where(random.random((2**15, 1)) < 0.5, [1.0], [0.4]) * np.ones(dims)
    data = data * random.standard_normal(data.shape) + 3 * (data < 1)
    model, _ = ex.diffusion.train(ex.diffusion.film_mlp(key, shape=dims, **sizes), key, data)
    env = ex.diffusion.Environment(base_model=model, discretization_steps=steps)
    samplers = {
        "sample": lambda n: env.sample(key, n).sample,
        "sample, recorded": lambda n: env.sample(key, n, record=True).trajectory[-1],
        "batch_sample": lambda n: env.batch_sample(key, n, 256).sample,
    }
    if peer := peers.load("diffusiongym:sampler"):
        samplers["diffusiongym"] = peer(model, steps)
    calls = {name: lambda draw=draw: draw(n) for name, draw in samplers.items()}
    records = with_speed_ups(side_by_side(calls, _ROUNDS, when_ready), "diffusiongym")
    for record, draw in zip(records, samplers.values(), strict=False):
        record["final score"] = -wasserstein_distance(draw(8192)[:, 0], data[:, 0])
    return records


def unet() -> list[dict[str, object]]:
    """One call on eight images."""
    name = "google/ddpm-cifar10-32"
    try:
        model = ex.diffusion.load_unet(name)
    except ex.ConfigurationError as error:
        return [{"library": "all", "note": f"absent: {error}"}]
    images = np.random.default_rng(0).standard_normal((8, 32, 32, 3), np.float32)
    forward = jax.jit(lambda model, x, step: jax.vmap(lambda x: model(x, 0.999 - step / 1000))(x))
    calls = {"load_unet": lambda step=499: forward(model, images, step)}
    if peer := peers.load("diffusers:unet"):
        theirs = peer(name)
        calls["diffusers"] = lambda step=499: theirs(images, step)
    records = with_speed_ups(side_by_side(calls, _ROUNDS), "diffusers")
    if peer:
        gaps = [calls["load_unet"](step) - calls["diffusers"](step) for step in (0, 17, 499, 999)]
        records[0]["largest difference"] = float(np.abs(gaps).max())
    return records


def memory() -> list[dict[str, object]]:
    """How far a new process's peak rises above that of one batch, with states of 64 numbers."""
    records = []
    for n, batch_size in ((2**12, 512), (2**15, 512), (2**18, 512)):
        with loky.ProcessPoolExecutor(1) as pool:
            growth, result = pool.submit(_peak_growth, n, batch_size).result()
        records.append({"n": n, "batch": batch_size, "peak rise, MB": growth, "result, MB": result})
    return records


def _peak_growth(n: int, batch_size: int) -> tuple[float, float]:
    key = jax.random.key(0)
    env = ex.diffusion.Environment(base_model=ex.diffusion.film_mlp(key, shape=64))
    env.batch_sample(key, batch_size, batch_size)
    before = _peak()
    result = env.batch_sample(key, n, batch_size)
    growth = _peak() - before
    return growth / 1e6, sum(leaf.nbytes for leaf in jax.tree.leaves(result)) / 1e6


def _peak() -> int:
    """In bytes, on Linux. `getrusage` would count the parent's peak too."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


ROWS = {
    "diffusion": lambda: sampling(1, 1024, 100),
    "diffusion-small": lambda: sampling(2, 50, 10, width=96, depth=2),
    "diffusion-large": lambda: sampling(40, 6000, 25, width=384, depth=4),
    "diffusion-unet": unet,
    "diffusion-memory": memory,
}
