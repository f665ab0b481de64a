"""Small random UNets, saved by diffusers with its own outputs, so that tests need no PyTorch.

To make them again: python -m tests.support.tiny_unets
"""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent.parent / "data" / "unets"
TIMESTEPS, LABEL = (0, 17, 480, 999), 2
_SMALL = {"block_out_channels": (4, 8), "norm_num_groups": 2, "layers_per_block": 1}
_KINDS = {
    "like-cifar": (
        {
            "sample_size": 8,
            "down_block_types": ("DownBlock2D", "AttnDownBlock2D"),
            "up_block_types": ("AttnUpBlock2D", "UpBlock2D"),
            "attention_head_dim": None,
            "downsample_padding": 0,
            "flip_sin_to_cos": False,
            "freq_shift": 1,
            "norm_eps": 1e-6,
        },
        {},
        "float16",
    ),
    "other-options": (
        {
            "sample_size": (4, 6),
            "in_channels": 1,
            "out_channels": 1,
            "down_block_types": ("AttnDownBlock2D", "DownBlock2D"),
            "up_block_types": ("UpBlock2D", "AttnUpBlock2D"),
            "attention_head_dim": 2,
            "center_input_sample": True,
            "mid_block_scale_factor": 1.5,
            "resnet_time_scale_shift": "scale_shift",
            "time_embedding_dim": 6,
            "num_class_embeds": 3,
        },
        {"beta_schedule": "squaredcos_cap_v2", "prediction_type": "v_prediction"},
        "bfloat16",
    ),
}


def main():
    import diffusers
    import torch

    from benchmarks.peers.diffusers import unet

    torch.manual_seed(0)
    for name, (config, schedule, dtype) in _KINDS.items():
        network = diffusers.UNet2DModel(**_SMALL, **config)
        for parameter in network.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)  # Or all norms would be alike.
        scheduler = diffusers.DDPMScheduler(**schedule)
        network = network.to(getattr(torch, dtype))
        diffusers.DDPMPipeline(network, scheduler).save_pretrained(FOLDER / name)

        sides = np.broadcast_to(config["sample_size"], 2)
        shape = 1, *sides, config.get("in_channels", 3)
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        forward, label = (
            unet(FOLDER / name / "unet"),
            LABEL if "num_class_embeds" in config else None,
        )
        outputs = np.concatenate([forward(x, timestep, label) for timestep in TIMESTEPS])
        inputs = torch.tensor(x)
        endpoints = [
            scheduler.step(torch.tensor(output[None]), timestep, inputs).pred_original_sample[0]
            for output, timestep in zip(outputs, TIMESTEPS, strict=True)
        ]
        np.savez(
            FOLDER / name / "expected.npz", x=x[0], outputs=outputs, endpoints=np.stack(endpoints)
        )


if __name__ == "__main__":
    main()
