"""What `monai-align calibrate` prints."""

from __future__ import annotations

from monai_align.calibration.comparison import percent_text
from monai_align.calibration.decisions import Calibrated, Decisions, speakers
from monai_align.calibration.fitter import FOLDS, Fit
from monai_align.calibration.studies import FEWEST_CASES, Labelled, groups
from monai_align.spec import ModelSpec
from monai_align.writers.scores.text import aligned

_ROUNDING = 1e-6  # of a threshold in single precision


def format_rates(before: Decisions, after: Decisions, studies: Labelled, spec: ModelSpec) -> str:
    """A table of the findings that `spec` assesses and the studies have cases of, then the false positives."""
    pair, patients = (before, after), studies.patients
    rows = [
        ["", "", "Sensitivity: not denied", "", "Cases stated", "", "False positives: others stated", ""],
        ["Finding", "Cases", *["before", "after"] * 3],
    ]
    for term, column in speakers(spec).items():
        case, other = (studies.truth[:, column] == value for value in (1, 0))
        if spec.tags[column] in spec.evidence.findings and case.any():
            cells = [percent_text(~own.denied[:, column], case, patients) for own in pair]
            cells += [percent_text(own.stated[:, column], case, patients) for own in pair]
            cells += [percent_text(own.stated[:, column], other, patients) for own in pair]
            rows.append([term.name, str(case.sum()), *cells])
    return f"{aligned(rows)}\n\n{_false_positives(pair, studies, spec)}"


def _false_positives(pair: tuple[Decisions, Decisions], studies: Labelled, spec: ModelSpec) -> str:
    """Among the normal studies, and among those of each view if there are several."""
    normal = studies.normals(spec.tags)
    parts = {"normal studies": normal}
    if len(set(studies.views[normal])) > 1:
        parts |= {f"normal {view} studies": normal & here for view, here in groups(studies.views).items() if view}
    lines = []
    for name, among in parts.items():
        if among.any():
            then, now = (percent_text(own.any_positive(), among, studies.patients) for own in pair)
            lines.append(f"Of {among.sum()} {name}, with a finding stated: {then} before, {now} after")
    return "\n".join(lines)


def _findings_by_fate(studies: Labelled, start: Calibrated, result: Fit) -> list[str]:
    spec, assessed = result.model.spec, result.model.spec.evidence.findings
    kept: list[str] = []
    unassessed: list[str] = []
    unknown, blind, raised = [], [], []
    for term, column in speakers(spec).items():
        tag, truth = spec.tags[column], studies.truth[:, column]
        named = f"{term.name} ({int((truth == 1).sum())})"
        if tag in result.fitted:
            if tag not in assessed:
                blind.append(named)
        elif result.model.thresholds[column] - start.thresholds[column] > _ROUNDING:
            raised.append(term.name)
        elif (truth >= 0).any():
            (kept if tag in assessed else unassessed).append(named)
        elif tag in assessed:
            unknown.append(term.name)
    lists = {
        f"With under {FEWEST_CASES} cases or other studies, these keep their values": kept,
        "These keep their values, as they are not read from reports and your table has no tags for them": unknown,
        "These can't be fitted here, but were stated so often that their upper thresholds rose": raised,
        "The model doesn't beat chance for these on your studies, so they are not assessed": blind,
        "With too few cases, these are still not assessed": unassessed,
    }
    lines = [f"{heading}: {', '.join(names)}" for heading, names in lists.items() if names]
    if not start.spec.evidence:
        lines.append("The model had no lower thresholds, so before, a case that it didn't flag counts as denied.")
    return lines


def format_calibration(before: Decisions, after: Decisions, studies: Labelled, start: Calibrated, result: Fit) -> str:
    """`after` is cross-validated."""
    heading = (
        f"{len(studies.truth)} studies of {len(set(studies.patients))} patients. Figures are percentages with 95% "
        f'intervals; "after" is cross-validated, in {FOLDS} folds by patient.'
    )
    rates = format_rates(before, after, studies, result.model.spec)
    return "\n\n".join(filter(None, [heading, rates, "\n".join(_findings_by_fate(studies, start, result))]))
