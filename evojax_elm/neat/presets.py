"""Ready-made settings."""

from evojax_elm.encodings.graph import (
    Graph,
    GraphCrossover,
    GraphDistance,
    GraphMutation,
    GraphVariation,
    Normal,
    Perturbation,
)
from evojax_elm.neat.algorithm import NEAT
from evojax_elm.neat.selection import Selection
from evojax_elm.neat.speciation import ThresholdSpeciation

_SIGMOID_SLOPE = 4.9


def paper(*, population_size: int = 150, large: bool = False) -> NEAT:
    """NEAT with the settings of Stanley and Miikkulainen (2002).

    `large=True` gives those for a population of 1,000 on the double pole without velocities. The
    paper states no step size or survival rate; these are 1 and 20%.
    """
    # A response of 4.9 gives the steep sigmoid. It does not scale the bias, so the steps do.
    weights = Perturbation(rate=1.0, sigma=1.0, redraw=0.1, spread=1.0)
    slope = _SIGMOID_SLOPE
    mutation = GraphMutation(
        add_node=0.03,
        add_connection=0.3 if large else 0.05,
        delete_node=0.0,
        delete_connection=0.0,
        toggle_connection=0.0,
        perturb=0.8,
        finest=1.0,
        weights=weights,
        biases=weights.replace(sigma=slope, spread=slope, limit=slope * weights.limit),
    )
    return NEAT(
        population_size=population_size,
        encoding=Graph(
            activations=("sigmoid",),
            response=slope,
            weight_init=Normal(),
            bias_init=Normal(sigma=slope),
            variation=GraphVariation(
                crossover=GraphCrossover(rate=0.75, blend=0.0), mutation=mutation
            ),
        ),
        distance=GraphDistance(disjoint=1.0, weight=3.0 if large else 0.4),
        speciation=ThresholdSpeciation(
            threshold=4.0 if large else 3.0, adaptation=0.0, target_species=64
        ),
        selection=Selection(
            survival=0.2,
            sharing="fitness",
            max_stagnation=15,
            elites=1,
            elite_species_size=6,
            interspecies=0.001,
        ),
    )
