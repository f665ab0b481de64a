"""neat-python, with the settings of its own XOR example."""

import configparser
import itertools
import random
import tempfile
import time
from pathlib import Path

import neat
import numpy as np

from benchmarks.workloads import Workload


def _number(name: str, mean: float, stdev: float, rate: float) -> dict[str, object]:
    mutates = rate > 0
    return {
        f"{name}_init_type": "gaussian",
        f"{name}_init_mean": mean,
        f"{name}_init_stdev": stdev,
        f"{name}_min_value": -30,
        f"{name}_max_value": 30,
        f"{name}_mutate_rate": rate,
        f"{name}_mutate_power": 0.5 * mutates,
        f"{name}_replace_rate": 0.1 * mutates,
    }


def _function(kind: str, name: str) -> dict[str, object]:
    return {f"{kind}_default": name, f"{kind}_options": name, f"{kind}_mutate_rate": 0}


def _config(workload: Workload) -> neat.Config:
    genome = {
        "num_inputs": workload.inputs.shape[1],
        "num_outputs": workload.targets.shape[1],
        "num_hidden": 0,
        "feed_forward": True,
        "initial_connection": "full",
        "compatibility_disjoint_coefficient": 1,
        "compatibility_weight_coefficient": 0.5,
        "conn_add_prob": 0.5,
        "conn_delete_prob": 0.5,
        "node_add_prob": 0.2,
        "node_delete_prob": 0.2,
        "single_structural_mutation": False,
        "structural_mutation_surer": "default",
        "enabled_default": True,
        "enabled_mutate_rate": 0.01,
        "enabled_rate_to_true_add": 0,
        "enabled_rate_to_false_add": 0,
        **_function("activation", "sigmoid" if workload.binary else "identity"),
        **_function("aggregation", "sum"),
        **_number("weight", 0, 1, 0.8),
        **_number("bias", 0, 1, 0.7),
        **_number("response", 1, 0, 0),
    }
    settings = configparser.ConfigParser()
    settings.read_dict(
        {
            "NEAT": {
                "pop_size": workload.population,
                "fitness_criterion": "max",
                "fitness_threshold": 0,
                "no_fitness_termination": True,
                "reset_on_extinction": False,
            },
            "DefaultGenome": genome,
            "DefaultSpeciesSet": {"compatibility_threshold": 3},
            "DefaultStagnation": {
                "species_fitness_func": "max",
                "max_stagnation": 20,
                "species_elitism": 2,
            },
            "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 2},
        }
    )
    parts = (
        neat.DefaultGenome,
        neat.DefaultReproduction,
        neat.DefaultSpeciesSet,
        neat.DefaultStagnation,
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "neat.ini")
        with path.open("w") as file:
            settings.write(file)
        return neat.Config(*parts, str(path))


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
