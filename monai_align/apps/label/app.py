"""The MONAI Label app: the stock bundle tasks, with checked requests and a strategy that offers uncertain studies."""

from __future__ import annotations

import logging
import os
import re
import tempfile
from typing import Any

import torch
from monailabel.config import settings
from monailabel.datastore.local import LocalDatastore
from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.tasks.activelearning.first import First
from monailabel.tasks.activelearning.random import Random
from monailabel.tasks.infer.bundle import BundleInferTask
from monailabel.tasks.train.bundle import BundleTrainTask

import monai_align
from monai_align.apps.label.serve import MODEL_NAME
from monai_align.data.layouts.data_list import read_label
from monai_align.errors import InputError, user_error
from monai_align.pipeline import Pipeline, fingerprint
from monai_align.text.tag_roles import leading_tags

_SCORED_AT_ONCE = 100  # new studies for each request, so that a large folder still answers in seconds
_TRAINING = {"max_epochs": 10, "val_split": 0.0}


def training_request(request: dict[str, Any]) -> dict[str, Any]:
    """Only known, harmless options. MONAI Label hands them to a config, which would run a "$..." text."""
    options = {name: request.get(name, default) for name, default in _TRAINING.items()}
    if type(options["max_epochs"]) is not int or not 1 <= options["max_epochs"] <= 1000:
        raise InputError("max_epochs must be a whole number from 1 to 1000")
    if type(options["val_split"]) not in (int, float) or not 0 <= options["val_split"] <= 0.5:
        raise InputError("val_split must be a number from 0 to 0.5")
    return {"model": MODEL_NAME, "multi_gpu": False, **_device(request), **options}


def _device(request: dict[str, Any]) -> dict[str, str]:
    named = request.get("device")
    return {"device": named} if isinstance(named, str) and re.fullmatch(r"cpu|cuda(:\d+)?", named) else {}


class MostUncertain(Strategy):
    """The uncorrected study whose finding tags have the greatest entropy."""

    def __init__(self, bundle: str) -> None:
        super().__init__("The study whose findings the model is least sure of")
        self.bundle, self._weights = bundle, ""
        self._entropies: dict[tuple[str, float], float] = {}

    @torch.no_grad()
    def _entropy(self, model: Pipeline, file: str) -> float:
        try:
            image = model._steps[0]({"image": file})["image"]
        except RuntimeError:  # MONAI's wrapping of an unreadable image
            return -1
        tags = model.network.tag_head.probabilities(model.network(image[None].to(model.device)))[0]
        tags = tags[[model.spec.tags.index(tag) for tag in leading_tags(model.spec.tag_findings) or model.spec.tags]]
        return (torch.special.entr(tags) + torch.special.entr(1 - tags)).sum().item()

    def __call__(self, request: dict[str, Any], datastore: Any) -> dict[str, Any] | None:
        if (weights := fingerprint(self.bundle)) != self._weights:
            self._model, self._weights, self._entropies = monai_align.load(self.bundle), weights, {}
        files = {id: datastore.get_image_uri(id) for id in datastore.get_unlabeled_images()}
        keys = {id: (file, os.path.getmtime(file)) for id, file in files.items() if os.path.exists(file)}
        for key in [key for key in keys.values() if key not in self._entropies][:_SCORED_AT_ONCE]:
            self._entropies[key] = self._entropy(self._model, key[0])
        scores = {id: self._entropies[key] for id, key in keys.items() if self._entropies.get(key, -1) >= 0}
        return {"id": (best := max(scores, key=scores.__getitem__)), "entropy": scores[best]} if scores else None


class _Corrections(LocalDatastore):
    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        """A label that fine-tuning couldn't read must not take the place of a good one."""
        if not label_filename.endswith(".json") or not read_label(label_filename).strip():
            raise InputError('a label must be a .json file with the text under "report"')
        return super().save_label(image_id, label_filename, label_tag, label_info)


class _FineTuning(BundleTrainTask):
    def config(self) -> dict[str, Any]:
        return dict(_TRAINING)

    def __call__(self, request: dict[str, Any], datastore: Any) -> Any:
        if not datastore.datalist():
            raise InputError("there is no saved correction to fine-tune on")
        with tempfile.TemporaryDirectory(prefix=".run-", dir=os.path.dirname(self.bundle_path)) as self._scratch:
            try:
                return super().__call__(training_request(request), datastore)
            except RuntimeError as error:  # the page shows this process's last line
                raise user_error(error) or error from None

    def _update_overrides(self, overrides: dict[str, Any]) -> None:
        overrides |= {"output_dir": self._scratch, "meteor": False}
        logging.getLogger("monai.bundle.scripts").setLevel(logging.WARNING)  # it would list every file's name


class ReportApp(MONAILabelApp):
    """Serves the bundle in `app_dir/model/monai_align`."""

    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.bundle = os.path.join(app_dir, "model", MODEL_NAME)
        description = "Draft chest X-ray reports for research. Not for diagnosis."
        super().__init__(app_dir, studies, conf, MODEL_NAME, description, monai_align.__version__)

    def init_datastore(self) -> Any:
        extensions, watch = settings.MONAI_LABEL_DATASTORE_FILE_EXT, settings.MONAI_LABEL_DATASTORE_AUTO_RELOAD
        return _Corrections(self.studies, extensions=extensions, auto_reload=watch)

    def init_infers(self) -> dict[str, Any]:
        return {MODEL_NAME: BundleInferTask(self.bundle, self.conf)}

    def init_trainers(self) -> dict[str, Any]:
        return {MODEL_NAME: _FineTuning(self.bundle, self.conf)}

    def init_strategies(self) -> dict[str, Any]:
        return {"uncertain": MostUncertain(self.bundle), "random": Random(), "first": First()}

    def infer(self, request: dict[str, Any], datastore: Any = None) -> Any:
        image = request.get("image")
        if not isinstance(image, str) or not (os.path.isfile(image) or self.datastore().get_image_uri(image)):
            raise InputError("there is no such image in the datastore")
        known: dict[str, Any] = {
            name: request[name] for name in ("model", "image", "heat_map", "preview") if name in request
        }
        return super().infer({**known, **_device(request)}, datastore)
