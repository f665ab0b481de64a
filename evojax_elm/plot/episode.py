"""What a controller saw and did."""

from typing import Any

import jax
import numpy as np

from evojax_elm.core.network import Network
from evojax_elm.core.settings import checked
from evojax_elm.plot.canvas import panels
from evojax_elm.tasks import Control

_MOST_STEPS, _MOST_LINES = 1000, 10


def episode(task: Control, network: Network) -> Any:
    """Its first observations and outputs, and the reward so far, for up to 1,000 steps."""
    task, network = checked("task", Control, task), checked("network", Network, network)
    calm = np.zeros((min(task.max_steps, _MOST_STEPS), task.spec.outputs), np.float32)
    trace = jax.device_get(_trace(task, jax.random.key(0), network, calm))
    figure, axes = panels(3, 3, (4.5, 3.2))
    lines = trace.observations, trace.outputs, trace.rewards.cumsum()[:, None]
    for panel, name, values in zip(axes, ("observations", "outputs", "reward"), lines, strict=True):
        panel.plot(values[trace.running, :_MOST_LINES], linewidth=1)
        panel.set(xlabel="step", ylabel=name)
    return figure


_trace = jax.jit(Control.trace)
