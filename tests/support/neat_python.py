"""neat-python's usual settings for XOR as a file, and that library's own objects for them."""

import random

import neat

ACTIVATIONS = (
    "sigmoid tanh sin gauss relu elu lelu selu softplus identity clamped inv log exp abs hat "
    "square cube"
)
AGGREGATIONS = "sum product max min maxabs median mean"


def _number(name, mean, stdev, rate, power=0.5, low=-30, high=30):
    values = {"init_mean": mean, "init_stdev": stdev, "init_type": "gaussian"}
    values |= {"mutate_rate": rate, "mutate_power": power, "replace_rate": rate and 0.1}
    return {
        f"{name}_{key}": x for key, x in (values | {"min_value": low, "max_value": high}).items()
    }


_SECTIONS = {
    "NEAT": {
        "pop_size": 150,
        "fitness_criterion": "max",
        "fitness_threshold": 3.9,
        "no_fitness_termination": True,
        "reset_on_extinction": False,
    },
    "DefaultGenome": {
        "num_inputs": 2,
        "num_outputs": 1,
        "num_hidden": 0,
        "feed_forward": True,
        "initial_connection": "full_direct",
        "compatibility_disjoint_coefficient": 1.0,
        "compatibility_weight_coefficient": 0.5,
        "conn_add_prob": 0.5,
        "conn_delete_prob": 0.5,
        "node_add_prob": 0.2,
        "node_delete_prob": 0.2,
        "single_structural_mutation": False,
        "structural_mutation_surer": "default",
        "enabled_default": True,
        "enabled_mutate_rate": 0.01,
        "enabled_rate_to_true_add": 0.0,
        "enabled_rate_to_false_add": 0.0,
        "activation_default": "sigmoid",
        "activation_options": "sigmoid",
        "activation_mutate_rate": 0.0,
        "aggregation_default": "sum",
        "aggregation_options": "sum",
        "aggregation_mutate_rate": 0.0,
        **_number("weight", 0, 1, 0.8),
        **_number("bias", 0, 1, 0.7),
        **_number("response", 1, 0, 0),
    },
    "DefaultSpeciesSet": {"compatibility_threshold": 3.0},
    "DefaultStagnation": {
        "species_fitness_func": "max",
        "max_stagnation": 20,
        "species_elitism": 2,
    },
    "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 2},
}
TIME_CONSTANTS = _number("time_constant", 0.6, 0.3, 0.5, 0.1, 0.2, 2)


def ini(**changes):
    """A key that no section has goes to the genome's."""
    sections = {name: dict(table) for name, table in _SECTIONS.items()}
    for key, value in changes.items():
        owners = (table for table in sections.values() if key in table)
        next(owners, sections["DefaultGenome"])[key] = value
    return "".join(
        f"# A comment\n[{name}]\n" + "".join(f"{key} = {x}\n" for key, x in table.items()) + "\n"
        for name, table in sections.items()
    )


def written(folder, **changes):
    (path := folder / "config").write_text(ini(**changes))
    return path


def their_config(path):
    parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    return neat.Config(neat.DefaultGenome, *parts, str(path))


def their_genomes(path, count, mutations=0):
    config = their_config(path)
    random.seed(0)
    breeder = neat.DefaultReproduction(config.reproduction_config, None, None)
    genomes = list(breeder.create_new(neat.DefaultGenome, config.genome_config, count).values())
    for genome in genomes:
        for _ in range(mutations):
            genome.mutate(config.genome_config)
    return config, genomes
