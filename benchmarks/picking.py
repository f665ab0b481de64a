"""Selection by a person: the critic against a scripted chooser, and the page's delay."""

import concurrent.futures
import queue
import shutil
from collections.abc import Callable

import jax
import numpy as np

import evojax_elm as ex
from evojax_elm.cli.experiment import load

_SEEDS, _MOST_PICKS, _TIMED_PICKS = 20, 80, 30
_TIME_A_PICK = """async () => {
    const heading = document.getElementById("status"), began = performance.now();
    const watch = done => new MutationObserver(done).observe(heading, {childList: true});
    const changed = new Promise(watch);
    document.querySelectorAll("main button")[4].click();
    await changed;
    await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""


def _picks_needed(task: ex.Task, error: Callable, close: float, seed: int, **settings: int) -> int:
    def chooser(shown: ex.interactive.Shown) -> object:
        errors = np.asarray(error(shown.phenotypes))
        return None if errors.min() < close else errors.argmin()

    algorithm = ex.Interactive(chooser=chooser, **settings)
    return len(ex.run(algorithm, task, jax.random.key(seed), calls=_MOST_PICKS).state.picks)


def critic() -> list[dict[str, object]]:
    box = ex.tasks.maximize(
        lambda x: (0.0, x), shape=6, bounds=(-1, 1), descriptor_bounds=(-np.ones(6), 1)
    )
    pattern, (y, x) = ex.tasks.Pattern(), np.indices((16, 16)) / 15
    point, picture = np.linspace(-0.6, 0.7, 6), np.stack([x, 0 * x + 0.15, 1 - y], -1)
    records = []
    for name, task, gap, close in (
        ("a point in 6 dimensions", box, lambda each: each - point, 0.08),
        ("a picture", pattern, lambda each: pattern.picture(each, 16) - picture, 0.17),
    ):
        error = jax.jit(jax.vmap(lambda each, gap=gap: (gap(each) ** 2).mean() ** 0.5))
        record = {"hidden preference": name, "RMS error": close}
        for column, settings in (("with the critic", {}), ("alone", {"generations_between": 0})):
            picks = [_picks_needed(task, error, close, seed, **settings) for seed in range(_SEEDS)]
            record |= {f"median picks {column}": np.median(picks), f"mean {column}": np.mean(picks)}
        records.append(record)
    return records


def delay() -> list[dict[str, object]]:
    if not shutil.which("chromium"):
        return [{"note": "chromium is absent"}]
    from tests.support.browser import tab

    records = []
    for name in ("pick-pictures", "pick-walkers"):
        preset, addresses = load(name), queue.Queue()
        algorithm = preset.algorithm.replace(chooser=ex.interactive.Page(announce=addresses.put))
        with concurrent.futures.ThreadPoolExecutor() as threads, tab() as page:
            threads.submit(ex.run, algorithm, preset.task, preset.key, **preset.options)
            page.goto(addresses.get())
            page.get_by_text("Pick 1").wait_for()
            times = [page.evaluate(_TIME_A_PICK) for _ in range(_TIMED_PICKS)]
            page.get_by_text("Finish").click()
        figures = {"first ms": times[0], "median ms": np.median(times), "longest ms": max(times)}
        records.append({"preset": name} | figures)
    return records


ROWS = {"picking": critic, "picking-delay": delay}
