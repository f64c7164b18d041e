"""The whole evaluation, which the evaluate config and `monai-align score` share. docs/evaluation.md explains it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, NamedTuple

import monai_align
from monai_align.errors import InputError, name_ids
from monai_align.metrics.baselines import fixed_reports, fixed_reports_for_labels
from monai_align.metrics.checks import aligned, check_complete, check_predictions, lacking, warnings_of
from monai_align.metrics.clinical import finding_counts, label_matrix
from monai_align.metrics.comparison import compare, deviations, mean_of
from monai_align.metrics.context import Priors, without_context
from monai_align.metrics.denials import DENIAL_MEASURES
from monai_align.metrics.diversity import diversity
from monai_align.metrics.drafts import scored_texts, text_read, text_to_read
from monai_align.metrics.further import Function, Metric, load_metrics
from monai_align.metrics.groups import Predictions, by_source
from monai_align.metrics.intervals import RESAMPLES
from monai_align.metrics.judge import Judge
from monai_align.metrics.learned import RadEvalMetric
from monai_align.metrics.measured import Measured
from monai_align.metrics.meteor import meteor_process
from monai_align.metrics.protocol import Protocol
from monai_align.metrics.references import findings_of, has_reference, scorable
from monai_align.metrics.sides import SIDE_MEASURES, side_counts
from monai_align.metrics.tag_results import measure_tags, tags_within
from monai_align.metrics.verdict import Verdict, verdict_on
from monai_align.records import Study
from monai_align.text import FINDINGS
from monai_align.text.labeler import LABELER

FORMAT_VERSION = 1
SECOND_SYSTEM = "Second system"


@dataclass
class Settings:
    """What all systems of an evaluation share. `score_predictions` explains each."""

    training_studies: Sequence[Study] = ()
    protocol: str = "whole"
    against: Mapping[str, Sequence[Predictions]] = field(default_factory=dict)
    metrics: Sequence[Metric] = ()
    text: str = "both"
    split: str | None = None
    section: str | None = None
    labeler: str = LABELER
    meteor: bool = True


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Says whose predictions an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error)) from error.__cause__


def _split_hash(scored: Predictions) -> str:
    truths = [[p["id"], p["reference"] if has_reference(p) else sorted(p["reference_tags"])] for p in scored]
    return hashlib.sha256(json.dumps(truths).encode()).hexdigest()[:16]


def _scored(predictions: Predictions, text: str) -> Predictions:
    return [scored_texts(prediction, text) for prediction in sorted(scorable(predictions), key=lambda p: p["id"])]


def _sides(scored: Predictions, model: Measured) -> dict[str, dict[str, Any]]:
    counts = side_counts([prediction["report"] for prediction in scored], scored)
    return {
        name: {**{kind: int(own[:, j].sum()) for kind, own in counts.items()}, **model.of(name, SIDE_MEASURES)}
        for j, name in enumerate(FINDINGS)
        if counts["boxed"][:, j].any()
    }


class _Run(NamedTuple):
    result: dict[str, Any]
    model: Measured
    shuffled: Measured


class _DataSet:
    """One data set's studies, on which the fixed baselines and the other systems are measured once for all runs."""

    def __init__(self, source: str, studies: Predictions, settings: Settings) -> None:
        self.settings, self.is_reported = settings, has_reference(studies[0])
        others: dict[str, list[Predictions]] = {}
        for name, runs in settings.against.items():
            with _about(name):
                others[name] = [[scored_texts(p, settings.text) for p in aligned(studies, run)] for run in runs]
        training = [s for s in settings.training_studies if s.get("source") == source] or settings.training_studies
        reports = [study["report"] for study in training if "report" in study]
        protocol = Protocol(settings.protocol, reports) if self.is_reported else Protocol()
        self.meteor = meteor_process() if settings.meteor and self.is_reported else None  # Java loads meanwhile
        self.fixed_reports = (
            fixed_reports(reports, protocol) if self.is_reported else fixed_reports_for_labels(training)
        )
        self.judge = Judge(studies, protocol, settings.meteor, settings.metrics)
        self.fixed = self.judge.fixed(self.fixed_reports)
        self.priors = Priors(studies)
        if self.priors:
            self.fixed["copied_prior"] = self.judge(self.priors.copied(self.fixed_reports), is_blind=True)
        self.others: dict[str, list[Measured]] = {}
        self.texts = {name: text_read(runs[0], settings.text) for name, runs in others.items()}
        self.warnings = [f"{m.name} needs reference reports" for m in settings.metrics if m not in self.judge.metrics]
        for name, runs in others.items():
            with _about(name):
                self.others[name] = list(map(self.judge, runs))
            if empty := sorted({p["id"] for run in runs for p in run if not p["wording"].strip()}):
                self.warnings.append(f"{name}: empty reports count as empty: {name_ids(empty)}")

    def _findings(self, scored: Predictions, model: Measured, shuffled: Measured) -> dict[str, dict[str, Any]]:
        counts = finding_counts(label_matrix(findings_of(p, "report") for p in scored), self.judge.truth)
        return {
            name: {
                **{kind: int(counts[kind][:, j].sum()) for kind in ("true", "stated")},
                **model.of(name, ("precision", "recall", "f1", *DENIAL_MEASURES)),
                "shuffled_f1": shuffled.values[f"{name}/f1"],
            }
            for j, name in enumerate(FINDINGS)
        }

    def _context(self, scored: Predictions, model: Measured) -> dict[str, Any]:
        """The scores of findings and tags with the prior studies and, where the predictions tell, without them."""
        truth, resamples = self.judge.truth, self.judge.resamples
        model = model.joined(self.priors.sensitivities(scored, truth, resamples))
        context = {"studies_with_prior": int(self.priors.given.sum()), "with": model.overall()}
        alone = list(map(without_context, scored))
        is_relabelled = self.settings.text == "draft" or any("findings" in prediction for prediction in scored)
        if not any("image_report" in prediction for prediction in scored) or is_relabelled:
            return context
        tagged, tags = measure_tags(alone)
        image = self.judge.of_findings(alone).joined(tagged).joined(self.priors.sensitivities(alone, truth, resamples))
        return {**context, "without": {**image.overall(), "tags": tags}, "gain": model.minus(image).overall()}

    def _conditions(self) -> dict[str, Any]:
        """What two results must share to be compared."""
        is_learned = any(isinstance(metric, RadEvalMetric) for metric in self.judge.metrics)
        libraries = ["pycocoevalcap", "numpy", *(["radeval"] if is_learned else [])]
        return {
            "studies": len(self.judge.studies),
            "patients": self.judge.resamples.count,
            "truth": "reports" if self.is_reported else "labels",
            **{name: getattr(self.settings, name) for name in ("protocol", "split", "section", "labeler")},
            "resamples": RESAMPLES,
            "split_hash": _split_hash(self.judge.studies),
            "versions": {"monai_align": monai_align.__version__, **{name: version(name) for name in libraries}},
        }

    def _comparisons(self, models: list[Measured], shuffled: list[Measured]) -> dict[str, Any]:
        """The blind baselines and the other systems, each with the gain over it."""
        model, baselines = mean_of(models), {**self.fixed, "shuffled": mean_of(shuffled)}
        systems = compare(models, self.others, self.judge.resamples.count)
        return {
            "baselines": {name: {**b.overall(), "gain": model.minus(b).overall()} for name, b in baselines.items()},
            "systems": {name: {**scores, "text": self.texts[name]} for name, scores in systems.items()},
            **({"against": next(iter(systems.values()))} if len(systems) == 1 else {}),
        }

    def score(self, predictions: Predictions, scored: Predictions) -> _Run:
        """`scored` are those of one run's predictions that have a truth."""
        model, shuffled = self.judge(scored), self.judge.shuffled(scored)
        tagged, tags = measure_tags(scored)
        lacks = lacking(predictions, scored)
        verdict = verdict_on(model, {**self.fixed, "shuffled": shuffled}, len(scored))
        if tags_only := bool(tags) and len(lacks["no_report"]) == len(scored):
            verdict = Verdict("No study has a report, so only the tags are scored.")
        java = [self.meteor.failure] if self.meteor and self.meteor.failure else []
        scores = model.joined(tagged).overall()
        rest = {
            **diversity([prediction["wording"] for prediction in scored]),
            "findings": self._findings(scored, model, shuffled),
            "sides": _sides(scored, model),
            "tags": tags,
            **(tags_within(scored) if tags else {}),
            **({"context": self._context(scored, model.joined(tagged))} if self.priors else {}),
            "further_scores": self.judge.further_scores,
            **self._comparisons([model], [shuffled]),
            "fixed_reports": self.fixed_reports._asdict(),
            **lacks,
            "warnings": [*warnings_of(scored, lacks, tags_only), *self.warnings, *java],
            "text": text_read(scored, self.settings.text),
            **self._conditions(),
            **verdict._asdict(),
        }
        if taken := set(self.judge.further_scores) & {*rest, *tagged.values, "intervals", "gain", "std", "seeds"}:
            raise InputError(f"{min(taken)!r} can't name a score, as it is taken; rename it")
        return _Run({"format_version": FORMAT_VERSION, **scores, **rest}, model.joined(tagged), shuffled)

    def summary(self, runs: dict[str, _Run]) -> dict[str, Any]:
        """Several runs of one system, as the mean and sample standard deviation of each score."""
        models = [run.model for run in runs.values()]
        mean, results = mean_of(models), {name: run.result for name, run in runs.items()}
        summary = {
            "format_version": FORMAT_VERSION,
            "mean": mean.values,
            "std": deviations(models),
            "intervals": mean.intervals,
            **self._comparisons(models, [run.shuffled for run in runs.values()]),
            "runs_beating_blind_baselines": sum(result["beats_blind_baselines"] for result in results.values()),
            "runs": results,
        }
        if len(self.others) == 1:
            gains = [model.minus(mean_of(*self.others.values())) for model in models]
            summary["gain"] = {"mean": mean_of(gains).values, "std": deviations(gains)}
        return summary


def _together(sources: dict[str, dict[str, Any]], unscored: list[str]) -> dict[str, Any]:
    """Nothing is pooled: over the studies of two hospitals, telling them apart would count as seeing."""
    results = sources.values()
    return {
        "format_version": FORMAT_VERSION,
        "studies": sum(result["studies"] for result in results),
        "sources": sources,
        "warnings": [f"{name}: no study has a reference or labels, so it is not scored" for name in unscored],
        "split_hash": hashlib.sha256(" ".join(sorted(r["split_hash"] for r in results)).encode()).hexdigest()[:16],
        "beats_blind_baselines": all(result["beats_blind_baselines"] for result in results),
        "verdict": " ".join(f"{name}: {result['verdict']}" for name, result in sources.items()),
    }


def results_by_source(result: Mapping[str, Any]) -> dict[str, Any]:
    """Each data set's part of a result. A single one comes under ""."""
    return result.get("sources", {"": result})


def _scored_by_source(runs: Mapping[str, Predictions], text: str) -> dict[str, dict[str, Predictions]]:
    """By run and source, the predictions that have a truth. It must be the same in every run."""
    scored, hashes = {}, {}
    for name, predictions in runs.items():
        with _about(name):
            check_predictions(predictions)
            sources = {source: _scored(own, text) for source, own in by_source(predictions).items()}
            scored[name] = {source: own for source, own in sources.items() if own}
            if not scored[name]:
                raise InputError("no study has a reference to be scored against, nor labels; see --references")
            hashes[name], first = {source: _split_hash(own) for source, own in scored[name].items()}, next(iter(runs))
            if hashes[name] != hashes[first]:
                raise InputError(f"has other studies or references than {first}, so they can't be averaged")
    return scored


def score_runs(runs: Mapping[str, Predictions], settings: Settings) -> dict[str, Any]:
    """The result of one run, or the summary of several runs of one system. Their names stand in error messages."""
    first = next(iter(runs))
    for name, others in settings.against.items():
        with _about(name):
            for other in others:
                check_complete(runs[first], other)
    settings = replace(settings, text=text_to_read(runs[first], settings.text))
    scored, parts = _scored_by_source(runs, settings.text), {}
    for source, studies in scored[first].items():
        data_set, own = _DataSet(source, studies, settings), {}
        for name, predictions in runs.items():
            with _about(name):
                own[name] = data_set.score(by_source(predictions)[source], scored[name][source])
        parts[source] = data_set.summary(own) if len(runs) > 1 else own[first].result
    if len(sources := by_source(runs[first])) == 1:
        return parts.popitem()[1]
    if len(runs) == 1:
        return _together(parts, [source for source in sources if source not in parts])
    seeing = sum(all(part["runs"][name]["beats_blind_baselines"] for part in parts.values()) for name in runs)
    return {"format_version": FORMAT_VERSION, "sources": parts, "runs_beating_blind_baselines": seeing}


def score_predictions(
    predictions: Predictions,
    *,
    training_studies: Sequence[Study] = (),
    protocol: str = "whole",
    against: Predictions | Mapping[str, Sequence[Predictions]] | None = None,
    metrics: str | Sequence[str | Function] = (),
    text: str = "both",
    split: str | None = None,
    section: str | None = None,
    labeler: str = LABELER,
    meteor: bool = True,
) -> dict[str, Any]:
    """Score any system's reports against their references or labels, beside blind baselines, with 95% intervals.

    Args:
        predictions: dicts with "id", "report", and "reference" or "reference_tags". Optionally the other keys of a
            `Prediction`, a "patient_id", and "findings" and "reference_findings" (CheXpert labels by name) to stand in
            for our labeler's.
        training_studies: from outside the scored split. The fixed baselines are chosen on their reports or labels,
            each source on its own.
        protocol: "whole", "r2gen" or "r2gen-mimic".
        against: a second system's predictions for the same ids; or, by name, a list of each other system's runs.
        metrics: further scores: RadEval's names, "column:KEY", or functions of a report and its reference.
        text: "both" compares the wording of a prediction's draft, and reads findings from its report. "report" and
            "draft" give one of them to every score.
        split: the name of the scored split, for the record.
        section: the report section that the references hold, for the record.
        labeler: the name of what made the labels, for the record.
        meteor: False saves the start of Java.

    Returns:
        The result, ready for JSON, as docs/evaluation.md describes it. With several sources, one for each under
        "sources".

    Example:
        >>> result = score_predictions([{"id": "1", "report": "Cardiomegaly.", "reference": "The heart is large."}])
        >>> result["micro_f1"]
        1.0
    """
    others = {} if against is None else against if isinstance(against, Mapping) else {SECOND_SYSTEM: [against]}
    settings = Settings(
        training_studies, protocol, others, load_metrics(metrics), text, split, section, labeler, meteor
    )
    return score_runs({"": predictions}, settings)
