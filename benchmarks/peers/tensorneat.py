"""TensorNEAT, with the settings of its own examples, a tight capacity, and its step in a scan."""

import contextlib
import functools
import io

import jax
import jax.numpy as jnp
import numpy as np
from tensorneat.algorithm.neat import NEAT
from tensorneat.common import ACT, AGG
from tensorneat.genome import BiasNode, DefaultGenome, RecurrentGenome
from tensorneat.pipeline import Pipeline
from tensorneat.problem.func_fit import FuncFit
from tensorneat.problem.rl import GymNaxEnv

from benchmarks.workloads import Workload
from evojax_elm.core.trees import strongly_typed

_STEPS, _CONTENDERS, _FRESH_EPISODES = 500, 8, 160


class _Environment(GymNaxEnv):
    def env_step(self, randkey, env_state, action):
        """The same call as ours: it skips gymnax's automatic reset, which would only cost time."""
        return self.env.step_env(randkey, env_state, action, self.env_params)


def _data_set(workload: Workload) -> FuncFit:
    class DataSet(FuncFit):
        inputs, targets = jnp.array(workload.inputs), jnp.array(workload.targets)
        input_shape, output_shape = inputs.shape, targets.shape

    return DataSet()


class Search:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        if workload.environment:
            self.problem = _Environment(workload.environment, max_step=_STEPS)
            outputs, transform = self.problem.env.num_actions, jnp.argmax
        else:
            self.problem = _data_set(workload)
            outputs, transform = workload.targets.shape[1], ACT.sigmoid if workload.binary else None
        # One pass for each input, as ours makes; its default is ten.
        recurrent = functools.partial(RecurrentGenome, activate_time=1)
        genome = (recurrent if workload.recurrent else DefaultGenome)(
            num_inputs=self.problem.input_shape[-1],
            num_outputs=outputs,
            max_nodes=workload.tight[0],
            max_conns=workload.tight[1],
            node_gene=BiasNode(activation_options=ACT.tanh, aggregation_options=AGG.sum),
            output_transform=transform,
        )
        self.algorithm = NEAT(
            genome=genome,
            pop_size=workload.population,
            species_size=max(20, workload.species),
            survival_threshold=0.1,
            compatibility_threshold=1.0,
        )
        self.pipeline = Pipeline(self.algorithm, self.problem)

    def restart(self, seed: int) -> None:
        self.pipeline.seed = seed
        with contextlib.redirect_stdout(io.StringIO()):
            # Its first state has weakly typed leaves, which would compile on the clock later.
            self.state = strongly_typed(self.pipeline.setup())

    def advance(self, generations: int) -> None:
        self.state, self.leaders = jax.block_until_ready(self._scan(self.state, generations))

    def score(self) -> float:
        outcomes = self._test(self.state, self.leaders)
        if self.workload.environment:
            return float(np.mean(np.asarray(outcomes, float), 1).max())
        return max(map(self.workload.score, outcomes))

    def sizes(self) -> tuple[float, float]:
        nodes, connections = (
            float(np.isfinite(genes[:, :, 0]).sum(1).mean())
            for genes in self.algorithm.ask(self.state)
        )
        return nodes - self.algorithm.num_inputs - self.algorithm.num_outputs, connections

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def _scan(self, state, generations):
        def generation(state, _):
            state, population, fitness = self.pipeline.step(state)
            top = jax.lax.top_k(fitness, _CONTENDERS)[1]
            return state, jax.tree.map(lambda genes: genes[top], population)

        state, leaders = jax.lax.scan(generation, state, length=generations)
        return state, jax.tree.map(lambda genes: genes[-1], leaders)

    @functools.partial(jax.jit, static_argnums=0)
    def _test(self, state, leaders):
        forward = self.algorithm.forward

        def test(genome):
            network = self.algorithm.transform(state, genome)
            if not self.workload.environment:
                return jax.vmap(lambda x: forward(state, network, x))(self.problem.inputs)
            keys = jax.random.split(jax.random.fold_in(state.randkey, 1), _FRESH_EPISODES)
            return jax.vmap(lambda key: self.problem.evaluate(state, key, forward, network))(keys)

        return jax.vmap(test)(leaders)
