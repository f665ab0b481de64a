"""Networks of a fixed shape, whose genome is a pytree of parameters."""

from evojax_elm.encodings.network.apply import Apply
from evojax_elm.encodings.network.linen import Flax
from evojax_elm.encodings.network.mlp import MLP
from evojax_elm.encodings.network.model import Model, ModelNetwork, NetworkEncoding

__all__ = ["MLP", "Apply", "Flax", "Model", "ModelNetwork", "NetworkEncoding"]
