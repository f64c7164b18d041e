"""The steps that the bundle's configs call before and after their engines run."""

from __future__ import annotations

import itertools
import json
import logging
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events

from monai_align import distributed, plugin  # noqa: F401
from monai_align.apps.bundle_options import check_options, find_root, join_processes
from monai_align.apps.study_source import StudySource
from monai_align.data.score_files import read_predictions
from monai_align.data.study import Study, study_mark
from monai_align.data.summary import format_summary, summarize
from monai_align.engines import ReportEvaluator
from monai_align.engines.calibration import FEWEST_STUDIES, Calibration
from monai_align.engines.dataset import TrainingDataset
from monai_align.engines.planning import has_reports, knows_tags, state_dropout, tags_in
from monai_align.engines.run_folder import RunFolder
from monai_align.errors import InputError
from monai_align.files import write_json
from monai_align.metrics import score_predictions
from monai_align.metrics.intervals import point
from monai_align.metrics.protocol import Protocol
from monai_align.metrics.tags import tag_scorer, tag_table
from monai_align.networks import AlignTransformer
from monai_align.networks.model_folder import ModelSpec, find_model, halved, read_spec, save_model
from monai_align.writers import NOTICE, Prediction
from monai_align.writers.jsonl import PredictionFile
from monai_align.writers.score_page import write_score_page
from monai_align.writers.score_text import format_scores

__all__ = [
    "check_options",
    "find_root",
    "has_reports",
    "join_processes",
    "knows_tags",
    "read_spec",
    "state_dropout",
    "tags_in",
]

logger = logging.getLogger(__name__)


def default_output(name: str, resume: bool) -> str:
    """`runs/NAME`, then `runs/NAME-2` and so on; to resume, the last of those."""

    def choose() -> str:
        folders = (os.path.join("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
        first, second = itertools.tee(folders)
        taken = list(itertools.takewhile(os.path.exists, first))
        return taken[-1] if resume and taken else next(folder for folder in second if folder not in taken)

    return distributed.on_first_rank(choose)


def _show_data(source: StudySource, file: Path) -> None:
    if distributed.rank() == 0:
        summary = summarize(source.index)
        write_json(file, summary)
        print(format_summary(summary, most=10), flush=True)


def begin_training(
    run_folder: RunFolder, spec: ModelSpec, source: StudySource, studies: Sequence[Study], validation: Sequence[Study]
) -> None:
    """Claim the run's folder, and show what will be trained on."""
    run_folder.open(spec)
    if source.supplied(studies):
        _show_data(source, run_folder.path / "dataset.json")
    logger.info("Writing to %s; the model has %d words and %d tags", run_folder.path, len(spec.words), len(spec.tags))
    if not validation:
        logger.warning("There are no validation studies: each stage keeps its last epoch, and tags are not calibrated")
    elif len(validation) < FEWEST_STUDIES:
        logger.warning(
            "%d validation studies are too few to calibrate tags on; %d would do", len(validation), FEWEST_STUDIES
        )


def advise(network: AlignTransformer, frozen_stages: int, phantoms: bool) -> None:
    """Tell a user who is about to wait for days."""
    if not phantoms and network.backbone.mean.device == torch.device("cpu") and frozen_stages < network.backbone.stage:
        logger.info("The backbone trains on the CPU, which is slow; --frozen_stages 4 caches its features instead")


def _show_validation(
    predictions: list[Prediction], spec: ModelSpec, reports: list[str], meteor: bool, folder: Path
) -> None:
    if not spec.words:
        auroc = point(tag_scorer(tag_table(predictions)), len(predictions))["tag_auroc"]
        print(f"\nValidation tag AUROC: {'n/a' if auroc is None else f'{auroc:.3f}'}")
    elif any(prediction.get("reference") for prediction in predictions):
        result = score_predictions(predictions, training_reports=reports, section=spec.section, meteor=meteor)
        write_json(folder / "validation_scores.json", result)
        print(f"\nScores on the validation studies, which also chose the checkpoint:\n\n{format_scores(result)}")
        print(f"\nThe first validation reports. {NOTICE}")
        for prediction in predictions[:3]:
            print(f"  {prediction.get('report', '')}")


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _next_commands(model: Path, spec: ModelSpec, source: StudySource, bundle_root: str) -> list[str]:
    def run(verb: str, configs: str, *options: str | Path) -> str:
        files = [_short(Path(bundle_root) / "configs" / config) for config in configs.split()]
        file = files[0] if len(files) == 1 else json.dumps(files, separators=(",", ":"))
        return shlex.join(["python", "-m", "monai.bundle", "run", verb, "--config_file", file, *map(str, options)])

    if not spec.words:
        return [run("training", "train.json", "--init_from", model, "--dataset_dir", "DATA_WITH_REPORTS")]
    options = ["--dataset_dir", source.path, *([] if source.index.split("test") else ["--split", "val"])]
    defaults = {"unit": "study", "split_seed": 0, "columns": None, "images_dir": None, "reports_dir": None}
    options += [word for k, v in source.options.items() if v != defaults.get(k, v) for word in (f"--{k}", str(v))]
    evaluate = run("evaluating", "evaluate.json", "--model_dir", model, *options)
    if source.dataset_dir is not None:
        return [
            shlex.join(["monai-align", "report", "IMAGE", "--model", str(model)]),
            *[evaluate] * source.index.holds_reports,
        ]
    image = _short(Path(source.index.split("test")[0]["image"][0]))
    real = run("training", "train.json small.json", "--dataset_dir", "iu-xray", "--download", "true")
    return [shlex.join(["monai-align", "report", image, "--model", str(model)]), evaluate, real]


def finish_training(
    run_folder: RunFolder,
    spec: ModelSpec,
    evaluator: ReportEvaluator,
    source: StudySource,
    studies: Sequence[Study],
    calibration: Calibration,
    dataset: TrainingDataset,
    bundle_root: str,
    meteor: bool = True,
    half_precision: bool = False,
    publish_to: str | None = None,
) -> None:
    """Calibrate the tags, write the model folder (and again at `publish_to`), and print scores and what to try next."""
    network: Any = evaluator.network
    if not run_folder.has_checkpoint():
        raise InputError(f"{run_folder.path}: nothing was trained, as both stages have 0 epochs")
    if half_precision:
        halved(network)  # so that what is calibrated and scored is what is stored
    calibration.fit_tags()
    calibration.fit_input_check(dataset)
    weights = halved(network) if half_precision else network.state_dict()
    for folder in filter(None, (run_folder.model_dir, publish_to and find_model(publish_to))):
        distributed.on_first_rank(lambda folder=folder: save_model(folder, spec, weights))  # type: ignore[misc]
    predictions: list[Prediction] = []
    with evaluator.add_event_handler(Events.ITERATION_COMPLETED, lambda: predictions.extend(evaluator.state.output)):
        evaluator.run()
    if distributed.rank() == 0:
        if predictions:
            _show_validation(
                predictions, spec, [s["report"] for s in studies if "report" in s], meteor, run_folder.path
            )
        print(f"\nThe model is in {run_folder.model_dir}")
        if source.supplied(studies):
            print(
                "Next, try:", *_next_commands(run_folder.model_dir, spec, source, bundle_root), sep="\n  ", flush=True
            )
    run_folder.close()


def pending_studies(file: PredictionFile, source: StudySource, split: str) -> list[Study]:
    """Show the data set, and return those studies of the split that the file lacks."""
    studies = source.studies(split)
    if source.options["purpose"] == "evaluation" and not source.index.holds_reports:
        raise InputError(f"{source.path}: holds no reports to score against; the inference config needs none")
    pending = distributed.on_first_rank(lambda: file.pending(studies))
    _show_data(source, file.path.with_name("predictions_dataset.json"))
    return pending


def _training_reports(source: StudySource, split: str) -> list[str]:
    return [] if split in ("train", "all") else [study["report"] for study in source.index.split("train")]


def check_protocol(protocol: str, source: StudySource, split: str) -> None:
    """Refuse now what scoring would refuse after all the predictions are made."""
    Protocol(protocol, _training_reports(source, split)[:1])


def _seen_in_training(spec: ModelSpec, studies: Sequence[Study]) -> list[str]:
    marks = set(spec.trained_on.get("marks", "").split())
    seen = sum(study_mark(study) in marks for study in studies)
    return [f"the model was trained on {seen} of these {len(studies)} studies, which inflates its scores"] * bool(seen)


def finish_evaluation(
    file: PredictionFile,
    spec: ModelSpec,
    source: StudySource,
    split: str,
    protocol: str,
    meteor: bool = True,
    html: bool = True,
) -> None:
    """Score the file, as `monai-align score` would, and write the result and its page beside it."""

    def score() -> None:
        predictions, folder = read_predictions(file.path), file.path.parent
        reports = _training_reports(source, split)
        result = score_predictions(
            predictions, training_reports=reports, protocol=protocol, section=source.index.section, meteor=meteor
        )
        result["warnings"] += _seen_in_training(spec, source.studies(split))
        write_json(folder / "scores.json", result)
        if html:
            write_score_page(folder / "scores.html", result, predictions)
        logger.info("The scores%s are in %s", " and their page" * html, folder)
        print(f"\n{format_scores(result)}", flush=True)
        file.conclude()

    distributed.on_first_rank(score)
