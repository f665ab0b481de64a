"""Tasks in which a network acts in an environment."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation, mean_fitness
from evojax_elm.core.lanes import across_lanes, repeat
from evojax_elm.core.network import Network
from evojax_elm.core.random import split
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.trees import cast_like, select, total_size
from evojax_elm.core.trigonometry import with_fast_sines
from evojax_elm.tasks.episodic import Episodic
from evojax_elm.tasks.normalisation import Moments

# Whether any lane still runs is asked only this often: on an accelerator, asking stalls the loop.
_STEPS_A_CHECK = 10
_NARROW = 64  # Numbers in a state and its observation.
_FEWEST_IN_LANES = 64  # A smaller batch is of networks that vectorise on their own.

Record = Callable[[Any, Array, Array, Any], Any]
"""`(log, step number, still running, state after the step)` to the new log."""


class Episode(NamedTuple):
    reward: Array  # The sum; NaN if the network ever gave a NaN.
    steps: Array
    ended: Array  # Whether the environment ended it, rather than the step limit.
    state: Any  # The last one.
    log: Any
    seen: Any  # `Moments` of the observations that were acted on, if they are needed.
    last: Any  # The last observation, likewise.


class Trace(NamedTuple):
    """A row for each step."""

    observations: Array
    outputs: Array
    rewards: Array
    running: Array


class _Carry(NamedTuple):
    time: Array
    episode: Episode
    memory: Any
    action: Array
    broken: Array  # Whether the action came from a NaN.


class Control(Episodic):
    """The protocol for a JAX environment: give `actions`, `reset` and `step`.

    An observation is any pytree of arrays; the network sees it flattened.

    Attributes:
        max_steps: The longest episode.
    """

    max_steps: Size = static(1000)

    @abc.abstractmethod
    def reset(self, key: Array) -> tuple[Any, Any]:
        """The first state and observation."""

    @abc.abstractmethod
    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        """The next state and observation, the reward, and whether the episode is over."""

    @property
    def observation_shape(self) -> tuple[int, ...]:
        leaves = jax.tree.leaves(_start.eval_shape(self)[1])
        return leaves[0].shape if len(leaves) == 1 else (sum(leaf.size for leaf in leaves),)

    def in_lanes(self, batch_size: int) -> bool:
        return batch_size >= _FEWEST_IN_LANES and total_size(_start.eval_shape(self)) <= _NARROW

    def evaluate(self, key: Array, phenotype: Network) -> Evaluation:
        def one(key: Array) -> Evaluation:
            reset_key, step_key = split(key)
            episode = self.rollout(step_key, phenotype, self.reset(reset_key), self.max_steps)
            return self.outcome(episode, episode.reward)

        key = self.episode_key(key)
        if self.episodes == 1:
            return one(key)
        each = jax.lax.map(one, jax.random.split(key, self.episodes))
        return Evaluation(
            fitness=mean_fitness(each.fitness),
            descriptor=None if each.descriptor is None else each.descriptor.mean(0),
            steps=each.steps.sum(),
            extras=each.extras and each.extras.pooled(),
        )

    def describe(self, episode: Episode) -> Array:
        """An episode's descriptor. Override it to describe by `episode.state`, the last one."""
        return self.described(episode.last, episode.seen, episode.steps)

    def outcome(self, episode: Episode, fitness: Array) -> Evaluation:
        return Evaluation(
            fitness=fitness,
            descriptor=None if self.descriptor_bounds is None else self.describe(episode),
            steps=episode.steps,
            extras=episode.seen if self.normalize else None,
        )

    def rollout(
        self,
        key: Array,
        network: Network,
        start: tuple[Any, Any],
        max_steps: int | Array,
        log: Any = None,
        record: Record = lambda log, *_: log,
    ) -> Episode:
        """One episode from `start`, a state and its observation. `record` may keep a `log`.

        Under `vmap`, the loop ends soon after the last lane's episode does.
        """
        actions, network = self.actions, network.for_rollout()

        def decide(memory: Any, observation: Any) -> tuple[Any, Array, Array]:
            memory, outputs = network.step(memory, _flat(observation))
            return memory, actions(outputs), jnp.isnan(outputs).any()

        # The carry holds the action, not the observation, which then never goes through memory.
        def turn(carry: _Carry) -> _Carry:
            time, episode, memory, action, broken = carry
            running = ~episode.ended & (time < max_steps)
            transition = self._fast_step(jax.random.fold_in(key, time), episode.state, action)
            state, observation, reward, done = _normalised(transition, episode.state)
            acted_on = running & ~done & (time + 1 < max_steps)
            episode = Episode(
                reward=episode.reward + jnp.where(running, jnp.where(broken, jnp.nan, reward), 0),
                steps=episode.steps + running,
                ended=episode.ended | (running & done),
                state=select(running, state, episode.state),
                log=record(episode.log, time, running, state),
                seen=episode.seen and episode.seen.including(_flat(observation), acted_on),
                last=select(running, _flat(observation), episode.last) if self.descriptor else None,
            )
            return _Carry(time + 1, episode, *decide(memory, observation))

        def unfinished(carry: _Carry) -> Array:
            return across_lanes(~carry.episode.ended & (carry.time < max_steps))

        state, observation = start
        first = decide(network.initial_carry(), observation)
        # A state that starts as `0` may well go on as 0.5.
        state = cast_like(state, _next_state.eval_shape(self, key, state, first[1]))
        seen = Moments.of_one(_flat(observation)) if self.normalize or self.descriptor else None
        last = _flat(observation) if self.descriptor else None
        episode = Episode(jnp.zeros(()), jnp.int32(0), jnp.asarray(False), state, log, seen, last)
        return jax.lax.while_loop(
            unfinished,
            lambda carry: repeat(_STEPS_A_CHECK, turn, carry),
            _Carry(jnp.int32(0), episode, *first),
        ).episode

    def trace(self, key: Array, network: Network, noise: Array) -> Trace:
        """One episode in full, with a row of `noise` added to the outputs at each step."""
        reset_key, step_key = split(key)
        state, observation = self.reset(reset_key)
        state = cast_like(state, _next_state.eval_shape(self, key, state, self.actions(noise[0])))

        def turn(carry: Any, given: tuple[Array, Array]) -> tuple[Any, Trace]:
            state, seen, memory, running = carry
            memory, outputs = network.step(memory, seen)
            transition = self._fast_step(given[0], state, self.actions(outputs + given[1]))
            moved, observation, reward, done = _normalised(transition, state)
            row = Trace(seen, outputs, jnp.where(running, reward, 0), running)
            after = select(running & ~done, (moved, _flat(observation)), (state, seen))
            return (*after, memory, running & ~done), row

        first = state, _flat(observation), network.initial_carry(), jnp.asarray(True)
        return jax.lax.scan(turn, first, (split(step_key, len(noise)), noise))[1]

    def _fast_step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        return with_fast_sines(self.step, key, state, action)


def _flat(observation: Any) -> Array:
    return jnp.concatenate([jnp.asarray(x, float).ravel() for x in jax.tree.leaves(observation)])


@jax.jit
def _start(task: Control) -> tuple[Any, Any]:
    start = task.reset(jax.random.key(0))
    if not isinstance(start, tuple) or len(start) != 2:
        raise ConfigurationError(f"{task.label}.reset must return (state, observation)")
    return start


@jax.jit
def _next_state(task: Control, key: Array, state: Any, action: Array) -> Any:
    transition = task.step(key, state, action)
    if not isinstance(transition, tuple) or len(transition) != 4:
        raise ConfigurationError(
            f"{task.label}.step must return (state, observation, reward, done)"
        )
    if jnp.size(transition[2]) != 1 or jnp.size(transition[3]) != 1:
        raise ConfigurationError(f"{task.label}.step must return one reward and one done flag")
    before, after = jax.tree.map(jnp.shape, (state, transition[0]))
    if before != after:
        raise ConfigurationError(
            f"{task.label}.step turns a state of shape {before} into "
            f"{after}; return the same structure and shapes as reset does"
        )
    return transition[0]


def _normalised(transition: tuple[Any, ...], old_state: Any) -> tuple[Any, Any, Array, Array]:
    state, observation, reward, done = transition
    reward, done = jnp.asarray(reward, float).reshape(()), jnp.asarray(done, bool).reshape(())
    return cast_like(state, old_state), observation, reward, done
