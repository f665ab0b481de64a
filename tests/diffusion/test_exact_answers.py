"""The sampler on Gaussian mixtures, where everything has a closed form."""

import itertools

import jax
import numpy as np
import pytest
from scipy import stats

from evojax_elm import diffusion
from evojax_elm.diffusion import Environment
from tests.support.mixtures import BASE, PLANE, PROBLEMS, OptimalControl

KINDS = ("score", "epsilon", "endpoint", "velocity")
SCHEDULES = {"linear": diffusion.Linear(), "cosine": diffusion.Cosine(), "ddpm": diffusion.DDPM()}
LOG_ALPHA_BAR = np.append(0, np.cumsum(np.log(1 - np.linspace(1e-4, 0.02, 1000))))
each_schedule = pytest.mark.parametrize("schedule", SCHEDULES)
each_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


def weights(schedule, t):
    if schedule == "ddpm":
        alpha_bar = np.exp(np.interp(1000 * (1 - t), np.arange(1001), LOG_ALPHA_BAR))
        return np.sqrt([alpha_bar, 1 - alpha_bar])
    alpha = t if schedule == "linear" else np.sin(np.pi * t / 2) ** 2
    return np.array([alpha, 1 - alpha])


def optimally_controlled(problem, **settings):
    control = OptimalControl(base=BASE.model(), target=problem.target.model())
    return problem.environment(control_policy=control, **settings)


def assert_on_target(problem, samples, cost, weights=None):
    x = np.asarray(samples)
    mean = np.average(x[:, 0], weights=weights)
    second_mode = np.average(problem.second_mode(x), weights=weights)
    assert abs(second_mode - problem.target.weights[1]) < 0.015
    assert abs(mean - problem.target.mean) < 0.04
    assert (
        abs(np.average((x[:, 0] - mean) ** 2, weights=weights) - problem.target.covariance) < 0.09
    )
    assert abs(cost + problem.log_z) < 0.03


@each_problem
def test_the_closed_form_agrees_with_quadrature(problem):
    x, dx = np.linspace(-10, 10, 4001, retstep=True)
    density = np.exp(BASE.log_density(x[:, None]) + problem.scale * problem.reward([x]))
    np.testing.assert_allclose(np.log(density.sum() * dx), problem.log_z)
    np.testing.assert_allclose(np.average(x, weights=density), problem.target.mean)


@each_schedule
@pytest.mark.slow_except("ddpm")
def test_every_kind_of_model_gives_the_same_terms_and_the_right_ones(schedule):
    x, t, sigma = np.array([0.3, -0.7]), 0.4105, 0.6
    alpha, beta = weights(schedule, t)
    alpha_dot, beta_dot = (weights(schedule, t + 1e-6) - weights(schedule, t - 1e-6)) / 2e-6
    kappa, score = alpha_dot / alpha, PLANE.score(x, alpha, beta)
    eta, endpoint = beta * (kappa * beta - beta_dot), (x + beta**2 * score) / alpha
    outputs = {
        "score": score,
        "epsilon": -beta * score,
        "endpoint": endpoint,
        "velocity": kappa * x + eta * score,
        "v": -alpha * beta * score - beta * endpoint,
    }

    @jax.jit
    def terms(model):
        envs = Environment(base_model=model), Environment(base_model=model, noise=sigma)
        drifts = [env.drift(x, t)[0] for env in envs]
        return model(x, t), envs[0].pred_final(x, t), *drifts, envs[0].diffusion(x, t)

    for kind, output in outputs.items():
        drifts = [kappa * x + (variance / 2 + eta) * score for variance in (2 * eta, sigma**2)]
        expected = output, endpoint, *drifts, np.full(2, np.sqrt(2 * eta))
        found = terms(PLANE.model(predicts=kind, schedule=SCHEDULES[schedule]))
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4, err_msg=kind)


@each_schedule
@pytest.mark.slow_except("linear")
def test_every_kind_of_model_samples_the_mixture(schedule, key):
    models = [BASE.model(predicts=kind, schedule=SCHEDULES[schedule]) for kind in KINDS]
    samples = [Environment(base_model=model).sample(key, 4000).sample[:, 0] for model in models]

    def cdf(x):
        return (stats.norm.cdf(x) + stats.norm.cdf(x, 3, 0.4)) / 2

    assert stats.kstest(samples[0], cdf).statistic < 0.026  # The 1% point.
    for first, second in itertools.pairwise(samples):
        np.testing.assert_allclose(first, second, atol=5e-3)


def test_every_noise_level_samples_the_mixture(key):
    for noise in (0.0, 0.5, 3.0):
        env = Environment(base_model=PLANE.model(), noise=noise, discretization_steps=40)
        x = env.sample(key, 8000).sample
        np.testing.assert_allclose(x.mean(0), PLANE.mean, atol=0.05)
        np.testing.assert_allclose(np.cov(x.T), PLANE.covariance, atol=0.08)


def test_the_ode_maps_each_quantile_of_the_noise_to_that_of_the_data(key):
    x0 = np.linspace(-2, 2, 9)[:, None]
    x = Environment(base_model=BASE.model(), noise=0.0).sample(key, 9, x0=x0).sample
    quantiles = (stats.norm.cdf(x) + stats.norm.cdf(x, 3, 0.4)) / 2
    np.testing.assert_allclose(quantiles, stats.norm.cdf(x0), atol=0.002)


@each_schedule
def test_ten_steps_are_enough_and_the_first_is_not_stiff(schedule, key):
    model = BASE.model(schedule=SCHEDULES[schedule])
    paths = Environment(base_model=model, discretization_steps=10).sample(key, 20_000, record=True)
    np.testing.assert_allclose(paths.sample.mean(), BASE.mean, rtol=0.05)
    np.testing.assert_allclose(paths.sample.var(), BASE.covariance, rtol=0.08)
    alpha, beta = weights(schedule, 0.118)
    first = alpha**2 * BASE.covariance + beta**2
    np.testing.assert_allclose(paths.trajectory[1].var(), first, rtol=0.06)


@each_problem
def test_the_optimal_control_reaches_the_target_at_its_cost(problem, key):
    paths = optimally_controlled(problem).sample(key, 20_000)
    assert_on_target(problem, paths.sample, paths.cost_functionals[0].mean())


@each_problem
def test_the_target_as_the_policy_does_too(problem, key):
    paths = problem.environment(policy=problem.target.model(predicts="velocity")).sample(
        key, 20_000
    )
    assert_on_target(problem, paths.sample, paths.costs.mean())


@each_problem
def test_smc_reaches_the_target(problem, key):
    for resample_below in (0.0, 0.5, 1.0):
        found = diffusion.smc(problem.environment(), key, 20_000, resample_below=resample_below)
        assert_on_target(problem, found.sample, -found.log_z, np.exp(found.log_weights))


def test_the_same_control_serves_every_noise_level(key):
    """Adding the memoryless σ·u at σ = 0 would put 0.964 in the second mode."""
    problem = PROBLEMS["linear"]
    for noise in (0.0, 1.0):
        x = optimally_controlled(problem, noise=noise).sample(key, 20_000).sample
        assert abs(problem.second_mode(np.asarray(x)).mean() - 0.80139) < 0.015


def test_pred_final_follows_both_policies():
    problem, x, t = PROBLEMS["linear"], np.array([0.5]), 0.3
    expected = (x + 0.7**2 * problem.target.score(x, 0.3, 0.7)) / 0.3
    for env in (optimally_controlled(problem), problem.environment(policy=problem.target.model())):
        np.testing.assert_allclose(env.pred_final(x, t), expected, rtol=1e-4)
        np.testing.assert_array_equal(env.pred_final(x, 1.0), x)


def test_a_policy_is_a_control_and_the_two_add():
    problem, x, t = PROBLEMS["linear"], np.array([0.5]), 0.3
    sigma = np.sqrt(2 * 0.7 / 0.3)
    u = sigma * (problem.target.score(x, 0.3, 0.7) - BASE.score(x, 0.3, 0.7))
    plain, target = problem.environment(), problem.target.model()
    by_policy = plain.replace(policy=lambda x, t: target(x, t))
    both = by_policy.replace(control_policy=lambda x, t: 0 * x + 0.25)
    base, no_cost = plain.drift(x, t)
    assert no_cost == 0
    for env, whole in ((by_policy, u), (optimally_controlled(problem), u), (both, u + 0.25)):
        drift, cost = env.drift(x, t)
        np.testing.assert_allclose(
            [drift[0], cost], [*(base + sigma * whole), *(whole**2 / 2)], 1e-4
        )


@pytest.mark.parametrize("steps", [4, 10])
@pytest.mark.slow_except("4")
def test_no_control_costs_less_than_minus_log_z_of_the_same_steps(steps, key):
    problem = PROBLEMS["linear"]
    plain = problem.environment(discretization_steps=steps)
    floor = -np.log(np.exp(-plain.sample(key, 20_000).costs).mean())
    optimal = optimally_controlled(problem).control_policy

    @jax.jit
    def cost(gain, late_gain):
        env = plain.replace(control_policy=lambda x, t: gain * optimal(x, t) + late_gain * t**4)
        return env.sample(key, 20_000).costs.mean()

    costs = [cost(gain, late) for gain in (0.5, 1.0, 1.5) for late in (-0.5, 0.0, 0.5, 2.0)]
    assert floor < min(costs) < cost(0.0, 0.0)
