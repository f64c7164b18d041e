"""The result of an evaluation as tables, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from monai_align.metrics.sides import SIDE_COUNTS, SIDE_MEASURES
from monai_align.metrics.text import TEXT_SCORES
from monai_align.text.tags import NORMAL_TAGS
from monai_align.writers.scores.names import (
    BASELINE_NAMES,
    CLASS_NAMES,
    CONTEXT_NAMES,
    PAIRED_TEST,
    SCORE_NAMES,
    TAG_MEANS,
    TAG_NAMES,
    TEXT_READ,
    score_name,
)

#: Rows of cells. The first row is the header.
Table = list[list[str]]


def figure(scores: Mapping[str, Any], name: str, interval: bool = False, sign: str = "") -> str:
    """One score, and on request its interval."""
    if scores[name] is None:
        return "n/a"
    value = f"{scores[name]:{sign}.3f}"
    if not interval:
        return value
    bounds = scores["intervals"][name]
    return f"{value} ({bounds[0]:{sign}.3f} to {bounds[1]:{sign}.3f})" if bounds else f"{value} (too few)"


def has_reports(result: Mapping[str, Any]) -> bool:
    """False for a model that gives tags only."""
    return len(result["no_report"]) < result["studies"] or not result["tags"]


def _score_names(result: Mapping[str, Any]) -> dict[str, str]:
    """Those that the data set allows: overlap needs reports, and sides need boxes."""
    lacking = [*(TEXT_SCORES if result["truth"] == "labels" else ()), *(() if result["sides"] else SIDE_MEASURES)]
    lacking += [] if result["text"] == "both" else ["true_denied_in_draft"]
    built_in = {key: name for key, name in SCORE_NAMES.items() if key not in lacking}
    return built_in | {key: score_name(key) for key in result["further_scores"]}


def score_table(result: Mapping[str, Any]) -> Table:
    """The model beside the baselines."""
    baselines = result["baselines"]
    rows = [["", "Model (95% interval)", *map(BASELINE_NAMES.__getitem__, baselines)]]
    for key, name in _score_names(result).items():
        rows.append([name, figure(result, key, True), *(figure(baseline, key) for baseline in baselines.values())])
    return rows


def context_table(result: Mapping[str, Any]) -> Table:
    """With the prior studies and without, if any was given."""
    if not (context := result.get("context")):
        return []
    columns = {"with": "With context", "without": "Image alone", "gain": "Difference"}
    columns = {key: name for key, name in columns.items() if key in context}
    rows = [[f"{context['studies_with_prior']} studies have a prior", *columns.values()]]
    for score, name in CONTEXT_NAMES.items():
        rows.append([name, *(figure(context[key], score, True, "+" if key == "gain" else "") for key in columns)])
    return rows


def _with_deviation(means: Mapping[str, Any], deviations: Mapping[str, Any], name: str) -> str:
    return figure(means, name) + ("" if deviations.get(name) is None else f" ± {deviations[name]:.3f}")


def _p_value(p: float | None) -> str:
    return "n/a" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def system_tables(result: Mapping[str, Any]) -> list[Table]:
    """The model, of one run or of several, beside each other system."""
    scores = _score_names(next(iter(result["runs"].values())) if "runs" in result else result)
    tables = []
    for system, own in result["systems"].items():
        rows = [["", "Model", system, "Difference (95% interval)", "p"]]
        for key, name in scores.items():
            ours = _with_deviation(result.get("mean", result), result.get("std", {}), key)
            gain = [figure(own["gain"], key, True, "+"), _p_value(own["gain"]["p_values"][key])]
            rows.append([name, ours, _with_deviation(own, own["std"], key), *gain])
        tables.append(rows)
    return tables


def finding_table(result: Mapping[str, Any]) -> Table:
    """Each finding that either side states."""
    return [["Finding", "True", "Stated", "Precision", "Recall", "F1 (95% interval)"]] + [
        [name, str(f["true"]), str(f["stated"]), figure(f, "precision"), figure(f, "recall"), figure(f, "f1", True)]
        for name, f in result["findings"].items()
        if f["true"] or f["stated"]
    ]


def denial_table(result: Mapping[str, Any]) -> Table:
    """Each finding that some study has, if any."""
    columns = {"true_denied_by_name": "By name"}
    columns |= {"true_denied_in_draft": "With brackets"} if result["text"] == "both" else {}
    columns |= {"normal_denied": "Rightly denied on normals"}
    rows = [
        [name, str(f["true"]), figure(f, "true_denied", True), *(figure(f, key) for key in columns)]
        for name, f in result["findings"].items()
        if f["true"]
    ]
    return rows and [["Finding", "True", "Falsely denied (95% interval)", *columns.values()], *rows]


def side_table(result: Mapping[str, Any]) -> Table:
    """Each finding that is boxed on one side, if any."""
    rows = [[name, *(str(f[count]) for count in SIDE_COUNTS)] for name, f in result["sides"].items()]
    return rows and [["Finding", "Boxed on one side", "Stated", "Given a side", "Correct side"], *rows]


def _finding_tags(result: Mapping[str, Any]) -> list[str]:
    return [name for name, tag in result["tags"].items() if tag["in_means"] and name not in NORMAL_TAGS]


def tag_table(result: Mapping[str, Any]) -> Table:
    """The tags that the data set has, if the predictions give probabilities."""
    rows = []
    for name in _finding_tags(result):
        tag = result["tags"][name]
        rows.append([name, str(tag["true"]), figure(tag, "auroc", True), figure(tag, "calibration_error")])
    means = [[name, "", figure(result, key, True), ""] for key, name in TAG_MEANS.items()]
    return rows and [["Tag", "True", "AUROC (95% interval)", "Calibration error"], *rows, *means]


def class_table(result: Mapping[str, Any], key: str, each_tag: bool = True) -> Table:
    """The tags' AUROC within each class of one of CLASS_NAMES, if the studies were split so."""
    if not (classes := result.get(key, {})):
        return []
    rows = [[f"AUROC by {CLASS_NAMES[key]}", *classes], ["Studies", *(str(c["studies"]) for c in classes.values())]]
    for name in _finding_tags(result) if each_tag else ():
        tags = [own["tags"].get(name) for own in classes.values()]
        rows.append([name, *(figure(tag, "auroc", True) if tag else "n/a" for tag in tags)])
    for score, name in {**TAG_MEANS, "tag_calibration_error": "Calibration error"}.items():
        rows.append([name, *(figure(own, score, True) for own in classes.values())])
    return rows


def _conditions(result: Mapping[str, Any]) -> list[str]:
    """What was scored, and how."""
    patients = f" of {result['patients']} patients" if result["patients"] < result["studies"] else ""
    truth = f"section: {result['section'] or 'not recorded'}; protocol: {result['protocol']}"
    if result["truth"] == "labels":
        truth = "scored against their labels, on the findings that those cover"
    units = "patients" if patients else "studies, as no two are known to share a patient"
    lines = [f"Scored on {result['coverage']}"] if "coverage" in result else []
    lines.append(
        f"{result['studies']} studies{patients} (split {result['split_hash']}); {truth}; labeler: {result['labeler']}"
    )
    lines.append(f"Intervals resample the {units}")
    if has_reports(result):
        lines.append(f"Text: {TEXT_READ[result['text']]}")
    others = {name: own["text"] for name, own in result["systems"].items() if own["text"] != result["text"]}
    lines += [f"Text of {name}: {TEXT_READ[text]}" for name, text in others.items()]
    if "radeval" in result["versions"]:
        lines.append(f"Learned metrics: RadEval {result['versions']['radeval']}")
    if count := len(result["systems"]):
        correction = f", with Holm's correction for each score's {count} comparisons" if count > 1 else ""
        lines.append(f"A difference is the model minus the other system; p is by {PAIRED_TEST}{correction}")
    return lines


def remarks(result: Mapping[str, Any]) -> list[str]:
    """What the tables leave out, a line each."""
    tags = ", ".join(f"{name} {figure(result, f'tag_{key}', key == 'auroc')}" for key, name in TAG_NAMES.items())
    seen = sum(tag["in_means"] for tag in result["tags"].values())
    of_reports = [
        f"Distinct reports: {result['distinct_reports']}; "
        f"the commonest is {result['commonest_report_share']:.0%} of all; "
        f"{result['repeated_sentence_share']:.0%} repeat a sentence; "
        f"{result['earlier_film_share']:.0%} cite a prior image",
        f"Fixed reports: {result['fixed_reports']['origin']}",
    ]
    return [
        *([f"Tags, mean over the {seen} that occur: {tags}"] if seen else []),
        *(of_reports if has_reports(result) else []),
        *_conditions(result),
    ]


def aligned(rows: Table) -> str:
    """Rows as columns of text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(cell.ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip() for row in rows)


def _warning_lines(result: Mapping[str, Any]) -> list[str]:
    return [f"Warning: {warning}" for warning in result["warnings"]]


def _format_source(result: Mapping[str, Any]) -> str:
    """Beside references, the many tags are left to the page and the JSON."""
    each_tag = result["truth"] == "labels" or not has_reports(result)
    tables = [tag_table(result)] if each_tag else []
    tables += [class_table(result, key, each_tag) for key in CLASS_NAMES]
    if has_reports(result):
        of_findings = [make(result) for make in (context_table, finding_table, denial_table, side_table)]
        tables = [score_table(result), *system_tables(result), *of_findings, *tables]
    parts = [*map(aligned, filter(None, tables)), "\n".join([*remarks(result), *_warning_lines(result)])]
    return "\n\n".join([*parts, result["verdict"]])


def format_scores(result: Mapping[str, Any]) -> str:
    """The whole result as text. Each data set's part ends with its verdict."""
    if "sources" not in result:
        return _format_source(result)
    parts = [f"Data set: {name}\n\n{_format_source(own)}" for name, own in result["sources"].items()]
    return "\n\n".join([*parts, *_warning_lines(result)])


def format_runs(summary: Mapping[str, Any]) -> str:
    """The summary of several runs as text."""
    if "sources" in summary:
        return "\n\n".join(f"Data set: {name}\n\n{format_runs(own)}" for name, own in summary["sources"].items())
    runs = list(summary["runs"].values())
    fixed = [baseline for baseline in summary["baselines"] if baseline != "shuffled"]
    header = ["", "Mean ± SD", *(f"Run {number + 1}" for number in range(len(runs)))]
    rows = [[*header, *(BASELINE_NAMES[baseline] for baseline in fixed)]]
    for key, name in {**_score_names(runs[0]), "tag_auroc": "Tag AUROC"}.items():
        row = [name, _with_deviation(summary["mean"], summary["std"], key), *(figure(run, key) for run in runs)]
        row += [figure(runs[0]["baselines"][baseline], key) if key != "tag_auroc" else "" for baseline in fixed]
        rows.append(row)
    notes = [f"Run {number}: {name}" for number, name in enumerate(summary["runs"], 1)] + _conditions(runs[0])
    notes += [f"Warning: {name}: {warning}" for name, run in summary["runs"].items() for warning in run["warnings"]]
    seeing = summary["runs_beating_blind_baselines"]
    verdict = f"{seeing} of {len(runs)} runs beat the blind baselines on findings, beyond chance."
    return "\n\n".join([*map(aligned, [rows, *system_tables(summary)]), "\n".join(notes), verdict])
