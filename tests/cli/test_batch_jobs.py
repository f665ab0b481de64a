"""Real processes, with real signals."""

import os
import signal
import time

import pytest

import evojax_elm as ex
from tests.support import jobs
from tests.support.toys import assert_trees_close

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")


@pytest.fixture(autouse=True)
def own_compilation_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_job_that_is_killed_ends_as_if_undisturbed(tmp_path):
    jobs.killed_again_and_again("qd", tmp_path, kills=3)


@pytest.mark.slow
@pytest.mark.parametrize("family", jobs.FAMILIES)
def test_twenty_kills_change_no_bit(family, tmp_path):
    assert jobs.killed_again_and_again(family, tmp_path, kills=20) >= 3


@pytest.mark.parametrize(
    "family",
    [
        name if name == "qd" else pytest.param(name, marks=pytest.mark.slow)
        for name in jobs.FAMILIES
    ],
)
@pytest.mark.slow
def test_two_hosts_agree_with_one_device_and_survive_a_sigterm_to_one(family, tmp_path):
    out, command = tmp_path / "hosts", ("run", jobs.experiment_file(family, tmp_path))
    every = "--set", "checkpoints.every=3", "--set", "checkpoints.keep=none"
    hosts = jobs.on_two_hosts(*command, "--out", out, "--set", "generations=100_000", *every)
    try:
        jobs.wait_until(lambda: jobs.newest(out), hosts[0])
        hosts[1].send_signal(signal.SIGTERM)
        began = time.monotonic()
        for host in hosts:
            jobs.finish(host, 143)
        assert time.monotonic() - began < 30
        stopped = jobs.newest(out)
        assert len((out / "history.csv").read_text().splitlines()) == stopped + 1

        hosts = jobs.on_two_hosts("resume", out, "--trust", "--set", f"generations={stopped + 3}")
        first, second = map(jobs.finish, hosts)
        assert "best fitness" in first and "best fitness" not in second
    finally:
        for host in hosts:
            host.kill()

    # The rest on one device, and all of it again on one.
    made = jobs.experiment.load(str(command[1]))
    arguments = made.algorithm, made.task, made.key
    resumed = ex.run(*arguments, generations=stopped + 5, out=out)
    assert_trees_close(resumed, ex.run(*arguments, generations=stopped + 5), 2e-3)
