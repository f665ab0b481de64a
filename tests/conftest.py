import contextlib
import os
import signal

import jax
import pytest


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without.
    # The quick tests run most programs once, so compiling is nearly all of their time.
    if config.option.markexpr not in ("slow", "docs"):
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (quick := item.get_closest_marker("slow_except")) and item.callspec.id not in quick.args:
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="module")
def release_compiled_programs():
    """Each maps some memory, and Linux allows a process only 65,530 such maps."""
    yield
    jax.clear_caches()


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def as_on_an_accelerator(monkeypatch):
    jax.clear_caches()
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    yield
    jax.clear_caches()


@pytest.fixture(params=["here", "as on an accelerator"])
def either_device(request):
    if request.param != "here":
        request.getfixturevalue("as_on_an_accelerator")


@pytest.fixture
def compilations():
    """A context manager that gives the list of programs compiled inside it."""

    @contextlib.contextmanager
    def watch():
        compiled = []

        def note(event, _seconds, **details):
            if event == "/jax/core/compile/backend_compile_duration":
                compiled.append(details.get("fun_name"))

        jax.monitoring.register_event_duration_secs_listener(note)
        try:
            yield compiled
        finally:
            jax.monitoring.unregister_event_duration_listener(note)

    return watch
