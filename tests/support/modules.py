"""Flax modules that use their weights in different ways."""

import flax.linen as nn
import jax.numpy as jnp


class Plain(nn.Module):
    features: list

    @nn.compact
    def __call__(self, x):
        for size in self.features[:-1]:
            x = nn.relu(nn.LayerNorm()(nn.Dense(size)(x)))
        return nn.Dense(self.features[-1])(x)


class Recurrent(nn.Module):
    cell: nn.RNNCellBase
    outputs: int

    def initialize_carry(self, key, input_shape):
        return self.cell.initialize_carry(key, input_shape)

    @nn.compact
    def __call__(self, carry, x):
        carry, x = self.cell(carry, x)
        return carry, nn.Dense(self.outputs)(x)


class Awkward(nn.Module):
    """Tied, transposed, looked-up and convolutional weights, and fixed statistics."""

    @nn.compact
    def __call__(self, x):
        tied = self.param("tied", nn.initializers.normal(1.0), (4, 3))
        also_summed = self.param("also_summed", nn.initializers.normal(1.0), (4, 4))
        x = jnp.einsum("io,bi->bo", also_summed, jnp.tanh(x @ tied) @ tied.T) + also_summed.sum(0)
        x += nn.Embed(2, 4)((x[:, 0] > 0).astype(int))
        x = nn.Conv(1, (2,))(x[..., None])[..., 0]
        return nn.Dense(2)(nn.BatchNorm(use_running_average=True)(x))
