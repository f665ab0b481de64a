import json
import shutil

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.diffusion import DDPM, Environment, load_unet
from tests.support.tiny_unets import FOLDER, LABEL, TIMESTEPS
from tests.support.toys import assert_trees_equal

safetensors = pytest.importorskip("safetensors.numpy", reason="needs the diffusion extra")
WEIGHTS = "unet/diffusion_pytorch_model.safetensors"
TIMES = 1 - (np.array(TIMESTEPS) + 1) / 1000


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FOLDER / "like-cifar", tmp_path / "my model")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "values"), [("like-cifar", {}), ("other-options", {"label": LABEL})]
)
def test_outputs_and_predicted_pictures_are_those_of_diffusers(name, values):
    model, expected = load_unet(FOLDER / name), np.load(FOLDER / name / "expected.npz")

    @jax.jit
    @jax.vmap
    def both(t):
        endpoint = Environment(base_model=model).pred_final(expected["x"], t, **values)
        return model(expected["x"], t, **values), endpoint

    outputs, endpoints = both(TIMES)
    np.testing.assert_allclose(outputs, expected["outputs"], atol=2e-5)
    np.testing.assert_allclose(endpoints, expected["endpoints"], atol=1e-4)


def test_samples_are_pictures(key):
    env = Environment(base_model=load_unet(FOLDER / "like-cifar"), discretization_steps=3)
    pictures = env.sample(key, 2).sample
    assert pictures.shape == (2, 8, 8, 3)
    assert 0 <= pictures.min() < pictures.max() <= 1


def test_an_old_flat_checkpoint_saved_on_windows_reads_the_same(folder, tmp_path):
    old = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
    weights = safetensors.load_file(folder / WEIGHTS)
    for new_name, old_name in old.items():
        weights = {name.replace(new_name, old_name): array for name, array in weights.items()}
    safetensors.save_file(weights, tmp_path / WEIGHTS.removeprefix("unet/"))
    for path in (folder / "unet/config.json", folder / "scheduler/scheduler_config.json"):
        (tmp_path / path.name).write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert_trees_equal(load_unet(tmp_path), load_unet(folder))


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("unet/config.json", {"_class_name": "UNet2DConditionModel"}, "UNet2DConditionModel"),
        ("unet/config.json", {"act_fn": "mish"}, "act_fn is 'mish'"),
        ("unet/config.json", {"time_embedding_type": "fourier"}, "time_embedding_type"),
        ("unet/config.json", {"down_block_types": ["SkipDownBlock2D"] * 2}, "SkipDownBlock2D"),
        ("unet/config.json", {"novelty": 1}, "novelty"),
        ("unet/config.json", {"out_channels": 6}, "out_channels 6"),
        ("unet/config.json", {"sample_size": None}, "sample_size"),
        ("unet/config.json", {"layers_per_block": 2}, "do not fit.*resnets.1"),
        ("unet/config.json", {"add_attention": False}, "nothing reads mid_block.attentions"),
        ("scheduler/scheduler_config.json", {"thresholding": True}, "thresholding"),
        ("scheduler/scheduler_config.json", {"beta_schedule": "laplace"}, "beta_schedule"),
        ("scheduler/scheduler_config.json", {"prediction_type": "flow"}, "prediction_type"),
        ("model_index.json", {"vqvae": ["diffusers", "VQModel"]}, "vqvae"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(folder, file, change, message):
    edit(folder / file, **change)
    with pytest.raises(ex.ConfigurationError, match=message):
        load_unet(folder)


def test_a_bare_network_needs_its_schedule_named(folder):
    with pytest.raises(ex.ConfigurationError, match="say how it was trained"):
        load_unet(folder / "unet")
    assert load_unet(folder / "unet", schedule=DDPM(), predicts="v").predicts == "v"


def test_missing_and_damaged_files(folder):
    with pytest.raises(ex.ConfigurationError, match="is no folder"):
        load_unet(folder / "elsewhere")
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-100])
    with pytest.raises(ex.ConfigurationError, match="fetch it again"):
        load_unet(folder)
    (folder / WEIGHTS).unlink()
    with pytest.raises(ex.ConfigurationError, match="pickles"):
        load_unet(folder)


@pytest.mark.slow
def test_the_cifar_model_matches_diffusers():
    pytest.importorskip("diffusers")
    from benchmarks.peers.diffusers import unet

    name = "google/ddpm-cifar10-32"
    ours, theirs = load_unet(name), unet(name)
    x = np.random.default_rng(0).standard_normal((1, 32, 32, 3), np.float32)
    for t, timestep in zip(TIMES, TIMESTEPS, strict=True):
        np.testing.assert_allclose(ours(x[0], t), theirs(x, timestep)[0], atol=1e-4)
