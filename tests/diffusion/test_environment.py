import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm import diffusion
from evojax_elm.diffusion import Environment, GaussianMixture, Model
from tests.support.mixtures import PLANE
from tests.support.toys import assert_trees_close, assert_trees_equal


def towards(params, x, t, goal=None):
    """Data at one point, which the conditioning may move."""
    return jax.tree.map(lambda leaf: jnp.full_like(leaf, params if goal is None else goal), x)


def push(x, t):
    return 0.5 + 0 * x


POINT = Model(apply=towards, params=2.0, shape=3, predicts="endpoint")
ENV = Environment(
    base_model=PLANE.model(),
    reward=jnp.sum,
    reward_scale=-2.0,
    discretization_steps=5,
    control_policy=push,
)


def test_a_record_holds_every_step_and_they_add_up(key):
    paths, dt = ENV.sample(key, 7, record=True), 0.98 / 5
    np.testing.assert_allclose(paths.timesteps, np.linspace(0.02, 1, 6), 1e-6)
    assert paths.trajectory.shape == (6, 7, 2)
    assert paths.drifts.shape == paths.diffusions.shape == paths.noises.shape == (5, 7, 2)
    steps = paths.drifts * dt + paths.diffusions * dt**0.5 * paths.noises
    assert_trees_close(np.diff(paths.trajectory, axis=0), steps)
    assert_trees_equal(paths.trajectory[-1], paths.sample)
    assert_trees_close(ENV.sample(key, 7, x0=paths.trajectory[0]).sample, paths.sample)


def test_costs_use_the_true_step_length_and_a_negative_scale(key):
    paths = ENV.sample(key, 7)
    assert_trees_close(paths.rewards, paths.sample.sum(1))
    assert_trees_equal(paths.running_costs, np.full((5, 7), 0.25))
    expected = 0.25 * np.linspace(0.98, 0, 6)[:, None] + 2 * paths.rewards
    assert_trees_close((paths.cost_functionals, paths.costs), (expected, expected[0]))


def test_without_a_policy_only_the_reward_costs(key):
    plain = ENV.replace(control_policy=None)
    assert ENV.is_control_policy_set and not plain.is_control_policy_set
    paths = plain.sample(key, 7)
    assert_trees_close(paths.cost_functionals, np.tile(2 * paths.rewards, (6, 1)))


def test_paths_are_kept_only_on_request(key):
    with pytest.raises(ex.ConfigurationError, match="record=True"):
        _ = ENV.sample(key, 7).trajectory

    def memory(steps):
        env = Environment(base_model=POINT.replace(shape=100), discretization_steps=steps)
        figures = jax.jit(lambda: env.sample(key, 100)).lower().compile().memory_analysis()
        return figures.temp_size_in_bytes + figures.output_size_in_bytes

    assert memory(200) < 1.2 * memory(10)


def test_a_policy_replaces_the_network(key):
    other = GaussianMixture(weights=[1], means=[[4, -4]], covariances=[0.1])
    plain = ENV.replace(control_policy=None)
    by_policy, by_model = plain.replace(policy=other), plain.replace(base_model=other)
    assert_trees_close(by_policy.sample(key, 7).sample, by_model.sample(key, 7).sample)


@pytest.mark.parametrize(("n", "batch_size"), [(7, 3), (1, 3)])
def test_batches_give_what_one_call_gives(n, batch_size, key, capsys):
    def reward(x, goal, unused=None):
        return x.sum() - goal

    env = ENV.replace(base_model=POINT, reward=reward)
    x0, goal = np.arange(3.0 * n).reshape(n, 3), np.arange(n) / 2
    options = {"x0": x0, "goal": goal, "unused": None, "record": True}
    batched = env.batch_sample(key, n, batch_size, progress=True, **options)
    assert_trees_close(batched, env.sample(key, n, **options))
    assert_trees_close((batched.trajectory[0], batched.rewards), (x0, 2 * goal))
    assert "sampling" in capsys.readouterr().err


def test_more_batches_and_other_numbers_compile_nothing(key, compilations):
    ENV.batch_sample(key, 4, 4)
    with compilations() as compiled:
        ENV.replace(reward_scale=3.0).batch_sample(key, 14, 4)
    assert not compiled


def test_samples_can_be_taken_apart_and_joined(key):
    paths = ENV.sample(key, 7, record=True)
    assert len(paths[2]) == 1 and paths[2:5].trajectory.shape == (6, 3, 2)
    assert_trees_equal(diffusion.Sample.concat([paths[:2], paths[2], paths[3:]]), paths)


def test_states_may_be_any_pytree(key):
    model = POINT.replace(shape={"atoms": (4, 3), "rest": [2, ()]}, decode=lambda x: x["atoms"][0])
    env = Environment(base_model=model, reward=jnp.sum, discretization_steps=4)
    paths = env.sample(key, 5, goal=-1.0, record=True)
    shapes = jax.tree.map(jnp.shape, paths.noises)
    assert shapes == {"atoms": (4, 5, 4, 3), "rest": [(4, 5, 2), (4, 5)]}
    assert_trees_close((paths.sample, paths.rewards), (-np.ones((5, 3)), np.full(5, -3)))
    assert_trees_equal(paths.conditioning, {"goal": np.full(5, -1)})
    assert_trees_close(env.pred_final(paths.latent, 0.5)["rest"][1], np.full(5, 2))


def test_terms_take_a_batch_as_they_take_one_state(key):
    x, t = jax.random.normal(key, (4, 2)), jnp.linspace(0.1, 0.9, 4)
    assert_trees_close(ENV.drift(x, t), jax.vmap(ENV.drift)(x, t))


def test_sampling_works_under_jit_vmap_and_grad(key):
    normal = GaussianMixture(weights=[1], means=[0], covariances=[1])

    def mean(shift, gain):
        env = Environment(
            base_model=normal.replace(means=shift[None]),
            control_policy=lambda x, t: gain * normal.schedule.at(t).memoryless_sigma * t,
            discretization_steps=8,
        )
        return env.sample(key, 10).sample.mean()

    slopes = jax.jit(jax.vmap(jax.grad(mean, (0, 1)), (0, None)))(jnp.arange(2.0), 0.0)
    np.testing.assert_allclose(slopes[0], 1, atol=0.01)
    np.testing.assert_allclose(slopes[1], mean(jnp.zeros(()), 1.0) - mean(jnp.zeros(()), 0.0), 1e-3)


def test_a_gradient_by_the_whole_environment_is_finite(key):
    env = ENV.replace(noise=0.0)
    gradient = jax.grad(lambda env: env.sample(key, 3).costs.mean())(env)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def patchy(x):
    return jnp.where(x[0] < 0, jnp.nan, x[0]), x[1] < 1


def patchy_on_host(x):
    value, valid = (float(x[0]) if x[0] >= 0 else np.nan), bool(x[1] < 1)
    x[:] = 0
    return value, valid


def test_a_reward_may_run_on_the_host_and_mark_samples_invalid(key):
    expected = ENV.replace(reward=patchy).sample(key, 50)
    valid = (expected.sample[:, 0] >= 0) & (expected.sample[:, 1] < 1)
    assert_trees_equal(expected.valids, valid)
    assert 0 < valid.sum() < 50 and np.isfinite(expected.cost_functionals).all()
    host = ENV.replace(reward=patchy_on_host, host_reward=True)
    assert_trees_close(host.sample(key, 50), expected)
    assert_trees_close(host.batch_sample(key, 50, 50), expected)
    assert_trees_close(jax.jit(lambda: host.sample(key, 50))(), expected)


class Conditioned(nn.Module):
    @nn.compact
    def __call__(self, x, t, label):
        return nn.Embed(2, x.shape[1])(label) + 0 * t[:, None]


@pytest.mark.parametrize(("kind", "rate"), [("flax", 0.05), ("film", 0.005)])
def test_a_trained_model_draws_each_label_s_data(kind, rate, key):
    labels = np.arange(64) % 2
    data = np.array([[1.0, -1.0], [-0.5, 2.0]])[labels]
    options = {"shape": 2, "predicts": "endpoint"}
    if kind == "flax":
        model = diffusion.from_flax(Conditioned(), key, example={"label": 0}, **options)
    else:
        model = diffusion.film_mlp(key, width=16, depth=1, classes=2, **options)
    trained, losses = diffusion.train(
        model, key, data, label=labels, steps=1000, batch_size=16, learning_rate=rate
    )
    assert losses.shape == (1000,) and losses[-1] < losses[0] / 100
    env = Environment(base_model=trained, discretization_steps=5)
    np.testing.assert_allclose(env.sample(key, 64, label=labels).sample, data, atol=0.1)
    assert not any(leaf.is_deleted() for leaf in jax.tree.leaves(model.params))


@pytest.mark.slow
@pytest.mark.parametrize("predicts", ["velocity", "epsilon", "endpoint", "score"])
def test_every_kind_of_model_learns_a_mixture(predicts, key):
    data = Environment(base_model=PLANE.model()).sample(key, 20_000).sample
    model = diffusion.film_mlp(key, shape=2, width=64, predicts=predicts)
    trained, _ = diffusion.train(model, key, data, steps=4000)
    x = Environment(base_model=trained, discretization_steps=30).sample(key, 5000).sample
    np.testing.assert_allclose(x.mean(0), PLANE.mean, atol=0.12)
    assert PLANE.log_density(x).mean() > PLANE.log_density(data).mean() - 0.1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda key: ENV.sample(7, key), "jax.random.key|n is"),
        (lambda key: ENV.sample(key, 0), "n is 0"),
        (lambda key: ENV.replace(discretization_steps=10**5).sample(key, 10**9), "GB"),
        (lambda key: ENV.sample(key, 3, x0=np.zeros((3, 5))), r"x0 has shape \(3, 5\)"),
        (lambda key: ENV.sample(key, 3, x0=np.zeros((4, 2))), "each of the 3 samples"),
        (lambda key: ENV.sample(key, 3, lable=1), "takes lable="),
        (lambda key: Environment(base_model=POINT).sample(key, 3, goal=[1, 2]), "goal has shape"),
        (lambda key: Environment(base_model=POINT).sample(key, 3, goal="cat"), "embedding"),
        (lambda key: ENV.replace(reward=lambda x: x).sample(key, 3), "return one number"),
        (lambda key: ENV.replace(reward=patchy_on_host).sample(key, 3), "host_reward=True"),
        (lambda key: ENV.replace(reward=np.asarray).sample(key, 3), "host_reward=True"),
        (lambda key: ENV.replace(control_policy=lambda x, t: t).sample(key, 3), "control_policy"),
        (lambda key: ENV.replace(policy=PLANE.model(schedule=diffusion.DDPM())), "schedule"),
        (lambda key: ENV.replace(noise=-1), "noise is -1"),
        (lambda key: ENV.replace(base_model=towards), "base_model"),
        (lambda key: ENV.drift(np.zeros((4, 2)), np.ones(3)), "one for each state"),
        (lambda key: jax.jit(lambda key: ENV.batch_sample(key, 4, 2))(key), "use sample"),
        (lambda key: GaussianMixture(weights=[1, 1, 1]), "have shapes"),
        (lambda key: GaussianMixture(weights=[1, -1]), "negative"),
        (lambda key: GaussianMixture(covariances=[1, -1]), "eigenvalue"),
        (lambda key: diffusion.DDPM(betas=[0.5, 1.0]), "less than 1"),
        (lambda key: diffusion.train(POINT, key, np.full((4, 3), np.nan)), "row 0"),
        (lambda key: diffusion.train(POINT, key, np.zeros((4, 2))), "data has shape"),
        (lambda key: diffusion.train(PLANE.model(), key, np.zeros((4, 2))), "no parameters"),
        (lambda key: diffusion.from_flax(Conditioned, key, shape=2), "an instance"),
    ],
)
def test_mistakes_are_named(mistake, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        mistake(key)
