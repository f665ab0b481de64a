"""Given graphs as the start of a population."""

import os
from typing import Any

import jax
import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import several
from evojax_elm.core.trees import take
from evojax_elm.encodings.graph.encoding import Graph
from evojax_elm.encodings.graph.files import read
from evojax_elm.encodings.graph.functions import EVOLVED
from evojax_elm.encodings.graph.genome import GraphGenome
from evojax_elm.encodings.graph.plain import from_dict, to_dict


def gathered(seeds: Any, encoding: Graph) -> GraphGenome:
    """One batch with room to grow, which may use the encoding's functions as well as its own.

    Each seed computes what it did before.
    """
    genomes = [one for each in several(seeds) for one in _unstacked(each)]
    if not genomes:
        raise ConfigurationError("seeds is empty; give a graph, or leave it out")
    signatures = list(dict.fromkeys(genome.signature for genome in genomes))
    first, ends = signatures[0], {each.output_activation for each in signatures}
    if len({(x.inputs, x.outputs, x.synchronous, x.ctrnn) for x in signatures}) > 1:
        raise ConfigurationError(
            "the seeds differ in their inputs, outputs or timing; give like ones"
        )
    recurrent = any(each.recurrent for each in signatures)
    if (
        (encoding.ctrnn and encoding.ctrnn != first.ctrnn)
        or (encoding.synchronous and not first.synchronous)
        or (encoding.recurrent is False and recurrent)
    ):
        raise ConfigurationError(
            "the seeds are not recurrent, synchronous or a ctrnn in the way that the encoding is; "
            "make the two agree"
        )
    end = first.output_activation if len(ends) == 1 else EVOLVED
    activations = [*encoding.activations, *(name for x in signatures for name in x.activations)]
    activations += sorted(ends - {EVOLVED}) if end == EVOLVED else []
    aggregations = [*encoding.aggregations, *(name for x in signatures for name in x.aggregations)]
    common = {
        "activations": tuple(dict.fromkeys(activations)),
        "aggregations": tuple(dict.fromkeys(aggregations)),
        "output_activation": end,
        "recurrent": recurrent or bool(encoding.recurrent),
    }
    if any(vars(each) != vars(each) | common for each in signatures):
        genomes = [_restated(genome, common) for genome in genomes]
    room = {
        "hidden": max(encoding.capacity.hidden or 0, *(x.hidden_capacity for x in genomes)),
        "connections": max(
            encoding.capacity.connections or 0, *(x.connection_capacity for x in genomes)
        ),
    }
    batch = jax.tree.map(lambda *x: np.stack(x), *(each.with_capacity(**room) for each in genomes))
    is_limit = not encoding.capacity.grow and (
        encoding.capacity.hidden or encoding.capacity.connections
    )
    return batch if is_limit else encoding.grow(batch)


def _unstacked(seed: Any) -> list[GraphGenome]:
    seed = jax.device_get(read(seed) if isinstance(seed, str | os.PathLike) else seed)
    if not isinstance(seed, GraphGenome) or seed.nodes.mask.ndim > 2:
        raise ConfigurationError(
            f"a seed is a {type(seed).__name__}; give a JSON file, a graph such as "
            "result.best.genome, or a batch such as result.state.population"
        )
    return [seed] if seed.nodes.mask.ndim == 1 else [take(seed, x) for x in range(len(seed.no_ops))]


def _restated(genome: GraphGenome, common: dict[str, Any]) -> GraphGenome:
    graph = to_dict(genome)
    if common["output_activation"] == EVOLVED:
        for node in graph["nodes"][: graph["outputs"]]:
            node.setdefault("activation", graph["output_activation"])
    return from_dict(graph | common)
