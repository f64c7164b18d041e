"""Each family of encoders against its own library. Those with an extra run once it is installed."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
from helpers import bundle_command, execute, extra, read_lines, run_bundle, train

import monai_align
from monai_align import InputError
from monai_align.data import read_dataset
from monai_align.networks import AlignTransformer
from monai_align.networks.backbones import family_of, timm_models

IMAGES = torch.rand(2, 64, 64, generator=torch.Generator().manual_seed(0))
MEAN, STD = [0.3, 0.4, 0.5], [0.2, 0.25, 0.3]
PIXELS = (IMAGES[:, None] - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)
VIT = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 32, "patch_size": 16}
TEXT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 9}
KINDS = {
    "vit": {**VIT, "intermediate_size": 8},
    "dinov2": VIT,
    "dinov2_with_registers": VIT,
    "siglip": {"vision_config": {**VIT, "intermediate_size": 8}, "text_config": TEXT},
    "clip": {"vision_config": {**VIT, "intermediate_size": 8}, "text_config": TEXT},
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]},
}
OWN_SIZE = {"preprocessing#size": None}


def pretrained(name, stage=4):
    backbone = family_of(name)(name, stage)
    backbone.load_pretrained()
    return backbone.eval()


def saved(kind, folder):
    transformers = extra("transformers")
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **KINDS[kind])).eval()
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": MEAN, "image_std": STD, "size": 64}))
    return model


def works_everywhere(run, phantoms, cli, tmp_path):
    import onnxruntime

    model, files = monai_align.load(run), read_dataset(phantoms).split("test")[0]["image"]
    explanation = model.explain(files)
    assert explanation.heat_map(model.spec.tags[0]).shape == explanation.films[0].shape
    assert cli("export", tmp_path / "onnx", "--model", run)[0] == 0
    image = torch.rand(1, 2, *[model.spec.preprocessing["size"]] * 2)
    logits = onnxruntime.InferenceSession(tmp_path / "onnx" / "encoder.onnx").run(None, {"image": image.numpy()})[0]
    np.testing.assert_allclose(logits, model.network(image).detach(), atol=1e-3)


@pytest.mark.extras
@pytest.mark.parametrize("kind", KINDS)
def test_a_transformers_encoder_gives_its_library_s_features(kind, tmp_path):
    model = saved(kind, tmp_path)
    options = {"interpolate_pos_encoding": True} if kind in ("vit", "siglip", "clip") else {}
    theirs = getattr(model, "vision_model", model)(PIXELS, **options).last_hidden_state
    ours = pretrained(str(tmp_path))(IMAGES)
    torch.testing.assert_close(ours, theirs if kind == "resnet" else theirs[:, -16:].mT.unflatten(2, (4, 4)))

    backbone = pretrained(str(tmp_path), stage=3)
    backbone.freeze(2)
    trained = [name for name, parameter in backbone.named_parameters() if parameter.requires_grad]
    assert any(".2." in name for name in trained) and not any("embed" in name or ".3." in name for name in trained)


@pytest.mark.extras
def test_dinov2_is_downloaded_by_name_and_gives_its_library_s_features(online):
    theirs = extra("transformers").AutoModel.from_pretrained("facebook/dinov2-small").eval()
    ours, images = pretrained("facebook/dinov2-small"), torch.rand(1, 224, 224)
    tokens = theirs((images[:, None] - ours.mean) / ours.std).last_hidden_state
    torch.testing.assert_close(ours(images).flatten(2).mT, tokens[:, 1:], atol=1e-4, rtol=1e-4)
    assert family_of(ours.name).published(ours.name).size == 224


@pytest.mark.extras
def test_a_transformers_encoder_trains_teaches_and_opens_without_its_source(phantoms, cli, tmp_path):
    saved("dinov2", tmp_path / "encoder")
    options = {"architecture#backbone": str(tmp_path / "encoder"), "pretrained": True, **OWN_SIZE}
    run = train(phantoms, tmp_path / "run", "foundation", **options, **{"architecture#film_check": False})
    shutil.rmtree(tmp_path / "encoder")
    assert monai_align.load(run).spec.preprocessing == {"size": 64, "equalize": False}
    assert str(tmp_path) not in (run / "model" / "README.md").read_text()
    works_everywhere(run, phantoms, cli, tmp_path)
    student = {"teachers": [str(run)], "max_epochs": 0, "tag_epochs": 1}
    train(phantoms, tmp_path / "student", **student)
    train(phantoms, tmp_path / "tuned", init_from=run, frozen_stages=4)


@pytest.mark.extras
def test_no_code_is_fetched_for_a_model_or_a_model_folder(tmp_path):
    saved("vit", tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "own", "auto_map": {"AutoModel": "a.B"}}))
    with pytest.raises(InputError, match="of the kind 'own'"):
        pretrained(str(tmp_path))
    stored = {"library": "transformers", "kind": "vit", "settings": {"attn_implementation": "someone/kernel"}}
    with pytest.raises(ValueError, match="not a setting"):
        AlignTransformer(9, 2, "any", backbone_config=stored)


@pytest.fixture
def xrv(monkeypatch, tmp_path):
    """The library, with random weights in place of its downloads."""
    import torchvision

    models = extra("torchxrayvision").models
    resnet = torchvision.models.resnet50(num_classes=18)
    resnet.conv1 = torch.nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    torch.save(resnet.state_dict(), tmp_path / "resnet")
    torch.save(models.DenseNet(), tmp_path / "densenet")
    monkeypatch.setattr(models, "get_weights", lambda name, *_, **__: tmp_path / name.split("-")[0].rstrip("0125"))
    return models


@pytest.mark.extras
@pytest.mark.parametrize(("name", "size"), [("densenet121-res224-chex", 224), ("resnet50-res512-all", 512)])
def test_an_xrv_encoder_gives_its_library_s_features(name, size, xrv):
    model, images = xrv.get_model(name), torch.rand(1, size, size)
    pixels = torch.from_numpy(extra("torchxrayvision").utils.normalize(images.numpy(), 1))[:, None]
    theirs = model.features2(pixels) if "dense" in name else model.features(pixels)
    torch.testing.assert_close(pretrained(f"xrv:{name}")(images).mean((2, 3)), theirs, atol=1e-2, rtol=1e-3)
    assert family_of(f"xrv:{name}").published(f"xrv:{name}").size == size
    with pytest.raises(InputError, match="is none of"):
        pretrained("xrv:densenet121-res224-unknown")


def test_a_timm_transformer_gives_its_library_s_features_at_the_size_asked_for(tmp_path):
    model = timm.create_model("test_vit", img_size=64).eval()
    torch.save(model.state_dict(), tmp_path / "vit.pt")
    family = family_of("test_vit")
    backbone = family("test_vit", config={**family.published("test_vit").config, "size": 64}).eval()
    backbone.load_pretrained(str(tmp_path / "vit.pt"))
    theirs = model.forward_features((IMAGES[:, None] - backbone.mean) / backbone.std)
    torch.testing.assert_close(backbone(IMAGES).flatten(2).mT, theirs[:, 1:])
    backbone.freeze(2)
    trained = {name.split(".")[3] for name, p in backbone.named_parameters() if p.requires_grad and "blocks" in name}
    assert trained == {"3", "4", "5"} and not backbone.body.model.pos_embed.requires_grad


def test_a_timm_model_from_the_hub_has_its_own_preprocessing_and_opens_offline(phantoms, cli, tmp_path, monkeypatch):
    card = {"mean": MEAN, "std": STD, "input_size": [3, 96, 96]}
    with monkeypatch.context() as hub:
        hub.setattr(timm_models, "load_model_config_from_hf", lambda name: (card, "test_vit", {"depth": 2}))
        options = {"architecture#backbone": "hf-hub:someone/vit", **OWN_SIZE}
        run = train(phantoms, tmp_path / "run", frozen_stages=4, **options)
        with pytest.raises(InputError, match="takes one size"):
            train(phantoms, tmp_path / "rising", "tags", rising_sizes=[64, 96], **options)
    model = monai_align.load(run)
    assert model.spec.preprocessing == {"size": 96, "equalize": False}
    assert model.network.backbone.mean.ravel().tolist() == pytest.approx(MEAN)
    works_everywhere(run, phantoms, cli, tmp_path)
    train(phantoms, run, resume=True, frozen_stages=4, max_epochs=2, **options)
    run_bundle("inference", dataset_dir=phantoms, model_dir=run, output_dir=tmp_path / "out", split="val")
    assert len(read_lines(tmp_path / "out" / "predictions.jsonl")) == 5


@pytest.mark.extras
def test_a_timm_model_is_downloaded_by_its_hub_name(online):
    ours, theirs = pretrained("hf-hub:timm/resnet18.a1_in1k"), timm.create_model("resnet18.a1_in1k", True).eval()
    pixels = ((IMAGES[:, None] - ours.mean) / ours.std).contiguous(memory_format=torch.channels_last)  # rounds as ours
    torch.testing.assert_close(ours(IMAGES), theirs.forward_features(pixels))


@pytest.mark.parametrize(
    "name", ["someone/encoder", "hf-hub:someone/encoder", "xrv:nothing", "no_such_network", "resnet18.no_tag"]
)
def test_an_encoder_that_cannot_be_had_gets_one_line(name, phantoms, tmp_path):
    with pytest.raises(InputError, match=name):
        train(phantoms, tmp_path / "run", **{"architecture#backbone": name})
    assert not (tmp_path / "run" / "run.json").exists()


@pytest.mark.parametrize(
    "name",
    [
        "test_efficientnet",
        *(pytest.param(name, marks=pytest.mark.extras) for name in ("dinov2", "xrv:densenet121-res224-chex")),
    ],
)
def test_two_processes_train_an_encoder_that_has_unused_weights(name, phantoms, tmp_path):
    if name == "dinov2":
        saved(name, tmp_path / "encoder")
        name = tmp_path / "encoder"
    elif "xrv" in name:
        extra("torchxrayvision")
    options = {"architecture#backbone": name, "architecture#backbone_stage": 3, "report_frozen_stages": 0}
    options |= {"dataset_dir": phantoms, "output_dir": tmp_path / "run", "decoding#samples": 1}
    assert "The model is in" in execute(bundle_command("train", "multi_gpu_train", processes=2, **options)).stdout
