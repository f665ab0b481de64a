"""Fitting a data set."""

import math
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import NetworkSpec, checked_rows
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.core.trees import materialise


class Supervised(Task):
    """Fit `targets` from `inputs`, one row each. Fitness is minus the mean loss.

    Attributes:
        inputs: [rows, features], [rows] for one feature, or more axes, as for images.
        targets: [rows, outputs], or [rows] for one output. For "cross_entropy", class numbers.
        loss: "mse", "mae", or "cross_entropy", which reads one output for each class as logits.
        classes: For "cross_entropy"; by default one more than the highest class number.
        minibatch: Train on so many rows, drawn with replacement for each generation and shared by
            its individuals. `best` still rests on all rows.
    """

    inputs: Any
    targets: Any
    loss: Literal["mse", "mae", "cross_entropy"] = static("mse")
    classes: Size | None = static(None)
    minibatch: Size | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        inputs = checked_rows("Supervised.inputs", self.inputs)
        targets = checked_rows("Supervised.targets", self.targets)
        if len(inputs) != len(targets):
            raise ConfigurationError(
                f"Supervised has {len(inputs)} rows of inputs and {len(targets)} of targets; "
                "give one row of each for every example"
            )
        targets = targets.reshape(len(targets), -1)
        self._set(inputs=inputs, targets=targets)
        if self.loss == "cross_entropy":
            self._set(classes=_count_classes(targets, self.classes))

    @property
    def spec(self) -> NetworkSpec:
        classes = self.classes if self.loss == "cross_entropy" else None
        shape = self.inputs.shape[1:]
        return NetworkSpec(
            inputs=math.prod(shape),
            input_shape=shape if len(shape) > 1 else None,
            outputs=classes or self.targets.shape[1],
        )

    @property
    def proxy(self) -> bool:
        return self.minibatch is not None or super().proxy

    def share(self, key: Array) -> Self:
        if self.minibatch is None or self.minibatch >= len(self.inputs):
            return self
        rows = jax.random.randint(key, (self.minibatch,), 0, len(self.inputs))
        inputs, targets = (jnp.asarray(table)[rows] for table in (self.inputs, self.targets))
        return self._with(inputs=materialise(inputs), targets=targets)

    def evaluate(self, key: Array, phenotype: Network) -> Evaluation:
        outputs = phenotype.respond(self.inputs.reshape(len(self.inputs), -1))
        if self.loss == "cross_entropy":
            right = self.targets == jnp.arange(outputs.shape[1])
            losses = -jnp.where(right, jax.nn.log_softmax(outputs), 0).sum(1)
        else:
            errors = outputs - self.targets
            losses = jnp.square(errors) if self.loss == "mse" else jnp.abs(errors)
        return Evaluation(fitness=-losses.mean())


def _count_classes(labels: Any, classes: int | None) -> int:
    if classes and isinstance(labels, jax.core.Tracer):
        return classes
    classes = classes or max(int(labels.max()) + 1, 2)
    if labels.shape[1] != 1 or not np.isin(labels, np.arange(classes)).all():
        raise ConfigurationError(
            f"cross_entropy needs one class number from 0 to {classes - 1} in each row of targets; "
            "number the classes, or take the argmax of one-hot rows"
        )
    return classes
