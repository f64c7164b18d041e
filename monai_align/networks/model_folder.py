"""The model folder: `model.json` and `model.pt`, which are all that inference needs."""

from __future__ import annotations

import os
import pickle
import re
import shutil
import warnings
import zipfile
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from torch import Tensor

from monai_align.errors import InputError, describe, user_error
from monai_align.files import PathLike, atomic_file, atomic_folder, previous_version, read_json, write_json
from monai_align.locations import packaged_bundle
from monai_align.networks.align_transformer import AlignTransformer
from monai_align.networks.building import build_network
from monai_align.spec import FORMAT_VERSION, NEVER, ModelSpec

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.A)
HOW_TO_TRAIN = (
    "to train one, run `monai-align bundle my_bundle`, then `python -m monai.bundle run training "
    "--config_file my_bundle/configs/train.json --dataset_dir DIR`"
)


@cache
def _from_hub(name: str) -> Path:
    """Only the model's own two files are downloaded, once, into the hub's cache."""
    files = [f"{folder}model.{ending}" for folder in ("", "model/", "models/") for ending in ("json", "pt")]
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:  # those of the hub, and of its HTTP client
        cause = describe(error)[:150]
        raise InputError(f"{name}: no such model folder, and the Hugging Face Hub gave none ({cause})") from error


def _is_hub_name(path: PathLike | None) -> bool:
    """A local path wins, and a mistyped one in a local folder is never sent to the hub."""
    return isinstance(path, str) and bool(_HUB_NAME.fullmatch(path)) and not os.path.lexists(path.split("/")[0])


def find_model(path: PathLike | None = None) -> Path:
    """The model folder at `path`, which may also be a run, a bundle or one of the model's two files.

    "OWNER/NAME" that is no local path is taken from the Hugging Face Hub.
    """
    if _is_hub_name(path):
        path = _from_hub(str(path))
    given = packaged_bundle() / "models" if path is None else Path(path)
    folder = given.parent if given.name in ("model.pt", "model.json") and given.is_file() else given
    for candidate in (folder, folder / "model", folder / "models"):
        for version in (candidate, previous_version(candidate.resolve())):
            if (version / "model.json").is_file():
                return version
    if path is None or given.resolve() == packaged_bundle() / "models":
        raise InputError(f"no model was given and the bundle holds no weights: {HOW_TO_TRAIN}")
    if not given.exists():
        raise InputError(f"{given}: no such model folder")
    raise InputError(f"{given}: not a model folder, as it holds no model.json; {HOW_TO_TRAIN}")


def read_spec(model_dir: PathLike | None = None) -> ModelSpec:
    """The description in a model folder."""
    file = find_model(model_dir) / "model.json"
    content = read_json(file)
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{file}: not the description of a monai_align model")
    if version > FORMAT_VERSION:
        raise InputError(f"{file}: written in format {version} by a newer monai_align; upgrade to open it")
    try:
        return ModelSpec.from_json(content)
    except ValueError as error:
        raise InputError(f"{file}: damaged, as {error}") from error


def read_tensors(file: Path) -> dict[str, Any]:
    """The content of a torch file, checked against its checksums (torch doesn't), and with no code run."""
    try:
        with zipfile.ZipFile(file) as archive, warnings.catch_warnings(action="ignore"):
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
            content = torch.load(file, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise InputError(f"{file}: missing") from error
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError) as error:
        raise InputError(f"{file}: damaged, or not a plain file of weights") from error
    if not isinstance(content, dict):
        raise InputError(f"{file}: not a plain file of weights")
    return content


def checksums(file: Path) -> list[int]:
    """The checksums that a torch file records of its tensors, which identify them without reading them."""
    try:
        with zipfile.ZipFile(file) as archive:
            return [member.CRC for member in archive.infolist() if "/data/" in member.filename]
    except zipfile.BadZipFile as error:
        raise InputError(f"{file}: damaged, or not a plain file of weights") from error


def write_tensors(file: Path, content: Mapping[str, Any]) -> None:
    """Write a torch file atomically."""
    with atomic_file(file) as stream:
        try:
            torch.save(content, stream)
        except RuntimeError as error:  # torch's closing of the archive fails too, and hides the failed write
            raise user_error(error.__context__) or error from None


def _take_thresholds(spec: ModelSpec, network: AlignTransformer, _: Any) -> None:
    for tag, upper in spec.evidence.uppers.items():
        network.tag_head.thresholds[spec.tags.index(tag)] = upper


def _drop_image_check(_: torch.nn.Module, weights: dict[str, Tensor], *rest: Any) -> None:
    for name in [name for name in weights if name.startswith("film_check.")]:
        del weights[name]


def load_network(model_dir: PathLike | None = None) -> AlignTransformer:
    """The network of a model folder, on the CPU, in evaluation mode, with every weight loaded."""
    folder = find_model(model_dir)
    spec, weights = read_spec(folder), read_tensors(folder / "model.pt")
    try:
        network = build_network(spec)
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder / 'model.json'}: can't be built: {describe(error)}") from error
    if network.film_check is None:  # a user may have switched it off in model.json
        _drop_image_check(network, weights)
        network.register_load_state_dict_pre_hook(_drop_image_check)
    expected = {name: tensor.shape for name, tensor in network.state_dict().items()}
    found = {name: getattr(tensor, "shape", None) for name, tensor in weights.items()}
    if wrong := sorted(name for name in expected.keys() | found.keys() if expected.get(name) != found.get(name)):
        config = spec.architecture.get("backbone_config") or {}
        made = f"; it was trained with {config['library']} {config['version']}" if "version" in config else ""
        cause = f"{len(wrong)} tensors, such as {wrong[0]}{made}"
        raise InputError(f"{folder / 'model.pt'}: doesn't match model.json ({cause})")
    # A hook, because `monai.bundle.load` and MONAI Label load `model.pt` into this network again.
    network.register_load_state_dict_post_hook(partial(_take_thresholds, spec))
    network.load_state_dict(weights)
    return network.eval()


@torch.no_grad()
def halved(network: torch.nn.Module) -> dict[str, Tensor]:
    """Round the parameters to half precision in place, and return the state dict in which they are stored so."""
    weights = dict(network.state_dict())
    for name, parameter in network.named_parameters():
        weights[name] = parameter.half()
        parameter.copy_(weights[name])
    return weights


def save_model(model_dir: PathLike, spec: ModelSpec, weights: Mapping[str, Tensor]) -> None:
    """Write a model folder beside `model_dir`, then swap it in. Other files in the old folder are kept."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    in_evidence = torch.tensor([tag in spec.evidence.uppers for tag in spec.tags])  # so only model.json holds them
    tensors["tag_head.thresholds"] = tensors["tag_head.thresholds"].masked_fill(in_evidence, NEVER)
    with atomic_folder(model_dir) as draft:
        if Path(model_dir).is_dir():
            others = shutil.ignore_patterns("model.pt", "model.json", draft.name)
            shutil.copytree(model_dir, draft, dirs_exist_ok=True, ignore=others)
        write_tensors(draft / "model.pt", tensors)
        write_json(draft / "model.json", {"format_version": FORMAT_VERSION, **spec.as_json()})
