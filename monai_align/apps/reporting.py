"""`monai-align report`."""

from __future__ import annotations

import json
import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from tqdm import tqdm

import monai_align
from monai_align.apps.text_commands import dataset_options
from monai_align.data import read_dataset
from monai_align.data.dataset import studies_of
from monai_align.data.images.limits import check_views
from monai_align.data.summary import format_summary, summarize
from monai_align.data.tables import TABLE_SUFFIXES
from monai_align.errors import InputError
from monai_align.files import refuse_foreign
from monai_align.records import NOTICE, Prediction, Study
from monai_align.writers.jsonl import PredictionFile
from monai_align.writers.pages import file_stem, write_report_page

if TYPE_CHECKING:
    from monai_align.pipeline import Pipeline

_SHOWN_TAGS = 5

logger = logging.getLogger(__name__)


def _load(args: Namespace) -> Pipeline:
    return monai_align.load(args.model, device=args.device, beam_size=args.beam, threshold=args.threshold)


def _write_documents(model: Pipeline, prediction: Prediction, html: str | None, sr: str | None) -> None:
    refuse_foreign(html, "html")
    refuse_foreign(sr, "sr")
    if html:
        write_report_page(html, prediction, model.explain(prediction)._preview())
    if sr:
        from monai_align.writers.dicom_sr import write_structured_report

        write_structured_report(sr, prediction, model.name, model.spec.section)


def _as_text(prediction: Prediction) -> str:
    tags = prediction["tags"]
    likeliest = sorted(tags, key=lambda tag: tags[tag], reverse=True)[:_SHOWN_TAGS]
    lines = [prediction["report"], "", "Likeliest tags: " + "; ".join(f"{tag} {tags[tag]:.2f}" for tag in likeliest)]
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in prediction["warnings"]), NOTICE])


def _one_study(args: Namespace) -> None:
    if missing := [path for path in args.inputs if not os.path.lexists(path)]:
        raise InputError(f"{missing[0]}: no such file or folder")
    check_views(args.inputs)
    model = _load(args)
    prediction = model(args.inputs)
    if args.out:
        with closing(PredictionFile(args.out, model.name, args.resume)) as file:
            if file.pending([{"id": prediction["id"], "image": prediction["image"]}]):
                file.write([prediction])
    print(json.dumps(prediction) if args.json else _as_text(prediction), flush=True)
    _write_documents(model, prediction, args.html, args.sr)


def _predictions(model: Pipeline, studies: list[Study], args: Namespace) -> Iterator[Prediction]:
    """A study's documents are written before its line, so that a resumed run leaves none out."""
    for prediction in tqdm(model.stream(studies, args.batch_size), "Reports", len(studies), leave=False, disable=None):
        stem = file_stem(prediction["id"])
        html = args.html and os.path.join(args.html, f"{stem}.html")
        sr = args.sr and os.path.join(args.sr, f"{stem}.dcm")
        try:
            if "error" not in prediction:
                _write_documents(model, prediction, html, sr)
        except InputError as error:
            prediction = {**prediction, "error": str(error)}
        yield prediction


def _many_studies(args: Namespace) -> None:
    (path,) = args.inputs
    if files := [folder for folder in (args.html, args.sr) if folder and os.path.isfile(folder)]:
        raise InputError(f"{files[0]}: is a file, where a folder is needed for a data set's documents")
    model = _load(args)
    index = read_dataset(path, purpose="inference", section=model.spec.section, **dataset_options(args))
    studies = studies_of(index, args.split, path)
    logger.info("%s", format_summary(summarize(index), most=10))
    if args.out:
        with closing(PredictionFile(args.out, model.name, args.resume)) as file:
            file.write(_predictions(model, file.pending(studies), args))
        file.conclude()
        return
    failed = 0
    for prediction in _predictions(model, studies, args):
        print(json.dumps(prediction), flush=True)
        failed += "error" in prediction
    if failed:
        raise InputError(f'{path}: {failed} of {len(studies)} studies failed; their lines hold an "error"')


def run_report(args: Namespace) -> None:
    if args.resume and not args.out:
        raise InputError("--resume needs the --out file to go on with")
    datasets = [p for p in args.inputs if os.path.isdir(p) or p.lower().endswith((*TABLE_SUFFIXES, ".json", ".tgz"))]
    if datasets and len(args.inputs) > 1:
        raise InputError(f"{datasets[0]}: a folder or table must be the only input")
    (_many_studies if datasets else _one_study)(args)
