"""A prediction as every writer shows it. This is the one place that says what its keys mean to a reader."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from monai_align.records import Prediction, Statement, Status, View, with_status
from monai_align.text.brackets import bracketed, spans
from monai_align.text.tags import finding_for, leading_tags, tag_findings

BRACKETS_EXPLAINED = "Text in [brackets] is unconfirmed: check it on the image, then keep or delete it."

#: A "flagged" finding has reached its threshold in a prediction that nothing has checked, so it is not stated.
State = Literal["present", "possible", "absent", "check for", "not excluded", "flagged"]


class Thresholds(NamedTuple):
    """A tag's operating points."""

    upper: float  # from which its finding is stated
    lower: float = 0.0  # below which it is ruled out


def figure(probability: float) -> str:
    """Small probabilities get a third decimal, as their thresholds are small too."""
    return f"{probability:.3f}" if probability < 0.1 else f"{probability:.2f}"


class Observation(NamedTuple):
    """One finding in one study."""

    name: str  # the catalogue's: "scarring" for the tag "cicatrix"
    tag: str
    state: State
    probability: float | None
    side: str = ""
    view: int = 0  # which of the study's images holds the box
    box: list[float] | None = None
    thresholds: Thresholds | None = None
    prior: str = ""  # "known" or "new", of a stated finding

    @property
    def figures(self) -> str:
        """Its probability beside the threshold that decided its state, such as "0.71 >= 0.20"."""
        if self.probability is None or self.thresholds is None:
            return "" if self.probability is None else figure(self.probability)
        threshold = self.thresholds.lower if self.state == "absent" else self.thresholds.upper
        ours, theirs = figure(self.probability), figure(threshold)
        if ours == theirs:
            ours, theirs = f"{self.probability:.4f}", f"{threshold:.4f}"
        return f"{ours} {'<' if self.probability < threshold else '>='} {theirs}"

    @property
    def wording(self) -> str:
        """Such as "possible nodule (left)", or "cardiomegaly (known)"."""
        if self.state == "flagged":
            return bracketed(self.name)
        doubt = "possible " if self.state == "possible" else ""
        details = ", ".join(filter(None, [self.side, self.prior]))
        return f"{doubt}{self.name}" + (f" ({details})" if details else "")


class Line(NamedTuple):
    """A sentence of the report, or an entry such as "nodule or mass", with the findings behind it."""

    text: str
    state: State
    findings: list[Observation]  # the likeliest first
    heading: str = ""  # a house template's


@dataclass(frozen=True)
class Display:
    """All that may be shown of a study. One that is not drafted has a `reason`, and no text or figure."""

    status: Status
    reason: str = ""
    error: str = ""  # why the study, or one of its documents, failed
    warnings: Sequence[str] = ()
    views: Sequence[View | None] = ()  # for each image; None without an image check
    draft: str = ""  # for a person to edit, with [brackets]
    draft_impression: str = ""
    check_for: Sequence[Observation] = ()  # the most urgent first
    report: str = ""  # fit to be sent on, if `is_checked`
    impression: str = ""
    is_checked: bool = False
    statements: Sequence[Line] = ()
    flagged: Sequence[Observation] = ()  # only in unchecked text
    not_excluded: Sequence[Line] = ()
    not_assessed: Sequence[str] = ()
    priority: float | None = None
    tags: Mapping[str, float] = field(default_factory=dict)  # the likeliest first
    context: Mapping[str, str] = field(default_factory=dict)  # its texts, by heading

    @property
    def has_brackets(self) -> bool:
        return any(span.bracketed for span in spans(f"{self.draft} {self.draft_impression}"))

    @property
    def headed_report(self) -> str:
        """The report's sentences under a house template's headings, if it was written with one."""
        sections: dict[str, list[str]] = {}
        for line in self.statements:
            if line.heading:
                sections.setdefault(line.heading, []).append(line.text)
        return " ".join(f"{heading}: {' '.join(texts)}" for heading, texts in sections.items()) or self.report

    @property
    def findings(self) -> list[Observation]:
        """All that are named, in whatever state."""
        lines = [*self.statements, *self.not_excluded]
        return [*self.check_for, *self.flagged, *(finding for line in lines for finding in line.findings)]

    @property
    def stated(self) -> list[Observation]:
        """The present and possible findings, the likeliest first."""
        return _likeliest_first([f for line in self.statements if line.state != "absent" for f in line.findings])


def _likeliest_first(findings: list[Observation]) -> list[Observation]:
    return sorted(findings, key=lambda finding: finding.probability or 0, reverse=True)


class _Tags(NamedTuple):
    probabilities: Mapping[str, float]  # the likeliest first
    thresholds: Mapping[str, Thresholds]

    def observed(self, tag: str, state: State) -> Observation:
        known = finding_for(tag)
        name = known.name if known else tag
        return Observation(name, tag, state, self.probabilities.get(tag), thresholds=self.thresholds.get(tag))


def _statement(statement: Statement, tags: _Tags) -> Line:
    side, view, box = statement.get("side", ""), statement.get("view", 0), statement.get("box")
    findings = [tags.observed(tag, statement["state"]) for tag in statement["findings"]]
    if len(findings) == 1:
        findings = [findings[0]._replace(probability=statement["probability"])]
    findings = [
        finding._replace(side=side, view=view, box=box, prior=statement.get("prior", "")) for finding in findings
    ]
    return Line(statement["text"], statement["state"], _likeliest_first(findings), statement.get("heading", ""))


def _not_excluded(name: str, mentioned: Collection[str], tags: _Tags) -> Line:
    """A name may be that of a group, which stands for those of its findings that are not `mentioned` by their own."""
    findings: dict[str, Observation] = {}
    for tag in tags.probabilities:
        known = finding_for(tag)
        if not known or (tags.thresholds and tag not in tags.thresholds):  # it was not assessed
            continue
        in_group = name in (known.group, f"other {known.group}") and known.name not in mentioned
        if name == known.name or in_group:
            findings.setdefault(known.name, tags.observed(tag, "not excluded"))
    return Line(name, "not excluded", list(findings.values()))


@cache
def _deciding_tags(tags: frozenset[str]) -> dict[str, str]:
    return leading_tags(tag_findings(sorted(tags)))


def _flagged(labels: Sequence[str], tags: _Tags) -> Iterator[Observation]:
    """Each CheXpert label, by the likeliest of the tags that decide it."""
    deciding, waiting = _deciding_tags(frozenset(tags.probabilities)), set(labels)
    for tag in tags.probabilities:
        if deciding.get(tag) in waiting:
            waiting.remove(deciding[tag])
            yield tags.observed(tag, "flagged")


def _context(prediction: Prediction) -> dict[str, str]:
    texts = {"Indication": prediction.get("indication", ""), "Prior report": prediction.get("prior_report", "")}
    if "prior_tags" in prediction:
        texts["Prior findings"] = "; ".join(prediction["prior_tags"]) or "none"
    return {heading: text for heading, text in texts.items() if text}


def display(prediction: Prediction, thresholds: Mapping[str, Thresholds] | None = None) -> Display:
    """What a writer shows of a prediction of this release or an earlier one.

    Args:
        prediction: of one study.
        thresholds: `Pipeline.thresholds` of its model, where that is at hand.
    """
    prediction = with_status(prediction)
    status, error = prediction["status"], prediction.get("error", "")
    views: Sequence[View | None] = prediction.get("views", [])
    views = views or [None] * len(prediction.get("image", ()))
    if status == "failed":
        return Display(status, reason=error, error=error, views=views)
    report, impression = prediction["report"], prediction.get("impression", "")
    warnings = [warning for warning in prediction.get("warnings", ()) if warning != report]
    if status == "rejected":
        return Display(status, reason=report, error=error, warnings=warnings, views=views)

    probabilities = dict(sorted(prediction.get("tags", {}).items(), key=lambda item: item[1], reverse=True))
    tags = _Tags(probabilities, thresholds or {})
    statements = [_statement(statement, tags) for statement in prediction.get("statements", ())]
    not_excluded = prediction.get("not_excluded", ())
    mentioned = {*not_excluded, *(finding.name for line in statements for finding in line.findings)}
    is_checked = "not_assessed" in prediction
    return Display(
        status,
        error=error,
        warnings=warnings,
        views=views,
        draft=prediction.get("draft", report if is_checked or not report else bracketed(report)),
        draft_impression=prediction.get("draft_impression", impression),
        check_for=[tags.observed(tag, "check for") for tag in prediction.get("check_for", ())],
        report=report,
        impression=impression,
        is_checked=is_checked,
        statements=statements,
        flagged=[] if is_checked else list(_flagged(prediction.get("flagged", ()), tags)),
        not_excluded=[_not_excluded(name, mentioned, tags) for name in not_excluded],
        not_assessed=prediction.get("not_assessed", ()),
        priority=prediction.get("priority"),
        tags=probabilities,
        context=_context(prediction),
    )
