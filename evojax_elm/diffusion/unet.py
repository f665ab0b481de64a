"""The forward pass of diffusers' `UNet2DModel`, on one image of [height, width, channels]."""

import math
from collections.abc import Mapping
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Count, Finite, Positive, Settings, Size
from evojax_elm.core.struct import static
from evojax_elm.diffusion.schedules import DDPM

_Down = Literal["DownBlock2D", "AttnDownBlock2D"]
_Up = Literal["UpBlock2D", "AttnUpBlock2D"]


class UNet(Settings):
    """The fields and defaults are those of `config.json`, and the types say what is supported."""

    schedule: DDPM
    down_block_types: tuple[_Down, ...] = static(("DownBlock2D",) + ("AttnDownBlock2D",) * 3)
    mid_block_type: Literal["UNetMidBlock2D"] | None = static("UNetMidBlock2D")
    up_block_types: tuple[_Up, ...] = static(("AttnUpBlock2D",) * 3 + ("UpBlock2D",))
    layers_per_block: Size = static(2)
    center_input_sample: bool = static(False)
    freq_shift: Finite = static(0)
    flip_sin_to_cos: bool = static(True)
    mid_block_scale_factor: Positive = static(1.0)
    downsample_padding: Count = static(1)
    attention_head_dim: Size | None = static(8)
    add_attention: bool = static(True)
    norm_num_groups: Size = static(32)
    attn_norm_num_groups: Size | None = static(None)
    norm_eps: Positive = static(1e-5)
    num_class_embeds: Size | None = static(None)
    resnet_time_scale_shift: Literal["default", "scale_shift"] = static("default")
    time_embedding_type: Literal["positional"] = static("positional")
    downsample_type: Literal["conv"] = static("conv")
    upsample_type: Literal["conv"] = static("conv")
    act_fn: Literal["silu", "swish"] = static("silu")
    class_embed_type: None = static(None)

    def takes(self, name: str) -> bool:
        return name == "label" and self.num_class_embeds is not None

    def __call__(
        self, weights: Mapping[str, Array], x: Array, t: Array, label: Array | None = None
    ) -> Array:
        """Kernels are [height, width, in, out], and matrices [in, out]."""
        layers = _Layers(self, weights, t, label)
        x = layers.conv("conv_in", 2 * x - 1 if self.center_input_sample else x)
        skips, last = [x], len(self.down_block_types) - 1
        for level, kind in enumerate(self.down_block_types):
            for index in range(self.layers_per_block):
                skips.append(x := layers.unit(f"down_blocks.{level}", kind, index, x))
            if level < last:
                skips.append(x := layers.halved(f"down_blocks.{level}.downsamplers.0.conv", x))
        if self.mid_block_type:
            x = layers.middle(x)
        for level, up_kind in enumerate(self.up_block_types):
            for index in range(self.layers_per_block + 1):
                x = jnp.concatenate([x, skips.pop()], -1)
                x = layers.unit(f"up_blocks.{level}", up_kind, index, x)
            if level < last:
                x = layers.conv(f"up_blocks.{level}.upsamplers.0.conv", x.repeat(2, 0).repeat(2, 1))
        return layers.conv("conv_out", jax.nn.silu(layers.norm("conv_norm_out", x)))


class _Layers:
    def __init__(
        self, config: UNet, weights: Mapping[str, Array], t: Array, label: Array | None
    ) -> None:
        self.config, self.weights = config, weights
        half = len(weights["time_embedding.linear_1.weight"]) // 2
        frequencies = np.exp(-math.log(10_000) * np.arange(half) / (half - config.freq_shift))
        angles = config.schedule.timestep(t) * jnp.asarray(frequencies, float)
        waves = [jnp.sin(angles), jnp.cos(angles)][:: -1 if config.flip_sin_to_cos else 1]
        context = self.dense("time_embedding.linear_1", jnp.concatenate(waves))
        context = self.dense("time_embedding.linear_2", jax.nn.silu(context))
        if config.num_class_embeds:
            if label is None:
                raise ConfigurationError("this UNet is conditioned on a class; pass label=")
            context += jnp.take(weights["class_embedding.weight"], label, 0, mode="fill")
        self.context = jax.nn.silu(context)

    def dense(self, name: str, x: Array) -> Array:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def conv(self, name: str, x: Array, stride: int = 1, padding: str = "SAME") -> Array:
        kernel, axes = self.weights[f"{name}.weight"], ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x[None], kernel, (stride,) * 2, padding, None, None, axes)
        return y[0] + self.weights[f"{name}.bias"]

    def halved(self, name: str, x: Array) -> Array:
        margin = self.config.downsample_padding
        sides = (margin, margin) if margin else (0, 1)
        return self.conv(name, jnp.pad(x, (sides, sides, (0, 0))), 2, "VALID")

    def norm(self, name: str, x: Array, groups: int | None = None) -> Array:
        groups = groups or self.config.norm_num_groups

        def group_means(values: Array) -> Array:
            # Over the pixels first, which keeps whole rows of channels in vectors.
            means = values.mean((0, 1)).reshape(groups, -1).mean(1)
            return means.repeat(x.shape[-1] // groups)

        centred = x - group_means(x)
        scale = jax.lax.rsqrt(group_means(centred**2) + self.config.norm_eps)
        return centred * (scale * self.weights[f"{name}.weight"]) + self.weights[f"{name}.bias"]

    def residual(self, name: str, x: Array) -> Array:
        y = self.conv(f"{name}.conv1", jax.nn.silu(self.norm(f"{name}.norm1", x)))
        time = self.dense(f"{name}.time_emb_proj", self.context)
        if self.config.resnet_time_scale_shift == "default":
            y = self.norm(f"{name}.norm2", y + time)
        else:
            scale, shift = jnp.split(time, 2)
            y = self.norm(f"{name}.norm2", y) * (1 + scale) + shift
        y = self.conv(f"{name}.conv2", jax.nn.silu(y))
        return y + (x if x.shape == y.shape else self.conv(f"{name}.conv_shortcut", x))

    def attention(self, name: str, x: Array, groups: int | None) -> Array:
        pixels = self.norm(f"{name}.group_norm", x, groups) if groups else x
        shape = x.shape[0] * x.shape[1], -1, self.config.attention_head_dim or x.shape[-1]
        query, key, value = (self.dense(f"{name}.to_{i}", pixels).reshape(shape) for i in "qkv")
        mixed = jax.nn.dot_product_attention(query, key, value)
        return x + self.dense(f"{name}.to_out.0", mixed.reshape(*x.shape[:2], -1))

    def unit(self, block: str, kind: str, index: int, x: Array) -> Array:
        x = self.residual(f"{block}.resnets.{index}", x)
        if not kind.startswith("Attn"):
            return x
        return self.attention(f"{block}.attentions.{index}", x, self.config.norm_num_groups)

    def middle(self, x: Array) -> Array:
        config, divisor = self.config, self.config.mid_block_scale_factor
        x = self.residual("mid_block.resnets.0", x) / divisor
        if config.add_attention:
            usual = config.norm_num_groups if config.resnet_time_scale_shift == "default" else None
            groups = config.attn_norm_num_groups or usual
            x = self.attention("mid_block.attentions.0", x, groups) / divisor
        return self.residual("mid_block.resnets.1", x) / divisor
