"""The encoding that an algorithm uses when it is given none."""

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.spec import Spec
from evojax_elm.encodings.drawing import Drawing
from evojax_elm.encodings.network import MLP
from evojax_elm.encodings.noise import Noise
from evojax_elm.encodings.symbols import Symbols
from evojax_elm.encodings.vector import Parameters, Vector
from evojax_elm.sodarace import Walkers


def default_encoding(spec: Spec, remedy: str = "encoding=") -> Encoding:
    for kind in (Noise, Vector, Parameters, MLP, Symbols, Drawing, Walkers):
        if isinstance(spec, kind.accepts):
            return kind()
    raise ConfigurationError(
        f"there is no default encoding for {spec.takes}; try {spec.remedy}, or pass {remedy}"
    )
