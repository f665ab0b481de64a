"""An evolution engine on JAX. An algorithm, an encoding and a task compile into one program."""

from evojax_elm import neat, tasks
from evojax_elm.conformance import ConformanceError, check_algorithm, check_task
from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.encoding import Encoding
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Settings
from evojax_elm.core.spec import NetworkSpec, Spec, VectorSpec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.task import Scoring, Task
from evojax_elm.encodings import graph
from evojax_elm.encodings.graph import Graph
from evojax_elm.engine.evolve import evolve
from evojax_elm.engine.result import Result
from evojax_elm.engine.run import Report, run
from evojax_elm.engine.state import State
from evojax_elm.engine.step import init, step
from evojax_elm.neat import NEAT

__all__ = [
    "NEAT",
    "Algorithm",
    "ConfigurationError",
    "ConformanceError",
    "Encoding",
    "Evaluation",
    "Graph",
    "Network",
    "NetworkSpec",
    "Report",
    "Result",
    "Scoring",
    "Settings",
    "Spec",
    "State",
    "Struct",
    "Task",
    "VectorSpec",
    "check_algorithm",
    "check_task",
    "evolve",
    "graph",
    "init",
    "neat",
    "run",
    "static",
    "step",
    "tasks",
]
