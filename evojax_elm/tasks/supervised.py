"""Fitting a data set."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import NetworkSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task


class Supervised(Task):
    """Fit `targets` from `inputs`, one row each. Fitness is minus the mean loss.

    Attributes:
        inputs: [rows, features], or [rows] for one feature.
        targets: [rows, outputs], or [rows] for one output. For "cross_entropy", class numbers.
        loss: "mse", "mae", or "cross_entropy", which reads one output for each class as logits.
        classes: For "cross_entropy"; by default one more than the highest class number.
    """

    inputs: Any
    targets: Any
    loss: Literal["mse", "mae", "cross_entropy"] = static("mse")
    classes: Size | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        inputs, targets = _table("inputs", self.inputs), _table("targets", self.targets)
        if len(inputs) != len(targets):
            raise ConfigurationError(
                f"Supervised has {len(inputs)} rows of inputs and {len(targets)} of targets; "
                "give one row of each for every example"
            )
        self._set(inputs=inputs, targets=targets)
        if self.loss == "cross_entropy":
            self._set(classes=_count_classes(targets, self.classes))

    @property
    def spec(self) -> NetworkSpec:
        classes = self.classes if self.loss == "cross_entropy" else None
        return NetworkSpec(inputs=self.inputs.shape[1], outputs=classes or self.targets.shape[1])

    def evaluate(self, key: Array, phenotype: Network) -> Evaluation:
        outputs = phenotype.respond(self.inputs)
        if self.loss == "cross_entropy":
            labels = self.targets.astype(jnp.int32)
            losses = -jnp.take_along_axis(jax.nn.log_softmax(outputs), labels, 1)
        else:
            errors = outputs - self.targets
            losses = jnp.square(errors) if self.loss == "mse" else jnp.abs(errors)
        return Evaluation(fitness=-losses.mean())


def _table(name: str, values: Any) -> Any:
    if not isinstance(values, jax.core.Tracer):
        try:
            values = np.array(values, jnp.result_type(float))
        except (TypeError, ValueError):
            raise ConfigurationError(
                f"Supervised.{name} is not a table of numbers; give rows of equal length"
            ) from None
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0]
            raise ConfigurationError(
                f"Supervised.{name} is not finite in row {row}; drop or fill it"
            )
    if values.ndim == 0 or values.size == 0:
        raise ConfigurationError(
            f"Supervised.{name} has shape {values.shape}; give at least one row"
        )
    return values.reshape(len(values), -1)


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
