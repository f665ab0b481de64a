"""Gaussian mixtures in closed form, in NumPy."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

import evojax_elm as ex


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def model(self, **settings):
        return ex.diffusion.GaussianMixture(**self._asdict(), **settings)

    @property
    def mean(self):
        return self.weights @ self.means

    @property
    def covariance(self):
        seconds = self.covariances + self.means[:, :, None] * self.means[:, None]
        return np.tensordot(self.weights, seconds, 1) - np.outer(self.mean, self.mean)

    def log_density(self, x, alpha=1.0, beta=0.0):
        """Of alpha times the data plus beta times standard normal noise."""
        noise = beta**2 * np.eye(self.means.shape[1])
        logs = [
            np.log(weight) + stats.multivariate_normal(alpha * mean, alpha**2 * c + noise).logpdf(x)
            for weight, mean, c in zip(*self, strict=True)
        ]
        return special.logsumexp(logs, 0)

    def score(self, x, alpha, beta, h=1e-5):
        """By differences of the density, so that it shares no formula with the library."""
        ahead, behind = (self.log_density(x + d * np.eye(len(x)), alpha, beta) for d in (h, -h))
        return np.atleast_1d(ahead - behind) / (2 * h)

    def tilted(self, linear, quadratic, constant):
        """The mixture times exp(linear·x − ½xᵀ quadratic x + constant), and its log Z."""
        precisions = np.linalg.inv(self.covariances)
        covariances = np.linalg.inv(precisions + quadratic)
        pulls = np.einsum("kij,kj->ki", precisions, self.means)
        means = np.einsum("kij,kj->ki", covariances, pulls + linear)
        volumes = np.linalg.slogdet(covariances)[1] - np.linalg.slogdet(self.covariances)[1]
        squares = (means * (pulls + linear)).sum(1) - (self.means * pulls).sum(1)
        logs = np.log(self.weights) + (volumes + squares) / 2 + constant
        return Mixture(special.softmax(logs), means, covariances), special.logsumexp(logs)


BASE = Mixture(np.array([0.5, 0.5]), np.array([[0.0], [3.0]]), np.array([[[1.0]], [[0.16]]]))
PLANE = Mixture(
    np.array([0.2, 0.3, 0.5]),
    np.array([[-2.0, 0.0], [1.0, 1.5], [1.0, -1.0]]),
    np.array([[[0.5, 0.2], [0.2, 0.3]], [[0.2, -0.1], [-0.1, 0.4]], [[0.3, 0.0], [0.0, 0.1]]]),
)


def rightwards(x):
    return x[0]


def near_two(x):
    return -((x[0] - 2) ** 2) / 2


class Problem(NamedTuple):
    reward: object
    scale: float
    target: Mixture
    log_z: float

    def environment(self, model=None, **settings):
        settings = {"reward": self.reward, "reward_scale": self.scale} | settings
        return ex.diffusion.Environment(base_model=model or BASE.model(), **settings)

    def second_mode(self, x):
        """The share of the target's density at each point that is its second mode's."""
        second = Mixture(*(part[1:] for part in self.target))
        return np.exp(second.log_density(x) - self.target.log_density(x))


PROBLEMS = {
    "linear": Problem(rightwards, 0.5, *BASE.tilted(0.5, 0.0, 0.0)),
    "quadratic": Problem(near_two, 1.0, *BASE.tilted(2.0, 1.0, -2.0)),
}


class OptimalControl(ex.Struct):
    """The memoryless noise level times the difference of two scores."""

    base: object
    target: object

    def __call__(self, x, t):
        return self.base.schedule.at(t).memoryless_sigma * (self.target(x, t) - self.base(x, t))
