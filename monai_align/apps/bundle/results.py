"""The last lines of training: the validation scores, what to run next, and a plain word if the model is blind."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ignite.engine import Events

from monai_align import distributed
from monai_align.apps.bundle.source import StudySource
from monai_align.calibration.comparison import COMPARISON
from monai_align.calibration.studies import FEWEST_STUDIES
from monai_align.engines import ReportEvaluator
from monai_align.engines.samplers import evaluation_loader
from monai_align.files import read_json, write_json, write_text
from monai_align.metrics import score_predictions
from monai_align.metrics.evaluation import results_by_source
from monai_align.metrics.groups import Predictions
from monai_align.metrics.references import scorable
from monai_align.networks.model_folder import read_spec
from monai_align.pipeline import postprocessing
from monai_align.records import NOTICE, Prediction, Study
from monai_align.spec import ModelSpec
from monai_align.training.model_card import CARD, model_card
from monai_align.training.options import TrainingOptions
from monai_align.training.run_folder import RunFolder
from monai_align.writers.scores.text import aligned, format_scores

_WEAK_AUROC = 0.7
_DATA_DEFAULTS = {
    "unit": "study",
    "split_seed": 0,
    "columns": None,
    "images_dir": None,
    "reports_dir": None,
    "pseudonyms": False,
    "priors": False,
}


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _next_commands(model: Path, spec: ModelSpec, source: StudySource, bundle_root: str) -> list[str]:
    def run(verb: str, configs: str, *options: str | Path) -> str:
        files = [_short(Path(bundle_root) / "configs" / config) for config in configs.split()]
        file = files[0] if len(files) == 1 else json.dumps(files, separators=(",", ":"))
        return shlex.join(["python", "-m", "monai.bundle", "run", verb, "--config_file", file, *map(str, options)])

    options = ["--dataset_dir", source.path, *([] if source.index.split("test") else ["--split", "val"])]
    for name, default in _DATA_DEFAULTS.items():
        if source.options.get(name, default) != default:
            options += [f"--{name}", str(source.options[name])]
    evaluate = run("evaluating", "evaluate.json", "--model_dir", model, *options)
    if not spec.words:
        return [run("training", "train.json", "--init_from", model, "--dataset_dir", "DATA_WITH_REPORTS"), evaluate]
    on_phantoms = source.dataset_dir is None
    image = _short(Path(source.index.split("test")[0]["image"][0])) if on_phantoms else "IMAGE"
    commands = [shlex.join(["monai-align", "report", image, "--model", str(model)]), evaluate]
    if on_phantoms:
        commands.append(run("training", "train.json small.json", "--dataset_dir", "iu-xray", "--download", "true"))
    return commands


def _remedies(scores: dict[str, Any], spec: ModelSpec) -> list[str]:
    """What to try when the reports don't beat the blind baselines, the likeliest cure first."""
    remedies = []
    if scores["studies"] < FEWEST_STUDIES or scores["micro_recall"] is None:
        remedies.append(f"validate on {FEWEST_STUDIES} studies or more, with findings among them: fewer show little")
    if not spec.architecture.get("tag_states"):
        remedies.append(
            "train a new model with AHA, and tell it which tags are present: --architecture#tag_states true"
        )
    elif not spec.decoding.get("samples"):
        remedies.append("let the tags choose among several drafts: --decoding#samples 16")
    if not spec.tag_findings:
        remedies.append("learn tags that stand for findings, as none of these does: --report_tags true")
    if (auroc := scores["tag_auroc"]) is not None and auroc < _WEAK_AUROC:
        remedies.append(
            f"strengthen the tags (AUROC {auroc:.2f}): a pretrained backbone, "
            "fewer --frozen_stages, more --tag_epochs, or more studies"
        )
    return [*remedies, "train for more --max_epochs, or start from a model that sees, with --init_from"]


def _show_scores(predictions: Predictions, scores: dict[str, Any], free_style: bool) -> None:
    style = ", in the free style" if free_style else ""
    print(f"\nScores on the validation studies, which also chose the checkpoint{style}:\n\n{format_scores(scores)}")
    if reports := [prediction["report"] for prediction in predictions if prediction.get("report")]:
        print(f"\nThe first validation reports. {NOTICE}", *reports[:3], sep="\n  ")


def _show_comparison(comparison: dict[str, Any]) -> None:
    rows = [["", "Starting model", "Tuned"]]
    for row in comparison["rows"]:
        rows.append(
            [row["measure"], *("n/a" if row[side] is None else f"{row[side]:.2f}" for side in ("before", "after"))]
        )
    print(f"\n{aligned(rows)}\n\n{'Warning: ' if comparison['worse'] else ''}{comparison['summary']}", flush=True)


def _warn_if_blind(scores: dict[str, Any], spec: ModelSpec) -> None:
    blind = {name: own for name, own in results_by_source(scores).items() if not own["beats_blind_baselines"]}
    if blind:
        where = f" on {' and '.join(blind)}" if "sources" in scores else ""
        print(
            f"\nWarning: this model may be blind. Its validation reports do not beat the blind baselines{where}, "
            "which never look at the image. Don't rely on them. What to try:",
            *_remedies(next(iter(blind.values())), spec),
            sep="\n  - ",
            flush=True,
        )


def show_results(
    run_folder: RunFolder,
    spec: ModelSpec,
    evaluator: ReportEvaluator,
    source: StudySource,
    studies: Sequence[Study],
    *,
    bundle_root: str,
    options: TrainingOptions,
) -> None:
    """Score the stored model on the validation studies. `studies` are the training ones, for the blind baselines."""
    predictions: list[Prediction] = []
    if spec.evidence:  # it is the starting model's, which the run may have fitted anew
        evaluator.finish = postprocessing(distributed.on_first_rank(lambda: read_spec(run_folder.model_dir)))
    loader: Any = evaluator.data_loader  # which may skip the studies that have labels only
    evaluator.data_loader = evaluation_loader(loader.dataset, loader.batch_sampler.batch_size, loader.num_workers)
    with evaluator.add_event_handler(Events.ITERATION_COMPLETED, lambda: predictions.extend(evaluator.state.output)):
        evaluator.run(evaluator.state.epoch + 1)
    if distributed.rank():
        return
    patients = {study["id"]: study.get("patient_id") for study in loader.dataset.data}
    lines, scores = [{**line, "patient_id": patients[line["id"]]} for line in predictions], None
    if scorable(lines):
        training, meteor = (studies, options.meteor) if spec.words else ((), False)
        scores = score_predictions(lines, training_studies=training, split="val", section=spec.section, meteor=meteor)
        write_json(run_folder.path / "validation_scores.json", scores)
        _show_scores(lines, scores, free_style=bool(spec.words and not spec.evidence))
    write_text(
        run_folder.model_dir / CARD,
        model_card(spec, options, source.index if source.supplied(studies) else None, scores),
    )
    print(f"\nThe model is in {run_folder.model_dir}", flush=True)
    if source.supplied(studies):
        print("Next, try:", *_next_commands(run_folder.model_dir, spec, source, bundle_root), sep="\n  ", flush=True)
    compared = (run_folder.path / COMPARISON).exists()
    if scores and spec.words and not (compared and len(lines) < FEWEST_STUDIES):  # the comparison then says more
        _warn_if_blind(scores, spec)
    if compared:
        _show_comparison(read_json(run_folder.path / COMPARISON))
