"""`monai-align export` in ONNX Runtime, and the encoder as TorchScript."""

import json
import sys

import monai.bundle
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import CONFIGS, ROOT, execute, real_data, write_image
from PIL import Image

import monai_align
from monai_align.apps.cli import main
from monai_align.networks import load_network
from monai_align.networks.film_check import readable
from monai_align.networks.model_folder import read_spec
from monai_align.transforms import LoadRadiograph


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert main(["export", str(folder)]) == 0
    return folder


def studies(batch, views, size):
    """In the first, all views but one are padding."""
    coarse = torch.rand(batch, views, 12, 12, generator=torch.Generator().manual_seed(0))
    image = torch.nn.functional.interpolate(coarse, size, mode="bilinear")
    image[0, 1:] = 0
    return image


@torch.no_grad()
def check_against_torch(network, image, logits, heat):
    np.testing.assert_allclose(logits, network(image), atol=2e-3)
    np.testing.assert_allclose(heat[:1, :, :1], network.heat_maps(network.feature_maps(image[:1, :1])[0]), atol=2e-3)
    np.testing.assert_allclose(heat[1:], network.heat_maps(network.feature_maps(image)[0])[1:], atol=2e-3)
    assert not heat[0, :, 1:].any()


@pytest.mark.parametrize(("batch", "views"), [(1, 1), (3, 2), (1, 4)])
def test_onnx_runtime_agrees_with_torch_for_any_batch_and_views(exported, batch, views):
    image = studies(batch, views, read_spec().preprocessing["size"])
    session = onnxruntime.InferenceSession(exported / "encoder.onnx")
    check_against_torch(load_network(), image, *session.run(["tag_logits", "heat_maps"], {"image": image.numpy()}))


def test_the_export_is_three_files_that_name_no_path(exported):
    assert sorted(file.name for file in exported.iterdir()) == ["encoder.json", "encoder.onnx", "image_check.onnx"]
    assert all(b"site-packages" not in file.read_bytes() for file in exported.iterdir())
    about = json.loads((exported / "encoder.json").read_text())
    assert about["tags"] == read_spec().tags and about["model"] == monai_align.load().name


def test_the_exported_check_agrees_with_torch(exported, chest):
    frontal = LoadRadiograph(**read_spec().preprocessing)(chest).as_tensor()[0]
    noise = studies(1, 1, len(frontal))[0, 0]
    views = [frontal, frontal.fliplr(), 1 - frontal.rot90(), noise, noise, 0 * noise]
    image = torch.stack(views).unflatten(0, (3, 2))
    upright, *found = onnxruntime.InferenceSession(exported / "image_check.onnx").run(None, {"image": image.numpy()})
    verdicts = load_network().film_check(image)
    assert [verdict.tolist() for verdict in found] == [verdict.tolist() for verdict in verdicts]
    assert verdicts.projection.tolist() == [[0, 0], [0, 2], [2, -1]] and verdicts.turned[1, 0] == 90
    np.testing.assert_allclose(upright, readable(image, verdicts), atol=1e-6)


def run_example(exported, *files, status=0):
    script = "import runpy, sys; sys.modules['torch'] = None; del sys.argv[0]; runpy.run_path(sys.argv[0])"
    return execute([sys.executable, "-c", script, ROOT / "examples" / "onnx_findings.py", exported, *files], status)


def test_the_example_gives_the_pipeline_s_probabilities_without_torch(exported, chest, tmp_path):
    Image.open(chest).rotate(180).save(turned := tmp_path / "turned.png")
    lines = run_example(exported, turned).stdout
    printed = {line[7:].rpartition(":")[0]: float(line[:5]) for line in lines.splitlines() if line[0].isdigit()}
    model = monai_align.load()
    tags = model(turned)["tags"]
    assert printed == pytest.approx({tag: tags[tag] for tag in model.spec.evidence.findings}, abs=1e-3)
    assert "was reoriented" in lines


def test_the_example_rejects_what_is_no_chest(exported, tmp_path):
    assert "rejected:" in run_example(exported, write_image(tmp_path / "other.dcm"), status=1).stderr


def test_the_example_denies_nothing_on_a_lateral(exported):
    lateral = real_data() / "iu-xray" / "images" / "1_IM-0001-3001.dcm.jpg"
    assert ": absent" not in run_example(exported, lateral).stdout


def test_the_example_names_a_folder_that_is_no_export(tmp_path):
    errors = execute([sys.executable, ROOT / "examples" / "onnx_findings.py", tmp_path, "film.dcm"], status=1).stderr
    assert errors.splitlines()[-1].startswith(f"error: {tmp_path}: not a whole export")


def test_a_user_s_own_model_is_exported(cli, tiny_model, tmp_path):
    assert cli("export", tmp_path / "new" / "out", "--model", tiny_model)[0] == 0
    image, session = studies(2, 2, 64), onnxruntime.InferenceSession(tmp_path / "new" / "out" / "encoder.onnx")
    check_against_torch(load_network(tiny_model), image, *session.run(None, {"image": image.numpy()}))


def test_nothing_is_overwritten_and_a_missing_model_leaves_no_folder(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("export", tmp_path)[::2] == (
        1,
        f"error: {tmp_path}: is not an empty folder, so nothing was exported to it\n",
    )
    assert "no such model folder" in cli("export", tmp_path / "out", "--model", tmp_path / "none")[2]
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_ckpt_export_traces_the_encoder(tmp_path):
    monai.bundle.ckpt_export(
        "encoder_def",
        tmp_path / "model.ts",
        config_file=str(CONFIGS / "inference.json"),
        bundle_root=str(ROOT / "bundle"),
        use_trace=True,
    )
    image = studies(2, 3, read_spec().preprocessing["size"])
    with torch.no_grad():
        logits, heat = torch.jit.load(tmp_path / "model.ts")(image)
    check_against_torch(load_network(), image, logits.numpy(), heat.numpy())
