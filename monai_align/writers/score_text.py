"""The result of an evaluation as tables, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

SCORE_NAMES = {
    "micro_f1": "Finding F1, micro",
    "micro_precision": "  precision",
    "micro_recall": "  recall",
    "macro_f1": "Finding F1, macro",
    "example_f1": "Finding F1, per example",
    "micro_f1_5": "Usual five, micro F1",
    "macro_f1_5": "Usual five, macro F1",
    "example_f1_5": "Usual five, per example",
    "normal_given_finding": "Normal given a finding",
    "abnormal_called_normal": "Abnormal called normal",
    "bleu_1": "BLEU-1",
    "bleu_2": "BLEU-2",
    "bleu_3": "BLEU-3",
    "bleu_4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
BASELINE_NAMES = {"fixed_text": "Fixed text", "fixed_findings": "Fixed findings", "shuffled": "Shuffled"}
TAG_NAMES = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "brier": "Brier",
    "calibration_error": "Calibration error",
}


def figure(scores: Mapping[str, Any], name: str, interval: bool = False, sign: str = "") -> str:
    """One score, and on request its interval."""
    if scores[name] is None:
        return "n/a"
    bounds = scores["intervals"][name] if interval else None
    return f"{scores[name]:{sign}.3f}" + (f" ({bounds[0]:{sign}.3f} to {bounds[1]:{sign}.3f})" if bounds else "")


def score_table(result: Mapping[str, Any]) -> list[list[str]]:
    """The model beside the baselines and any second system. The first row is the header."""
    rival = result.get("against")
    rows = [
        [
            "",
            "Model (95% interval)",
            *BASELINE_NAMES.values(),
            *(["Second system", "Model minus second"] if rival else []),
        ]
    ]
    for key, name in SCORE_NAMES.items():
        compared = [figure(rival, key), figure(rival["gain"], key, True, "+")] if rival else []
        rows.append(
            [name, figure(result, key, True), *(figure(result["baselines"][b], key) for b in BASELINE_NAMES), *compared]
        )
    return rows


def finding_table(result: Mapping[str, Any]) -> list[list[str]]:
    """Each finding that either side states."""
    return [["Finding", "True", "Stated", "Precision", "Recall", "F1 (95% interval)"]] + [
        [name, str(f["true"]), str(f["stated"]), figure(f, "precision"), figure(f, "recall"), figure(f, "f1", True)]
        for name, f in result["findings"].items()
        if f["true"] or f["stated"]
    ]


def _conditions(result: Mapping[str, Any]) -> list[str]:
    """What was scored, and how."""
    return [
        *([f"Scored on {result['coverage']}"] if "coverage" in result else []),
        f"{result['studies']} studies (split {result['split_hash']}); section: {result['section'] or 'not recorded'}; "
        f"protocol: {result['protocol']}; labeler: {result['labeler']}",
    ]


def remarks(result: Mapping[str, Any]) -> list[str]:
    """What the tables leave out, a line each."""
    tags = ", ".join(f"{name} {figure(result, f'tag_{key}', key == 'auroc')}" for key, name in TAG_NAMES.items())
    seen = sum(tag["true"] > 0 for tag in result["tags"].values())
    return [
        *([f"Tags, mean over the {seen} that occur: {tags}"] if seen else []),
        f"Distinct reports: {result['distinct_reports']}; "
        f"the commonest is {result['commonest_report_share']:.0%} of all; "
        f"{result['repeated_sentence_share']:.0%} repeat a sentence; "
        f"{result['earlier_film_share']:.0%} cite an earlier film",
        f"Fixed reports: {result['fixed_reports']['origin']}",
        *_conditions(result),
    ]


def aligned(rows: list[list[str]]) -> str:
    """Rows as columns of text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(cell.ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip() for row in rows)


def format_scores(result: Mapping[str, Any]) -> str:
    """The whole result as text, ending with the verdict."""
    notes = [*remarks(result), *(f"Warning: {warning}" for warning in result["warnings"])]
    return "\n\n".join(
        [aligned(score_table(result)), aligned(finding_table(result)), "\n".join(notes), result["verdict"]]
    )


def mean_and_deviation(summary: Mapping[str, Any], name: str, sign: str = "") -> str:
    mean, deviation = summary["mean"][name], summary["std"][name]
    return "n/a" if mean is None else f"{mean:{sign}.3f} ± {deviation:.3f}"


def format_runs(summary: Mapping[str, Any]) -> str:
    """A result of `summarize_runs` as text."""
    runs = list(summary["runs"].values())
    fixed = ("fixed_text", "fixed_findings")
    header = ["", "Mean ± SD", *(f"Run {number + 1}" for number in range(len(runs)))]
    header += [BASELINE_NAMES[baseline] for baseline in fixed]
    rows = [[*header, "Minus second system"] if "gain" in summary else header]
    for key, name in {**SCORE_NAMES, "tag_auroc": "Tag AUROC"}.items():
        row = [name, mean_and_deviation(summary, key), *(figure(run, key) for run in runs)]
        row += [figure(runs[0]["baselines"][baseline], key) if key in SCORE_NAMES else "" for baseline in fixed]
        if "gain" in summary:
            row.append(mean_and_deviation(summary["gain"], key, "+") if key in SCORE_NAMES else "")
        rows.append(row)
    notes = [f"Run {number}: {name}" for number, name in enumerate(summary["runs"], 1)] + _conditions(runs[0])
    notes += [f"Warning: {name}: {warning}" for name, run in summary["runs"].items() for warning in run["warnings"]]
    seeing = summary["runs_beating_blind_baselines"]
    verdict = f"{seeing} of {len(runs)} runs beat the blind baselines on findings, beyond chance."
    return "\n\n".join([aligned(rows), "\n".join(notes), verdict])
