"""diffusers' UNet, on images with their channels last."""

import numpy as np
import torch
from diffusers import UNet2DModel


def unet(source: str):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = UNet2DModel.from_pretrained(source).eval().to(device)

    @torch.no_grad()
    def forward(images: np.ndarray, timestep: int, label: int | None = None) -> np.ndarray:
        inputs = torch.tensor(images, device=device).permute(0, 3, 1, 2).contiguous()
        labels = None if label is None else torch.full((len(images),), label, device=device)
        return network(inputs, timestep, labels).sample.permute(0, 2, 3, 1).cpu().numpy()

    return forward
