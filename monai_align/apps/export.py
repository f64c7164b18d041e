"""A model's image check, tags and heat maps as ONNX files, with what is needed to use them."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path
from typing import Any

import torch

from monai_align.errors import InputError, describe
from monai_align.files import PathLike, atomic_folder, refuse_filled, write_json
from monai_align.findings.finding import INCIDENTAL
from monai_align.networks import AlignTransformer, load_network
from monai_align.networks.encoder import ImageCheck, TagEncoder
from monai_align.networks.film_check import PROJECTIONS, Verdicts
from monai_align.networks.model_folder import find_model, read_spec
from monai_align.pipeline import fingerprint
from monai_align.records import NOTICE
from monai_align.spec import ModelSpec
from monai_align.text.tags import finding_for

FORMAT_VERSION = 1
_OPSET = 18


def _preprocessing(spec: ModelSpec) -> dict[str, Any]:
    size, equalize = spec.preprocessing["size"], spec.preprocessing.get("equalize", True)
    greys = (
        "Replace each grey by the fraction of the pixels that are darker, plus half of those that are equal."
        if equalize
        else "Scale the greys so that the darkest is 0 and the brightest 1."
    )
    steps = [
        "Show the image as a viewer would: upright, through its lookup tables or window, with bone white.",
        "Cut away any even border.",
        greys,
        f"Squeeze it to {size} x {size} with Pillow's bilinear filter, which averages when it shrinks.",
    ]
    return {"size": size, "equalize": equalize, "steps": steps}


def _image_check(network: AlignTransformer) -> ImageCheck | None:
    check = network.film_check
    return ImageCheck(check) if check is not None and check.trained else None


def _description(spec: ModelSpec, network: AlignTransformer, name: str) -> dict[str, Any]:
    """The content of `encoder.json`, which docs/export.md describes."""
    size, count = spec.preprocessing["size"], len(spec.tags)
    findings = spec.evidence.findings
    return {
        "format_version": FORMAT_VERSION,
        "model": name,
        "notice": NOTICE,
        "inputs": {"image": f"float32 (batch, views, {size}, {size}), from 0 to 1. An all-zero view is padding."},
        "outputs": {
            "tag_logits": f"float32 (batch, {count}), uncalibrated",
            "heat_maps": f"float32 (batch, {count}, views, rows, columns). Each tag's peak in a study is 1.",
        },
        "preprocessing": _preprocessing(spec),
        "image_check": {"projections": list(PROJECTIONS)} if _image_check(network) else None,
        "tags": spec.tags,
        "calibration": {
            "formula": "probability = sigmoid(tag_logits * scale + shift)",
            "scale": network.tag_head.scale.tolist(),
            "shift": network.tag_head.shift.tolist(),
        },
        "thresholds": {
            tag: {"lower": own.lower, "upper": own.upper, "sure": own.definite_from} for tag, own in findings.items()
        },
        "remarks": [tag for tag in findings if (term := finding_for(tag)) and term.urgency <= INCIDENTAL],
    }


def _write_onnx(file: Path, module: torch.nn.Module, outputs: list[str], size: int) -> None:
    exporter = logging.getLogger("torch.onnx")
    level = exporter.level
    exporter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # these are about torch's own internals
            program = torch.onnx.export(
                module.eval(),
                (torch.rand(2, 3, size, size),),
                input_names=["image"],
                output_names=outputs,
                dynamic_shapes=({0: "batch", 1: "views"},),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    finally:
        exporter.setLevel(level)
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(file, external_data=False)


def export_encoder(folder: PathLike, model_dir: PathLike | None = None) -> None:
    """Write `encoder.onnx`, `encoder.json` and any `image_check.onnx` into a new or empty folder."""
    refuse_filled(folder, "nothing was exported to it")
    model = find_model(model_dir)
    spec, network = read_spec(model), load_network(model)
    size = spec.preprocessing["size"]
    with atomic_folder(folder) as draft:
        try:
            _write_onnx(draft / "encoder.onnx", TagEncoder(network), ["tag_logits", "heat_maps"], size)
        except torch.onnx.OnnxExporterError as error:
            cause = describe(error.__cause__ or error)[:200]
            raise InputError(f"{model}: its backbone can't be exported to ONNX ({cause})") from error
        if check := _image_check(network):
            _write_onnx(draft / "image_check.onnx", check, ["upright", *Verdicts._fields], size)
        write_json(draft / "encoder.json", _description(spec, network, fingerprint(model)))
