"""Reading a diffusers checkpoint."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.extras import require
from evojax_elm.core.files import local_path, read_json
from evojax_elm.core.settings import Size, checked
from evojax_elm.diffusion.models import Model, unit_range
from evojax_elm.diffusion.schedules import DDPM
from evojax_elm.diffusion.unet import UNet

_WEIGHTS = "diffusion_pytorch_model.safetensors"
_SHAPE_KEYS = ("sample_size", "in_channels", "out_channels")
# The weights' own shapes say these, or only training reads them.
_NEEDLESS_KEYS = ("block_out_channels", "time_embedding_dim", "dropout", "num_train_timesteps")
_OLD_NAMES = {"query": "to_q", "key": "to_k", "value": "to_v", "proj_attn": "to_out.0"}
_PREDICTIONS = {"epsilon": "epsilon", "sample": "endpoint", "v_prediction": "v"}


def load_unet(source: str | os.PathLike[str], **settings: Any) -> Model:
    """A `UNet2DModel` in safetensors, from a folder or by its name on the Hugging Face hub.

    Its states are [height, width, channels] from −1 to 1, and its samples the same from 0 to 1.

    Args:
        settings: Those of `BaseModel`, in place of what the checkpoint's scheduler says.
    """
    folder = _folder(source)
    _check_pipeline(folder)
    config_path = _find(folder, "unet", "config.json")
    if config_path is None:
        raise ConfigurationError(f"{source} has no config.json; name a model saved by diffusers")
    config = _read(config_path)
    if (kind := config.get("_class_name")) != "UNet2DModel":
        raise ConfigurationError(f"{source} holds a {kind}; only UNet2DModel is supported")

    if (path := _find(folder, "scheduler", "scheduler_config.json")) and "schedule" not in settings:
        settings = _scheduler_settings(_read(path)) | settings
    if not {"schedule", "predicts"} <= settings.keys():
        raise ConfigurationError(
            f"{source} is read without a scheduler_config.json; say how it was trained, such as "
            'schedule=DDPM(), predicts="epsilon"'
        )
    network, shape = _network(config, settings["schedule"]), _shape(config)
    weights = _weights(config_path.with_name(_WEIGHTS))
    _check_weights(network, weights, shape)
    settings.setdefault("decode", unit_range)
    return Model(apply=network, params=weights, shape=shape, **settings)


def _folder(source: str | os.PathLike[str]) -> Path:
    if (folder := local_path(source)).is_dir():
        return folder
    if not (isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)):
        raise ConfigurationError(f"{source} is no folder; give one, or a hub name as owner/model")
    hub = require("huggingface_hub", "diffusion")
    try:
        wanted = ["*.json", _WEIGHTS, f"unet/{_WEIGHTS}"]
        return Path(hub.snapshot_download(source, allow_patterns=wanted))
    except OSError as error:
        raise ConfigurationError(
            f"{source} is no folder, and the Hugging Face hub did not give it ({error}); check the "
            "name and the connection"
        ) from error


def _find(folder: Path, part: str, name: str) -> Path | None:
    return next((path for path in (folder / part / name, folder / name) if path.exists()), None)


def _read(path: Path) -> dict[str, Any]:
    if not isinstance(table := read_json(path), dict):
        raise ConfigurationError(f"{path} holds no table of settings; correct or replace it")
    return table


def _check_pipeline(folder: Path) -> None:
    if not (index := folder / "model_index.json").exists():
        return
    for part, kind in _read(index).items():
        if isinstance(kind, list) and any(kind) and part not in ("unet", "scheduler"):
            raise ConfigurationError(
                f"this pipeline needs its {part}, which is not supported; use one that is only a "
                "UNet2DModel and a scheduler"
            )


def _network(config: dict[str, Any], schedule: Any) -> UNet:
    known = {field.name for field in dataclasses.fields(UNet)}
    for name in config:
        if not name.startswith("_") and name not in (*known, *_SHAPE_KEYS, *_NEEDLESS_KEYS):
            raise ConfigurationError(
                f"the UNet's setting {name} is not supported; use another model"
            )
    return UNet(schedule=schedule, **{name: config[name] for name in known & config.keys()})


def _shape(config: dict[str, Any]) -> tuple[int, ...]:
    size = checked("the UNet's sample_size", tuple[Size, Size] | Size, config.get("sample_size"))
    inputs, outputs = config.get("in_channels", 3), config.get("out_channels", 3)
    if inputs != outputs:
        raise ConfigurationError(
            f"the UNet has in_channels {inputs} and out_channels {outputs}; use one with as many "
            "of each"
        )
    return (*(size if isinstance(size, tuple) else (size, size)), inputs)


def _scheduler_settings(config: dict[str, Any]) -> dict[str, Any]:
    def refuse(name: str) -> ConfigurationError:
        return ConfigurationError(
            f"the scheduler's {name} is {config.get(name)!r}, which is not supported; "
            "pass schedule= and predicts= yourself"
        )

    if "beta_schedule" not in config:
        raise refuse("_class_name")
    for name in ("thresholding", "rescale_betas_zero_snr", "use_flow_sigmas"):
        if config.get(name):
            raise refuse(name)
    usual = "epsilon" if config.get("predict_epsilon", True) else "sample"
    if (predicts := _PREDICTIONS.get(config.get("prediction_type", usual))) is None:
        raise refuse("prediction_type")

    count = config.get("num_train_timesteps", 1000)
    first, last = config.get("beta_start", 1e-4), config.get("beta_end", 0.02)
    cosines = np.cos((np.arange(count + 1) / count + 0.008) / 1.008 * np.pi / 2) ** 2
    tables = {
        "linear": np.linspace(first, last, count),
        "scaled_linear": np.linspace(first**0.5, last**0.5, count) ** 2,
        "squaredcos_cap_v2": np.minimum(1 - cosines[1:] / cosines[:-1], 0.999),
    }
    if (betas := config.get("trained_betas") or tables.get(config["beta_schedule"])) is None:
        raise refuse("beta_schedule")
    clip = config.get("clip_sample_range", 1.0) if config.get("clip_sample") else None
    return {"schedule": DDPM(betas=betas), "predicts": predicts, "clip": clip}


def _weights(path: Path) -> dict[str, Array]:
    if not path.exists():
        raise ConfigurationError(
            f"there is no {path.name} in {path.parent}; weights in .bin files are pickles, and are "
            "not read, so save the model again with diffusers' save_pretrained"
        )
    safetensors = require("safetensors", "diffusion")
    weights = {}
    try:
        with safetensors.safe_open(path, "numpy") as file:
            for name in file.offset_keys():
                array = file.get_tensor(name).astype(jnp.result_type(float), copy=False)
                if array.ndim > 1 and name != "class_embedding.weight":
                    array = np.moveaxis(array, (0, 1), (-1, -2))
                renamed = ".".join(_OLD_NAMES.get(part, part) for part in name.split("."))
                weights[renamed] = jax.device_put(array)
    except safetensors.SafetensorError as error:
        raise ConfigurationError(f"cannot read {path} ({error}); fetch it again") from None
    return weights


def _check_weights(network: UNet, weights: dict[str, Array], shape: tuple[int, ...]) -> None:
    """A weight that is never read would mean a part of the network that is left out."""
    unread = set(weights)

    class Watched(dict[str, Array]):
        def __getitem__(self, name: str) -> Array:
            unread.discard(name)
            return super().__getitem__(name)

    try:
        jax.eval_shape(
            lambda weights: network(Watched(weights), jnp.zeros(shape), jnp.ones(()), jnp.int32(0)),
            weights,
        )
    except (LookupError, TypeError, ValueError) as error:
        problem = f"{type(error).__name__}: {error}"
    else:
        problem = f"nothing reads {min(unread)}" if unread else ""
    if problem:
        raise ConfigurationError(
            f"the weights do not fit config.json ({problem}); use the two files of one model"
        )
