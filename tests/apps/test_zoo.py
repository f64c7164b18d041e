"""Those checks of MONAI's model zoo that need no network. docs/export.md lists them."""

import json

import monai.bundle
import pytest
from helpers import CONFIGS, ROOT, TINY, real_data, weights
from monai.bundle import ConfigParser, ConfigWorkflow

import monai_align
from monai_align.apps.commands.bundle import copy_bundle
from monai_align.networks.model_folder import read_spec

SHIPPED = ROOT / "bundle"


@pytest.fixture(scope="module", params=["shipped", "own"])
def bundle(request, tmp_path_factory, tiny_model):
    copy_bundle(
        folder := tmp_path_factory.mktemp("bundles") / "monai_align", tiny_model if request.param == "own" else None
    )
    return folder


def test_monai_loads_every_weight(bundle):
    network = monai.bundle.load("monai_align", bundle_dir=bundle.parent, device="cpu")
    stored = weights(bundle / "models")
    assert network.state_dict().keys() == stored.keys()
    spec = read_spec(bundle)
    for tag, upper in spec.evidence.uppers.items():  # which model.json owns
        stored["tag_head.thresholds"][spec.tags.index(tag)] = upper
    assert all(tensor.equal(stored[name].to(tensor.dtype)) for name, tensor in network.state_dict().items())


def test_the_metadata_describes_the_network(bundle):
    metadata = json.loads((bundle / "configs" / "metadata.json").read_text())
    assert list(metadata["network_data_format"]["outputs"]["pred"]["channel_def"].values()) == read_spec(bundle).tags
    size = read_spec(bundle).preprocessing["size"]
    assert metadata["network_data_format"]["inputs"]["image"]["spatial_shape"] == [size, size]
    assert metadata["required_packages_version"]["monai-align"] == monai_align.__version__
    assert metadata["version"] == monai_align.__version__ and metadata["version"] in metadata["changelog"]
    files = {
        "meta_file": str(bundle / "configs" / "metadata.json"),
        "config_file": str(bundle / "configs" / "inference.json"),
    }
    monai.bundle.verify_net_in_out("network_def", device="cpu", **files)


def test_the_metadata_fits_monai_s_schema(bundle):
    monai.bundle.verify_metadata(
        str(bundle / "configs" / "metadata.json"), str(real_data() / "meta_schema_20240725.json")
    )


@pytest.mark.parametrize(("config", "kind"), [("train", "train"), ("inference", "infer")])
def test_check_properties(config, kind, phantoms, tiny_model, tmp_path):
    options = {"output_dir": str(tmp_path), "dataset_dir": str(phantoms), "model_dir": str(tiny_model)}
    options |= TINY if config == "train" else {}
    workflow = ConfigWorkflow(str(CONFIGS / f"{config}.json"), workflow_type=kind, logging_file=False, **options)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_the_required_files_are_there_and_none_needs_a_large_file_list():
    required = (
        "LICENSE configs/metadata.json configs/inference.json models/model.pt docs/README.md docs/data_license.txt"
    )
    assert [name for name in required.split() if not (SHIPPED / name).is_file()] == []
    assert max(file.stat().st_size for file in SHIPPED.rglob("*")) < 25e6


@pytest.mark.parametrize(
    ("config", "keys"),
    [
        ("inference", "bundle_root device network_def inferer output_dir"),
        (
            "train",
            "bundle_root device dataset_dir val_interval train#trainer#max_epochs train#dataset#data train#handlers "
            "validate#evaluator validate#dataset#data validate#handlers",
        ),
    ],
)
def test_the_configs_have_the_required_keys(config, keys):
    parser = ConfigParser()
    parser.read_config(CONFIGS / f"{config}.json")
    assert [key for key in keys.split() if key not in parser] == []
