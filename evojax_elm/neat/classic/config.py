"""Reading neat-python's INI files."""

import configparser
import logging
import os
from typing import Annotated, Any, Literal

import pydantic

from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.files import naming, read_text
from evojax_elm.core.settings import Count, Finite, NonNegative, Positive, Probability, Size
from evojax_elm.encodings.graph import CTRNN, GraphCrossover, GraphVariation, Perturbation
from evojax_elm.encodings.graph.functions import EVOLVED
from evojax_elm.encodings.graph.neat_python import function_name
from evojax_elm.neat.classic.operators import (
    ClassicDistance,
    ClassicGraph,
    ClassicMutation,
    ClassicSelection,
    ClassicStart,
)
from evojax_elm.neat.speciation import ThresholdSpeciation

_MOST_SPECIES = 128
_GENOME, _SPECIES = "DefaultGenome", "DefaultSpeciesSet"
_SECTIONS = ("NEAT", _GENOME, _SPECIES, "DefaultStagnation", "DefaultReproduction")
_TIME_CONSTANTS = {"init_mean": 1, "init_stdev": 0, "min_value": 0.01, "max_value": 10} | (
    dict.fromkeys(("mutate_rate", "mutate_power", "replace_rate"), 0)
)

_log = logging.getLogger("evojax_elm")


class _Keys(pydantic.BaseModel, defer_build=True):
    pass


class _Run(_Keys):
    pop_size: Annotated[Size, pydantic.Field(ge=2)]
    fitness_criterion: Literal["max", "mean"] = "max"
    fitness_threshold: float | None = None
    no_fitness_termination: bool = False
    reset_on_extinction: bool = False
    seed: int | Literal["none"] = "none"


class _Genome(_Keys):
    num_inputs: Size
    num_outputs: Size
    num_hidden: Count
    feed_forward: bool
    initial_connection: str = "unconnected"
    compatibility_disjoint_coefficient: NonNegative
    compatibility_excess_coefficient: NonNegative | Literal["auto"] = "auto"
    compatibility_weight_coefficient: NonNegative
    compatibility_include_node_genes: bool = True
    compatibility_enable_penalty: NonNegative = 1.0
    conn_add_prob: NonNegative
    conn_delete_prob: NonNegative
    node_add_prob: NonNegative
    node_delete_prob: NonNegative
    single_structural_mutation: bool = False
    structural_mutation_surer: bool | Literal["default"] = "default"
    enabled_default: bool | Literal["random", "none"]
    enabled_mutate_rate: Probability
    enabled_rate_to_true_add: Finite = 0.0
    enabled_rate_to_false_add: Finite = 0.0


class _Number(_Keys):
    init_mean: Finite
    init_stdev: NonNegative
    init_type: Literal["gaussian", "gauss", "normal", "uniform"] = "gaussian"
    min_value: Finite
    max_value: Finite
    mutate_rate: Probability
    mutate_power: NonNegative
    replace_rate: Probability


class _Functions(_Keys):
    default: str = "random"
    options: Annotated[str, pydantic.Field(min_length=1)]
    mutate_rate: Probability


class _Species(_Keys):
    compatibility_threshold: Positive
    target_num_species: Literal["none"] = "none"
    # These act only with a target.
    threshold_adjust_rate: float = 0
    threshold_min: float = 0
    threshold_max: float = 0


class _Stagnation(_Keys):
    species_fitness_func: Literal["max", "min", "mean", "median", "median2"] = "mean"
    max_stagnation: Size = 15
    species_elitism: Count = 0


class _Reproduction(_Keys):
    elitism: Count = 0
    survival_threshold: Probability = 0.2
    min_species_size: Count = 1
    interspecies_crossover_prob: Probability = 0.0
    fitness_sharing: Literal["normalized"] = "normalized"
    spawn_method: Literal["smoothed"] = "smoothed"


class _File:
    """Hands out its keys, and remembers those that nobody asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        parser = configparser.ConfigParser(inline_comment_prefixes=("#", ";"))
        # Only a comment can hold more than ASCII.
        text = read_text(path, errors="replace")
        try:
            parser.read_string("\n".join(map(str.strip, text.splitlines())), os.fspath(path))
            self.unread = {name: dict(parser[name]) for name in parser.sections()}
        except configparser.Error as error:
            raise ConfigurationError(f"{error.message[:200]}; give an INI file in UTF-8") from None
        self._known: dict[str, list[str]] = {name: [] for name in _SECTIONS}
        others = ", ".join(f"[{name}]" for name in self.unread if name not in _SECTIONS)
        for name in _SECTIONS:
            if name not in self.unread:
                instead = f"{others} is not supported in its place" if others else "add it"
                raise ConfigurationError(f"there is no section [{name}]; {instead}")

    def take[Keys: _Keys](
        self, section: str, kind: type[Keys], prefix: str = "", **defaults: Any
    ) -> Keys:
        table, names = self.unread[section], {prefix + name: name for name in kind.model_fields}
        self._known[section] += names
        given = {name: table.pop(key).lower() for key, name in names.items() if key in table}
        try:
            return kind.model_validate(defaults | given)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
        key = f"[{section}] {prefix}{first['loc'][0]}"
        if first["type"] == "missing":
            raise ConfigurationError(f"{key} is missing; add it")
        wanted = first["msg"].removeprefix("Input should be ")
        raise ConfigurationError(f"{key} = {first['input']} is not supported; make it {wanted}")

    def leftovers(self) -> list[str]:
        """As neat-python does, it takes unknown keys only in the genome's section."""
        for section, known in self._known.items():
            for key in self.unread[section] if section != _GENOME else ():
                raise ConfigurationError(f"[{section}] {key} is unknown; {suggest(key, known)}")
        sections = (f"[{name}]" for name in self.unread if name not in _SECTIONS)
        return [
            f"{name} is unknown, and has no effect" for name in (*self.unread[_GENOME], *sections)
        ]


def neat_arguments(path: str | os.PathLike[str], ctrnn: CTRNN | None) -> dict[str, Any]:
    """For `NEAT`. What is no part of it is logged by name."""
    with naming(path):
        arguments, notes = _arguments(_File(path), ctrnn)
    if notes:
        _log.warning("%s: %s.", path, "; ".join(notes))
    return arguments


def _arguments(file: _File, ctrnn: CTRNN | None) -> tuple[dict[str, Any], list[str]]:
    run, genome = file.take("NEAT", _Run), file.take(_GENOME, _Genome)
    species, stagnation = file.take(_SPECIES, _Species), file.take(_SECTIONS[3], _Stagnation)
    breeding = file.take(_SECTIONS[4], _Reproduction)
    disjoint = genome.compatibility_disjoint_coefficient
    if genome.compatibility_excess_coefficient not in ("auto", disjoint):
        raise ConfigurationError(
            "compatibility_excess_coefficient is not supported, since ids here have no age; make "
            "it auto"
        )
    if ctrnn and genome.feed_forward:
        raise ConfigurationError("feed_forward is true, which a ctrnn is not; make it false")

    notes = []
    if not run.no_fitness_termination and run.fitness_threshold is not None:
        remedy = "target=" if run.fitness_criterion == "max" else "a callback on mean_fitness"
        notes.append(f"fitness_threshold = {run.fitness_threshold:g} ends no run, so give {remedy}")
    if run.seed != "none":
        notes.append(f"seed = {run.seed} is not used, so give jax.random.key({run.seed})")
    if not stagnation.species_elitism:
        notes.append("reset_on_extinction never applies, since the best species never dies")
    if not ctrnn and any(key.startswith("time_constant") for key in file.unread[_GENOME]):
        notes.append("time_constant_* acts only with ctrnn=ex.graph.CTRNN(dt=)")

    most = min(run.pop_size // max(breeding.min_species_size, breeding.elitism, 1), _MOST_SPECIES)
    arguments = {
        "population_size": run.pop_size,
        "encoding": _encoding(file, genome, ctrnn),
        "distance": ClassicDistance(
            disjoint=disjoint,
            weight=genome.compatibility_weight_coefficient,
            switched=genome.compatibility_enable_penalty,
            nodes=genome.compatibility_include_node_genes,
        ),
        "speciation": ThresholdSpeciation(
            threshold=species.compatibility_threshold, adaptation=0.0, target_species=max(most, 1)
        ),
        "selection": ClassicSelection(
            survival=breeding.survival_threshold,
            elites=breeding.elitism,
            smallest=breeding.min_species_size,
            interspecies=breeding.interspecies_crossover_prob,
            judged_by=stagnation.species_fitness_func,
            max_stagnation=stagnation.max_stagnation,
            protected=stagnation.species_elitism,
        ),
    }
    return arguments, notes + file.leftovers()


def _encoding(file: _File, genome: _Genome, ctrnn: CTRNN | None) -> ClassicGraph:
    functions: dict[str, Any] = {}
    changes: dict[str, Any] = {"drawn": []}
    for kind in ("activation", "aggregation"):
        keys = file.take(_GENOME, _Functions, f"{kind}_")
        options, is_drawn = (
            keys.options.replace(",", " ").split(),
            keys.default in ("random", "none"),
        )
        if not is_drawn and keys.default not in options:
            raise ConfigurationError(
                f"{kind}_default = {keys.default} is not in {kind}_options; add it"
            )
        names = dict.fromkeys(options if is_drawn else [keys.default, *options])
        functions[f"{kind}s"] = [function_name(kind, name) for name in names]
        changes[kind] = keys.mutate_rate
        changes["drawn"] += [kind] * is_drawn

    single, surer = genome.single_structural_mutation, genome.structural_mutation_surer
    edits: dict[str, Any] = {
        "add_node": genome.node_add_prob,
        "delete_node": genome.node_delete_prob,
        "add_connection": genome.conn_add_prob,
        "delete_connection": genome.conn_delete_prob,
    }
    total = max(sum(edits.values()), 1) if single else 1
    changes |= {name: min(chance / total, 1) for name, chance in edits.items()}

    def switching(extra: float) -> float:
        """There a mutation tosses a coin, so half of them change nothing."""
        return min(max(genome.enabled_mutate_rate + extra, 0), 1) / 2

    born = genome.enabled_default
    mutation = ClassicMutation(
        **changes,
        perturb=1.0,
        finest=1.0,
        single_edit=single,
        surer=single if surer == "default" else surer,
        enable=switching(genome.enabled_rate_to_true_add),
        disable=switching(genome.enabled_rate_to_false_add),
        born_enabled=float(born) if isinstance(born, bool) else 0.5,
        weights=_perturbation(file, "weight"),
        biases=_perturbation(file, "bias"),
        responses=_perturbation(file, "response"),
        time_constants=_perturbation(file, "time_constant", **_TIME_CONSTANTS),
    )
    return ClassicGraph(
        **functions,
        recurrent=not genome.feed_forward,
        synchronous=not genome.feed_forward,
        ctrnn=ctrnn,
        output_activation=EVOLVED,
        start=_start(genome),
        variation=GraphVariation(crossover=GraphCrossover(rate=1.0, blend=0.0), mutation=mutation),
    )


def _perturbation(file: _File, name: str, **defaults: Any) -> Perturbation:
    keys = file.take(_GENOME, _Number, f"{name}_", **defaults)
    if keys.min_value > keys.max_value:
        raise ConfigurationError(f"{name}_min_value is above {name}_max_value; swap them")
    rate = min(keys.mutate_rate + keys.replace_rate, 1)
    return Perturbation(
        rate=rate,
        redraw=1 - keys.mutate_rate / rate if rate else 0.0,
        sigma=keys.mutate_power,
        mean=keys.init_mean,
        spread=keys.init_stdev,
        bounds=(keys.min_value, keys.max_value),
        uniform=keys.init_type == "uniform",
    )


def _start(genome: _Genome) -> ClassicStart:
    loops = {"loops": not genome.feed_forward}
    way: dict[str, Any]
    match genome.initial_connection.split():
        case ["unconnected"]:
            way = {"share": 0.0}
        case ["fs_neat" | "fs_neat_nohidden" | "fs_neat_hidden" as kind]:
            way = {"one_input": "hidden" if kind == "fs_neat_hidden" else "outputs"}
        case ["full" | "full_nodirect" | "full_direct" as kind]:
            way = {"direct": kind == "full_direct"} | loops
        case ["partial" | "partial_nodirect" | "partial_direct" as kind, share] if _is_share(share):
            way = {"direct": kind == "partial_direct", "share": float(share)} | loops
        case _:
            raise ConfigurationError(
                f"initial_connection = {genome.initial_connection} is unknown; use unconnected, "
                "fs_neat_nohidden, fs_neat_hidden, full_nodirect, full_direct, or partial_nodirect "
                "or partial_direct with a share from 0 to 1"
            )
    sizes: dict[str, Any] = {"inputs": genome.num_inputs, "outputs": genome.num_outputs}
    return ClassicStart(**sizes, hidden=genome.num_hidden, **way)


def _is_share(text: str) -> bool:
    try:
        return 0 <= float(text) <= 1
    except ValueError:
        return False
