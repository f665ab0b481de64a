"""A whole small problem, for trying things out: scikit-learn's 8 × 8 handwritten digits."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import pydantic
from jax import Array

from evojax_elm.core.describe import nameable
from evojax_elm.core.extras import require
from evojax_elm.core.settings import Settings
from evojax_elm.diffusion.environment import Environment
from evojax_elm.diffusion.film import film_mlp
from evojax_elm.diffusion.models import unit_range
from evojax_elm.diffusion.training import train

_DARKEST = 16
_Digit = Annotated[int, pydantic.Field(ge=0, le=9)]


class LooksLike(Settings):
    """The log-probability that a linear classifier gives one digit."""

    kernel: Any
    bias: Any
    digit: _Digit

    def __call__(self, picture: Array) -> Array:
        return jax.nn.log_softmax(picture.ravel() @ self.kernel + self.bias)[self.digit]


@nameable
def ink_and_slant(picture: Array) -> Array:
    """A descriptor: the mean ink, about 0.2 to 0.4; and the lean to the right, about ±0.5."""
    places = jnp.stack(jnp.indices(picture.shape)).reshape(2, -1)
    spread = jnp.cov(places, aweights=picture.ravel())
    return jnp.stack([picture.mean(), -spread[0, 1] / spread[0, 0]])


def digits(
    digit: int = 3, training_steps: int = 2000, discretization_steps: int = 20
) -> Environment:
    """Train a flow on all ten digits, and reward one. Samples are [8, 8], from 0 to 1."""
    data = require("sklearn.datasets", "diffusion").load_digits()
    pictures = data.images / _DARKEST
    classifier = require("sklearn.linear_model", "diffusion").LogisticRegression(max_iter=1000)
    classifier.fit(pictures.reshape(len(pictures), -1), data.target)
    reward = LooksLike(kernel=classifier.coef_.T, bias=classifier.intercept_, digit=digit)

    init_key, train_key = jax.random.split(jax.random.key(0))
    model = film_mlp(init_key, shape=(8, 8), clip=1.0, decode=unit_range)
    env = Environment(base_model=model, reward=reward, discretization_steps=discretization_steps)
    trained, _ = train(model, train_key, 2 * pictures - 1, steps=training_steps)
    return env.replace(base_model=trained)
