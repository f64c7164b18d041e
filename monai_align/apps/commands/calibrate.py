"""`monai-align calibrate`: a model's probabilities and thresholds, fitted to a site's own studies."""

from __future__ import annotations

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path

from monai_align.apps.commands.common import SECTIONS, add_dataset, add_device, add_model, dataset_options
from monai_align.data import read_datasets
from monai_align.data.dataset import studies_of
from monai_align.data.marks import count_trained_on
from monai_align.data.study import StudyIndex
from monai_align.errors import InputError
from monai_align.files import refuse_filled, refuse_unwritable
from monai_align.records import Study
from monai_align.spec import ModelSpec

logger = logging.getLogger(__name__)


def _fraction(text: str) -> float:
    """Also as "90%" or "0,9"."""
    try:
        fraction = float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        fraction = -1
    if not 0 <= fraction <= 1:
        raise ArgumentTypeError(f"must be a fraction from 0 to 1, such as 0.9 or 90%, got {text!r}")
    return fraction


def _sensitivity(text: str) -> float:
    if not 0.5 <= _fraction(text) < 1:
        raise ArgumentTypeError(f"must be from 0.5 to under 1, got {text!r}")
    return _fraction(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATA", help="a folder or table of studies with reports or labels")
    parser.add_argument("--out", required=True, metavar="MODEL", help="a new or empty folder")
    add_model(parser)
    text = "the fraction of each finding's true cases that may never be denied (default: 0.9)"
    parser.add_argument("--sensitivity", type=_sensitivity, default=0.9, metavar="S", help=text)
    text = "the highest false-positive rate on normal studies (default: 0.2)"
    parser.add_argument("--false-alarms", type=_fraction, default=0.2, metavar="F", help=text)
    parser.add_argument("--split", choices=["train", "val", "test", "all"], default="all", help="(default: all)")
    text = "the part of the reports that is read (default: the findings and the impression)"
    parser.add_argument("--section", choices=SECTIONS, default="both", help=text)
    add_device(parser)
    add_dataset(parser)


def _read_studies(args: Namespace, spec: ModelSpec) -> tuple[StudyIndex, list[Study]]:
    report_tags = spec.trained_on.get("report_tags", False)
    options = dataset_options(args)
    index = read_datasets(args.dataset, purpose="evaluation", section=args.section, report_tags=report_tags, **options)
    studies = studies_of(index, args.split, args.dataset)
    for cause, count in Counter(dropped.cause for dropped in index.dropped).items():
        logger.warning("Left out: %d studies (%s); see `monai-align inspect`", count, cause)
    for warning in index.warnings:
        logger.warning("Warning: %s", warning)
    if seen := count_trained_on(studies, spec.trained_on):
        logger.warning("Warning: the model was trained on %d of these studies, so new ones will fare worse", seen)
    return index, studies


def run(args: Namespace) -> None:
    from monai_align.apps.calibration_studies import refuse_too_few, truth_reader, with_labels
    from monai_align.apps.calibration_text import format_calibration
    from monai_align.calibration.context_term import fit_context_term
    from monai_align.calibration.fitter import Fitter
    from monai_align.calibration.studies import Labelled
    from monai_align.networks.model_folder import find_model, load_network, read_spec, read_tensors, save_model
    from monai_align.pipeline import choose_device, see_studies
    from monai_align.training.fitting import buffers_of, calibration_of, tag_logits

    out = Path(args.out)
    refuse_filled(out, "nothing was written to it")
    refuse_unwritable(out)
    folder, device = find_model(args.model), choose_device(args.device)
    spec, network = read_spec(folder), load_network(folder)
    index, studies = _read_studies(args, spec)
    truth_of = truth_reader(index, spec)
    studies = with_labels(studies, truth_of, args.dataset)
    refuse_too_few(Labelled.of(studies, list(map(truth_of, studies))), spec, args.dataset)

    skipped: list[str] = []
    logits, known = tag_logits(see_studies(network.to(device), spec, studies, skipped.append), truth_of)
    note = f"; {len(skipped)} could not be read, such as {skipped[0]}" if skipped else ""
    if skipped:
        logger.warning("Left out: %d studies that can't be read, or show no chest; `report` names them", len(skipped))
    refuse_too_few(known, spec, args.dataset, note)

    start = calibration_of(network.tag_head, spec)
    fitter = Fitter(start, args.sensitivity, args.false_alarms)
    fit = fitter.fit(logits, known)
    before, after = start.decide(logits, known.views), fitter.cross_validated(logits, known)
    print(format_calibration(before, after, known, start, fit), flush=True)
    if not fit.model.spec.evidence.findings:
        raise InputError(f"{args.dataset}: the model beats chance for no finding here, so no model was written")
    weights = read_tensors(folder / "model.pt")  # which keep their precision
    term = fit_context_term(fit.model, logits, known)
    if refitted := [tag for tag in term if term[tag] is not spec.context.get(tag)]:
        print(f"The context term is fitted anew for: {', '.join(refitted)}")
    save_model(out, replace(fit.model.spec, context=term), weights | buffers_of(fit.model, "tag_head."))
    print(f"\nThe calibrated model is in {out}")
