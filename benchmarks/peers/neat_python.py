"""neat-python, with the settings of its own XOR example."""

import itertools
import random
import tempfile
import time
from pathlib import Path

import neat
import numpy as np

from benchmarks.workloads import Workload
from tests.support.neat_python import their_config, written


def _config(workload: Workload) -> neat.Config:
    activation = "sigmoid" if workload.binary else "identity"
    changes = {"activation_default": activation, "activation_options": activation}
    changes |= {"num_inputs": workload.inputs.shape[1], "num_outputs": workload.targets.shape[1]}
    with tempfile.TemporaryDirectory() as folder:
        return their_config(written(Path(folder), pop_size=workload.population, **changes))


class Search:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.rows = list(
            zip(workload.inputs.tolist(), workload.targets[:, 0].tolist(), strict=True)
        )

    def restart(self, seed: int) -> None:
        random.seed(seed)
        self.population = neat.Population(_config(self.workload))

    def advance(self, generations: int) -> None:
        self.population.run(self._evaluate, generations)

    def score(self) -> float:
        best = neat.nn.FeedForwardNetwork.create(
            self.population.best_genome, self.population.config
        )
        return self.workload.score([best.activate(x) for x, _ in self.rows])

    def sizes(self) -> tuple[float, float]:
        genomes = self.population.population.values()
        hidden = [len(genome.nodes) - self.workload.targets.shape[1] for genome in genomes]
        return float(np.mean(hidden)), float(np.mean([genome.size()[1] for genome in genomes]))

    def _evaluate(self, genomes: list, config: neat.Config) -> None:
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            errors = sum((network.activate(x)[0] - y) ** 2 for x, y in self.rows)
            genome.fitness = len(self.rows) - errors


def layered_seconds(workload: Workload, hidden: tuple[int, ...], count: int) -> tuple[float, float]:
    """To evaluate `count` genomes, and to breed one. Its files cannot ask for layers."""
    search, config = Search(workload), _config(workload)
    rules, keys = config.genome_config, itertools.count(workload.targets.shape[1])
    layers = [list(itertools.islice(keys, size)) for size in hidden]
    neighbours = itertools.pairwise([rules.input_keys, *layers, rules.output_keys])
    pairs = [pair for each in neighbours for pair in itertools.product(*each)]
    genomes = [neat.DefaultGenome(number) for number in range(count)]
    for genome in genomes:
        genome.nodes = {x: genome.create_node(rules, x) for x in sum(layers, rules.output_keys)}
        genome.connections = {
            pair: genome.create_connection(rules, *pair, at) for at, pair in enumerate(pairs)
        }
    began = time.perf_counter()
    search._evaluate(list(enumerate(genomes)), config)
    evaluated = time.perf_counter()
    neat.DefaultGenome(count).configure_crossover(*genomes[:2], rules)
    return evaluated - began, time.perf_counter() - evaluated
