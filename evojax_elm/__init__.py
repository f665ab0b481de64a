"""An evolution engine on JAX. An algorithm, an encoding and a task compile into one program."""

from evojax_elm import (
    diffusion,
    es,
    export,
    interactive,
    neat,
    plot,
    programs,
    qd,
    sodarace,
    tasks,
    tuning,
)
from evojax_elm.conformance import ConformanceError, check_algorithm, check_task
from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.encoding import Encoding
from evojax_elm.core.errors import ConfigurationError, ModelError, WorkerError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.host import HostTask, Pool
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Settings
from evojax_elm.core.spec import NetworkSpec, NoiseSpec, ParameterSpec, Spec, VectorSpec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.task import Scoring, Task
from evojax_elm.encodings import graph
from evojax_elm.encodings.drawing import Drawing
from evojax_elm.encodings.graph import Graph
from evojax_elm.encodings.hyperneat import GridSubstrate, HyperNEAT, Substrate
from evojax_elm.encodings.network import MLP, Apply, Flax
from evojax_elm.encodings.noise import Noise
from evojax_elm.engine.callbacks import Report, TensorBoard
from evojax_elm.engine.compare import compare
from evojax_elm.engine.evolve import evolve
from evojax_elm.engine.result import Result
from evojax_elm.engine.run import run
from evojax_elm.engine.state import State
from evojax_elm.engine.step import init, step
from evojax_elm.engine.store.checkpoints import Checkpoints
from evojax_elm.engine.store.load import kept_generations, load
from evojax_elm.engine.summary import Comparison, Sweep
from evojax_elm.engine.sweep import sweep
from evojax_elm.es import (
    ARS,
    BIPOP,
    CMAES,
    IPOP,
    LMMAES,
    PGPE,
    SNES,
    AdaptiveES,
    DifferentialEvolution,
    DiffusionEvolution,
    LowRankES,
    OpenES,
    SepCMAES,
    SimpleGA,
)
from evojax_elm.interactive import Interactive
from evojax_elm.neat import NEAT
from evojax_elm.programs import ELM
from evojax_elm.qd import (
    CMAMAE,
    CMAME,
    CMAMEGA,
    CVT,
    Gaussian,
    Grid,
    IsoLine,
    MAPElites,
    Mixed,
    Unstructured,
)
from evojax_elm.reporting import report
from evojax_elm.tuning import fine_tune, pretrain

__all__ = [
    "ARS",
    "BIPOP",
    "CMAES",
    "CMAMAE",
    "CMAME",
    "CMAMEGA",
    "CVT",
    "ELM",
    "IPOP",
    "LMMAES",
    "MLP",
    "NEAT",
    "PGPE",
    "SNES",
    "AdaptiveES",
    "Algorithm",
    "Apply",
    "Checkpoints",
    "Comparison",
    "ConfigurationError",
    "ConformanceError",
    "DifferentialEvolution",
    "DiffusionEvolution",
    "Drawing",
    "Encoding",
    "Evaluation",
    "Flax",
    "Gaussian",
    "Graph",
    "Grid",
    "GridSubstrate",
    "HostTask",
    "HyperNEAT",
    "Interactive",
    "IsoLine",
    "LowRankES",
    "MAPElites",
    "Mixed",
    "ModelError",
    "Network",
    "NetworkSpec",
    "Noise",
    "NoiseSpec",
    "OpenES",
    "ParameterSpec",
    "Pool",
    "Report",
    "Result",
    "Scoring",
    "SepCMAES",
    "Settings",
    "SimpleGA",
    "Spec",
    "State",
    "Struct",
    "Substrate",
    "Sweep",
    "Task",
    "TensorBoard",
    "Unstructured",
    "VectorSpec",
    "WorkerError",
    "check_algorithm",
    "check_task",
    "compare",
    "diffusion",
    "es",
    "evolve",
    "export",
    "fine_tune",
    "graph",
    "init",
    "interactive",
    "kept_generations",
    "load",
    "neat",
    "plot",
    "pretrain",
    "programs",
    "qd",
    "report",
    "run",
    "sodarace",
    "static",
    "step",
    "sweep",
    "tasks",
    "tuning",
]
