"""Steer a pretrained model towards pictures that compress well. JPEG size has no gradient.

Needs the diffusion extra, downloads 143 MB, and writes small_jpegs.png.
"""

import io

import jax
import numpy as np
from PIL import Image

import evojax_elm as ex


def jpeg_bytes(picture):
    file = io.BytesIO()
    Image.fromarray(np.uint8(255 * picture)).save(file, "JPEG", quality=95)
    return file.tell()


env = ex.diffusion.Environment(
    base_model=ex.diffusion.load_unet("google/ddpm-cifar10-32"),
    reward=jpeg_bytes,
    host_reward=True,
    reward_scale=-0.1,
    discretization_steps=25,
)
key = jax.random.key(0)
plain = env.sample(key, 8)
steered = ex.diffusion.svdd(env, key, 8, candidates=6)

pictures = {}
for name, draws in {"The model alone": plain, "Steered": steered}.items():
    print(f"{name}, mean bytes: {draws.rewards.mean():.0f}")
    pictures[f"{name}: {draws.rewards.mean():.0f} bytes"] = draws.sample
ex.plot.image_grid(pictures, columns=8).savefig("small_jpegs.png")
