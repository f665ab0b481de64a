"""diffusiongym's own FiLM layers and environment, with the weights of a `film_mlp`."""

import diffusiongym as gym
import numpy as np
import torch
from diffusiongym.base_models.one_dim_gmm import MLP

from evojax_elm.diffusion.film import FREQUENCIES


class _Flow(gym.BaseModel):
    output_type = "velocity"
    scheduler = gym.OptimalTransportScheduler()

    def __init__(self, params, dims: int) -> None:
        super().__init__(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
        width, depth = len(params["head"]["kernel"]), len(params["blocks"])
        self.dims, self.gate = dims, torch.nn.Linear(width, dims)
        self.network = network = MLP(dims, dims, cond_dim=width, width=width, depth=depth, t_mult=1)
        network.time_embed.freqs = torch.tensor(FREQUENCIES, dtype=torch.float32)
        layers = [*zip(network.time_embed.mlp[::2], params["time"], strict=True)]
        layers += [(network.head, params["head"]), (self.gate, params["gate"])]
        for theirs, ours in zip(network.blocks, params["blocks"], strict=True):
            layers += [(theirs.linear, ours["dense"]), (theirs.film.to_scale_shift, ours["film"])]
        for theirs, ours in layers:
            theirs.weight.data = torch.tensor(np.array(ours["kernel"]).T).contiguous()
            theirs.bias.data = torch.tensor(np.array(ours["bias"]))
        self.to(self.device)

    def sample_p0(self, n: int, **kwargs):
        return gym.DDTensor(torch.randn(n, self.dims, device=self.device)), kwargs

    def forward(self, x, t, **_):
        hidden, context = x.data, self.network.time_embed(t)
        for block in self.network.blocks:
            hidden = block(hidden, context)
        return gym.DDTensor(self.network.head(hidden) + self.gate(context) * x.data)


def sampler(model, steps: int):
    """A function from n to so many samples."""
    env = gym.VelocityEnvironment(_Flow(model.params, model.layout.dims), gym.DummyReward(), steps)
    return lambda n: env.sample(n, pbar=False).sample.data.numpy()
