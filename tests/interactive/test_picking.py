import concurrent.futures
import contextlib
import http.client
import json
import queue
import shutil
import urllib.parse

import jax
import numpy as np
import pytest
import scipy.optimize

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.interactive import Page, Shown
from evojax_elm.interactive.critic import fitted
from tests.support import browser
from tests.support.stored_runs import FOLDER
from tests.support.toys import assert_trees_equal
from tests.support.writers import HILL


def described(x):
    return 0.0, x


BOX = ex.tasks.maximize(described, shape=6, bounds=(-1, 1), descriptor_bounds=(-np.ones(6), 1))
FORGERY = (
    """url => fetch(url, {method: "POST", mode: "no-cors", body: '{"number":0,"picked":[0]}'})"""
)
LIKED = np.linspace(-0.6, 0.7, 6)


def nearest(shown):
    np.testing.assert_allclose(shown.phenotypes, shown.descriptors, atol=1e-6)
    return np.square(shown.descriptors - LIKED).sum(1).argmin()


@pytest.mark.slow
def test_the_critic_needs_fewer_picks_than_selection_alone():
    def picks_needed(seed, between):
        def chooser(shown):
            return None if np.abs(shown.descriptors - LIKED).max(1).min() < 0.15 else nearest(shown)

        algorithm = ex.Interactive(chooser=chooser, generations_between=between)
        return len(ex.run(algorithm, BOX, jax.random.key(seed), calls=150).state.picks)

    alone, guided = (np.median([picks_needed(seed, x) for seed in range(7)]) for x in (0, 3))
    assert guided < 0.6 * alone


def test_the_critic_is_the_likeliest_one_and_can_overrule_the_reward():
    rng = np.random.default_rng(0)
    shown = [(rng.normal(size=5), rng.uniform(-0.5, 0.5, (5, 1))) for _ in range(60)]
    critic = fitted([(f, x, [np.argmax(-f - 40 * (x[:, 0] - 0.2) ** 2)]) for f, x in shown])
    peak = scipy.optimize.minimize_scalar(lambda x: -critic(0, np.array([x]))).x
    assert critic.reward < 0 and peak == pytest.approx(0.2, abs=0.05)


def test_the_best_is_the_last_pick_and_picks_outlive_a_kill(key, tmp_path):
    asked = []

    def chooser(shown):
        asked.append(shown)
        return [] if shown.number == 2 else [nearest(shown)]

    algorithm, policy = ex.Interactive(chooser=chooser), ex.Checkpoints(every=7)
    result = ex.run(algorithm, BOX, key, calls=5, out=tmp_path, checkpoints=policy)
    np.testing.assert_array_equal(result.best.genome, asked[-1].phenotypes[nearest(asked[-1])])
    np.testing.assert_array_equal(asked[3].phenotypes[0], asked[1].phenotypes[nearest(asked[1])])
    assert [len(each.picked) for each in ex.load(tmp_path).state.picks] == [1, 1, 0, 1, 1]
    assert ex.load(tmp_path).stop == result.stop == "calls"
    for generation in ex.kept_generations(tmp_path)[1:]:
        shutil.rmtree(tmp_path / "checkpoints" / str(generation))
    resumed = ex.run(algorithm, BOX, key, calls=5, out=tmp_path)
    assert len(asked) == 5
    assert_trees_equal(resumed, result)


def test_a_stored_run_keeps_opening_and_resuming(key, tmp_path):
    loaded = ex.load(out := shutil.copytree(FOLDER / "picks", tmp_path / "run"))
    assert [each.picked for each in loaded.state.picks] == [(1,)] * 2
    algorithm, policy = ex.Interactive(chooser=lambda shown: 0), ex.Checkpoints(check_code=False)
    resumed = ex.run(algorithm, HILL, key, calls=3, out=out, checkpoints=policy)
    np.testing.assert_array_equal(resumed.best.genome, loaded.best.genome)


def test_a_task_with_nothing_valid_ends_the_run(key):
    task = ex.tasks.maximize(lambda x: np.nan, shape=1)
    with pytest.raises(ex.ConfigurationError, match="nothing to show"):
        ex.run(ex.Interactive(chooser=nearest), task, key, calls=1)


@pytest.mark.parametrize("answer", [9, -1, 0.5, "a"])
def test_a_faulty_chooser_loses_no_earlier_pick(answer, key):
    algorithm = ex.Interactive(chooser=lambda shown: answer if shown.number == 2 else 0)
    with pytest.raises(ex.ModelError, match="chooser") as caught:
        ex.run(algorithm, BOX, key, calls=5)
    assert len(caught.value.result.state.picks) == 2


@pytest.mark.parametrize(
    ("task", "message"), [(BOX, "function as the chooser"), (ex.tasks.CartPole(), "fixed episodes")]
)
def test_a_task_that_cannot_be_shown_is_refused(task, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.run(ex.Interactive(), task, key, calls=1)


@contextlib.contextmanager
def offering(count):
    """A page with plain pictures. Gives its address, and the future of `count` answers."""
    addresses, pictures = queue.Queue(), np.zeros((4, 2, 2, 3))
    with (
        concurrent.futures.ThreadPoolExecutor() as threads,
        Page(announce=addresses.put).opened(ex.tasks.ImageOptim(), lambda: ended) as choose,
    ):
        ended, shown = False, (Shown(x, pictures, np.zeros(4), None) for x in range(count))
        try:
            yield urllib.parse.urlsplit(addresses.get()), threads.submit(list, map(choose, shown))
        finally:
            ended = True


def test_only_the_page_itself_can_pick():
    with offering(2) as (address, answers):

        def status(body, path=address.path + "pick", method="POST", **headers):
            with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
                usual = {"Origin": f"http://{address.netloc}"}
                connection.request(method, path, json.dumps(body), usual | headers)
                return connection.getresponse().status

        good, rebound = {"number": 0, "picked": [1]}, f"other.test:{address.port}"
        assert address.hostname == "127.0.0.1"
        assert status(None, address.path + "candidates", "GET") == 200
        assert status(None, "/candidates", "GET") == status(good, "/pick") == 403
        assert status(None, address.path + "../page.py", "GET") == 403
        assert status(good, Origin="http://127.0.0.1:1") == status(good, Origin="null") == 403
        assert status(good, Host=rebound, Origin=f"http://{rebound}") == 403
        assert {status(good | {"picked": bad}) for bad in ([4], [-1], ["1"], 1)} == {400}
        assert status(good | {"picked": [3]}) == status(good) == 200  # The second is too late.
        with pytest.raises(TimeoutError):
            answers.result(0.05)
    assert answers.result() == [[3], None]


@pytest.mark.parametrize("name", ["pictures", pytest.param("walkers", marks=pytest.mark.slow)])
def test_a_person_picks_in_a_browser_and_another_site_cannot(name, key):
    made, addresses = experiment.load(f"pick-{name}"), queue.Queue()
    algorithm = made.algorithm.replace(chooser=Page(announce=addresses.put))
    with concurrent.futures.ThreadPoolExecutor() as threads, browser.tab() as page:
        running = threads.submit(ex.run, algorithm, made.task, key, calls=9)
        page.goto(address := addresses.get(timeout=60))
        try:
            page.get_by_text("Pick 1").wait_for()
            pixels = "all => all.map(canvas => canvas.toDataURL())"
            assert len(set(page.eval_on_selector_all("canvas", pixels))) == 9

            with offering(0) as (site, _):  # Another origin on loopback, which knows the secret.
                (other := page.context.browser.new_page()).goto(f"http://{site.netloc}/")
                with other.expect_response(address + "pick") as refusal:
                    other.evaluate(FORGERY, address + "pick")
                assert refusal.value.status == 403

            page.get_by_label("Candidate 2").click(modifiers=["Shift"])
            page.get_by_label("Candidate 5").click()
            page.get_by_text("Pick 2").wait_for()
            page.get_by_text("None of these").click()
            page.get_by_text("Pick 3").wait_for()
        finally:
            page.get_by_text("Finish").click()
        page.get_by_text("has ended").wait_for()
    result = running.result()
    assert result.stop == "chooser" and [x.picked for x in result.state.picks] == [(1, 4), ()]
