"""Before jax 0.12.2, a program for several devices fails to compile if it uses a Philox key.

The partitioner does not know `mulhi`. In such programs only, this spells it out, with equal bits.
"""

import functools
import importlib
from typing import Any

import jax
from jax import Array
from jax.interpreters import mlir


@functools.cache
def mend() -> None:
    if jax.__version_info__ >= (0, 12, 2):
        return
    # These are private, but no longer change in the versions concerned.
    primitive = importlib.import_module("jax._src.lax.lax").mulhi_p
    usual = importlib.import_module("jax._src.interpreters.mlir")._lowerings[primitive].rule

    def lowering(context: Any, *operands: Any) -> Any:
        module = context.module_context
        alone = getattr(module.axis_context, "num_devices", None) == 1
        if alone or context.avals_out[0].dtype != "uint32":
            return usual(context, *operands)
        form = high_word_by_halves if "tpu" in module.platforms else high_word
        return mlir.lower_fun(form, multiple_results=False)(context, *operands)

    mlir.register_lowering(primitive, lowering)


def high_word(x: Array, y: Array) -> Array:
    """The top half of the product of two uint32."""
    with jax.enable_x64(True):
        return (x.astype("uint64") * y.astype("uint64") >> 32).astype("uint32")


def high_word_by_halves(x: Array, y: Array) -> Array:
    """The same for a TPU, which has no uint64."""
    (x_high, x_low), (y_high, y_low) = ((word >> 16, word & 0xFFFF) for word in (x, y))
    middle = x_high * y_low + (x_low * y_low >> 16)
    return x_high * y_high + (middle >> 16) + ((x_low * y_high + (middle & 0xFFFF)) >> 16)
