"""The commands that need no model, and so no torch."""

from __future__ import annotations

import itertools
import json
import logging
from argparse import Namespace
from typing import Any

from monai_align.apps import reader_study
from monai_align.data import read_dataset
from monai_align.data.dataset import studies_of
from monai_align.data.score_files import read_labels, read_predictions
from monai_align.data.summary import format_summary, summarize
from monai_align.errors import InputError
from monai_align.files import refuse_foreign
from monai_align.metrics import score_predictions
from monai_align.metrics.evaluation import name_ids
from monai_align.records import Study
from monai_align.text import label_report
from monai_align.text.labeler import LABELER, reads_poorly
from monai_align.text.sections import choose_section, has_sections, parse_sections
from monai_align.writers.score_page import write_score_page
from monai_align.writers.score_text import format_scores

logger = logging.getLogger(__name__)


def dataset_options(args: Namespace) -> dict[str, Any]:
    """The arguments of `read_dataset` that several commands share."""
    return {
        "columns": dict(vars(args).get("dataset_column", args.column)),
        **{k: vars(args)[k] for k in ("images_dir", "reports_dir", "unit", "split_seed")},
    }


def run_inspect(args: Namespace) -> None:
    summary = summarize(read_dataset(args.dataset, section=args.section, **dataset_options(args)))
    print(json.dumps(summary, indent=1) if args.json else format_summary(summary))


def run_findings(args: Namespace) -> None:
    rows = read_predictions(args.file, dict(args.column), reports_only=True)
    for row in rows:
        text = row.get("report", "")  # a whole report's history holds no findings
        text = choose_section(parse_sections(text), "both") if has_sections(text) else text
        print(json.dumps({"id": row["id"], "findings": label_report(text)}))
    if empty := [row["id"] for row in rows if not row.get("report")]:
        logger.warning("%s: no report, and so no labels, for %s", args.file, name_ids(empty))
    if warning := reads_poorly([row["report"] for row in rows if row.get("report")]):
        logger.warning("%s: %s", args.file, warning)


def _reported_studies(path: str, split: str, args: Namespace) -> list[Study]:
    index = read_dataset(path, purpose="evaluation", section=args.section or "findings", **dataset_options(args))
    if not index.holds_reports:
        raise InputError(f"{path}: holds no reports; --dataset-column report=NAME names their column")
    return studies_of(index, split, path)


def _read_system(file: str, args: Namespace) -> list[dict[str, Any]]:
    """With `--section`, a text that is a whole report is cut to that section."""
    predictions = read_predictions(file, dict(args.column), joined=bool(args.against or args.references or args.labels))
    for prediction, side in itertools.product(predictions, ("report", "reference")):
        if args.section and has_sections(prediction.get(side, "")):
            prediction[side] = choose_section(parse_sections(prediction[side]), args.section)
    return predictions


def _with_references(predictions: list[dict[str, Any]], args: Namespace) -> list[dict[str, Any]]:
    """A line for every study of the split, so that one which a system left out counts as an empty report."""
    studies = {study["id"]: study for study in _reported_studies(args.references, args.split, args)}
    given = {prediction["id"]: prediction for prediction in predictions}
    if unknown := [id for id in given if id not in studies]:
        raise InputError(f"{args.file}: the {args.split} split of {args.references} has no study {name_ids(unknown)}")
    return [
        {"id": id, "image": s["image"], **given.get(id, {}), "reference": s.get("report", "")}
        for id, s in studies.items()
    ]


def _add_labels(predictions: list[dict[str, Any]], file: str, key: str) -> None:
    labels = read_labels(file)
    if missing := [p["id"] for p in predictions if p["id"] not in labels and p.get("reference") and p.get("report")]:
        raise InputError(f"{file}: has no labels for {name_ids(missing)}")
    for prediction in predictions:
        prediction[key] = labels.get(prediction["id"], {})


def run_score(args: Namespace) -> None:
    foreign = (args.labels, args.reference_labels, args.labeler)
    if any(foreign) and (not all(foreign) or args.against):
        raise InputError("--labels, --reference-labels and --labeler go together, and not with --against")
    refuse_foreign(args.html, "html")
    predictions = _read_system(args.file, args)
    if args.references:
        predictions = _with_references(predictions, args)
    if args.labels:
        _add_labels(predictions, args.labels, "findings")
        _add_labels(predictions, args.reference_labels, "reference_findings")
    training = []
    if args.train:
        scored = {prediction["id"] for prediction in predictions}
        training = [
            s["report"] for s in _reported_studies(args.train, "train", args) if "report" in s and s["id"] not in scored
        ]
    against = args.against and _read_system(args.against, args)
    try:
        result = score_predictions(
            predictions,
            training_reports=training,
            protocol=args.protocol,
            against=against,
            section=args.section or ("findings" if args.references else None),
            labeler=args.labeler or LABELER,
            meteor=not args.no_meteor,
        )
    except InputError as error:
        raise InputError(f"{args.file}: {error}") from None
    print(json.dumps(result, indent=1) if args.json else format_scores(result))
    if args.html:
        write_score_page(args.html, result, predictions)


def run_hit_study(args: Namespace) -> None:
    reader_study.make_study(args.first, args.second, args.out, args.key, args.studies, args.seed)


def run_hit_tally(args: Namespace) -> None:
    tally = reader_study.tally_study(args.key, args.answers)
    print(json.dumps(tally, indent=1) if args.json else reader_study.format_tally(tally))
