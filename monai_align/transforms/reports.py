"""The network's output as a prediction."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from monai.transforms import Transform

from monai_align.errors import InputError
from monai_align.findings.finding import Finding
from monai_align.records import NOTICE
from monai_align.reporting.claims import claims, stated_findings
from monai_align.reporting.places import Place, place_of
from monai_align.reporting.selection import choose_report
from monai_align.reporting.statements import NOTHING_TO_SAY, check_report
from monai_align.reporting.template import Template
from monai_align.reporting.unchecked import unchecked_draft
from monai_align.reporting.verdicts import Verdict, judge
from monai_align.reporting.with_context import for_tags, in_context, on_its_side, unassessed_in, with_term
from monai_align.spec import ContextTerm, Evidence, Localisation
from monai_align.text import FINDINGS, Vocabulary, detokenize
from monai_align.text.brackets import bracketed
from monai_align.text.context import Context, read_context
from monai_align.text.tags import finding_for, leading_tags
from monai_align.text.tokenizer import group_sentences
from monai_align.transforms.films import LATERAL_ALONE
from monai_align.transforms.views import StudyViews

STYLES = ("checked", "free")
UNFAMILIAR = (
    "an image is unlike those that the model was trained on (other equipment, unusual disease, or no upright "
    "chest radiograph), so this report means little"
)
UNCHECKED = "this model has no evidence from validation studies, so nothing is stated and all its draft is in brackets"
FREE = "this is the decoder's own text, so its denials are unchecked, as are its sides and other details"
CONTEXT_IGNORED = "the clinical context was ignored, as unchecked text doesn't use it"
NO_CONTEXT_TERM = "this model has no context term, so the clinical context was ignored in its probabilities"
UNREAD_PRIOR = "the prior report states and denies nothing that can be read, so it was ignored"


def check_style(style: str) -> None:
    if style not in STYLES:
        raise InputError(f"the style must be {' or '.join(STYLES)}, got {style!r}")


class _Reading(NamedTuple):
    """What the network made of a study's images."""

    output: Mapping[str, Any]
    views: StudyViews
    tags: dict[str, float]
    reached: set[str]  # the tags that are at their thresholds
    may_deny: bool


class DecodeReportd(Transform):
    """Turns one study's inferer output, under "pred", into its prediction, under "result".

    Args:
        words: the model's vocabulary.
        tags: the model's tags.
        drop_repeats: write a sentence only once. It is done here and not in the search, where a banned full stop
            would force the sentence to run on.
        tag_findings: the finding that each tag stands for.
        follow_tags: the decoder was told the tags' states, so its report is expected to agree with them.
        evidence: that of `model.json`. Without it nothing is stated, and all of the draft is in brackets.
        style: "checked" for statements that the evidence supports, or "free" for the decoder's own text.
        template: whose headings and normal sentences the draft takes.
        context_term: that of `model.json`, for a study that has "context" from `LoadRadiographd`.
    """

    def __init__(
        self,
        words: Sequence[str],
        tags: Sequence[str],
        drop_repeats: bool = True,
        tag_findings: Mapping[str, str] | None = None,
        follow_tags: bool = False,
        evidence: Evidence | None = None,
        style: str = "checked",
        template: Template | None = None,
        context_term: ContextTerm | None = None,
    ) -> None:
        check_style(style)
        self.template, self.context_term = template, context_term or {}
        self.vocabulary, self.tags, self.drop_repeats = Vocabulary(words), list(tags), drop_repeats
        self.follow_tags, self.evidence, self.style = follow_tags, evidence or Evidence(), style
        findings = dict(tag_findings or {})
        assessed = {tag: findings[tag] for tag in self.evidence.findings if tag in findings}
        self.deciding = leading_tags(findings) | assessed

    def _sample(self, ids: list[int], truncated: bool) -> list[str]:
        sentences = group_sentences(self.vocabulary.decode(ids))
        if truncated:
            sentences = [sentence for sentence in sentences if sentence[-1] == "."] or sentences
        written = [detokenize(sentence if sentence[-1] == "." else [*sentence, "."]) for sentence in sentences]
        return list(dict.fromkeys(written)) if self.drop_repeats else written

    def _samples(self, output: Mapping[str, Any]) -> tuple[list[list[str]], list[bool]]:
        """Each sample's sentences, and whether it was cut off."""
        if "tokens" not in output:
            return [], []
        cut = torch.as_tensor(output["truncated"]).reshape(-1).tolist()
        return list(map(self._sample, output["tokens"].reshape(len(cut), -1).tolist(), cut)), cut

    def _free(self, output: Mapping[str, Any], flagged: list[str], may_deny: bool, warnings: list[str]) -> list[str]:
        """The sentences of the decoder's own report."""
        samples, cut = self._samples(output)
        if not samples:
            warnings.append("this model has had the tag stage only, and writes no report")
            return []
        chosen, sentences = choose_report(samples, flagged if self.follow_tags else None)
        if cut[chosen]:
            warnings.append("the report was cut off at the length limit and may be incomplete")
        if not sentences:
            warnings.append("the model wrote no words")
        if not may_deny:
            sentences = [s for s in sentences if claims(s).raised and not claims(s).denied] or [NOTHING_TO_SAY]
        if self.follow_tags and (missed := sorted(set(flagged) - stated_findings(sentences))):
            warnings.append(f"the tags flag {', '.join(missed).lower()}, which the report doesn't state")
        warnings.append(FREE if self.style == "free" else UNCHECKED)
        return sentences

    def _places(self, verdicts: Sequence[Verdict], output: Mapping[str, Any], views: StudyViews) -> dict[str, Place]:
        """By tag, for the stated findings."""
        if "region_scores" not in output or views.frontal is None:
            return {}
        places, view = {}, views.frames[views.frontal].number
        for verdict in verdicts:
            scores = output["region_scores"][..., self.tags.index(verdict.tag)]
            if verdict.is_stated and (spot := views.spot(scores.cpu().numpy(), verdict.term)):
                evidence = self.evidence.places.get(verdict.tag, Localisation())
                places[verdict.tag] = place_of(spot, evidence, verdict.term.has_side, views.position, view)
        return places

    def _unstated(self, flagged: Sequence[str], verdicts: Sequence[Verdict]) -> list[str]:
        """A warning of what is flagged by a tag that isn't assessed."""
        missed = set(flagged) - {self.deciding.get(verdict.tag) for verdict in verdicts if verdict.is_stated}
        names = ", ".join(sorted(missed)).lower()
        return [f"{names}: flagged by a tag that is not shown to work, so it is not assessed"] if missed else []

    def _findings(self, tags: Collection[str]) -> dict[str, Finding]:
        return {tag: finding for tag in self.tags if tag in tags and (finding := finding_for(tag))}

    def _flagged(self, reached: Collection[str]) -> list[str]:
        return [finding for finding in FINDINGS if finding in map(self.deciding.get, reached)]

    def _unchecked(self, reading: _Reading, warnings: list[str]) -> dict[str, Any]:
        flagged = self._flagged(reading.reached)
        sentences = self._free(reading.output, flagged, reading.may_deny, warnings)
        if self.style == "free":
            written = unchecked_draft(sentences, {}, self.template, reading.may_deny) | {"report": " ".join(sentences)}
            if not self.template:  # so that a score of the draft is one of the decoder's own text
                written["draft"] = " ".join(map(bracketed, sentences))
        else:
            findings = self._findings(reading.reached & set(self.deciding))
            written = unchecked_draft(sentences, findings, self.template, reading.may_deny)
            written |= {"report": NOTHING_TO_SAY, "statements": []}
        return {**written, "tags": reading.tags, "flagged": flagged}

    def _checked(self, reading: _Reading, context: Context, warnings: list[str]) -> dict[str, Any]:
        output, views, image_tags, reached, may_deny = reading
        tags = with_term(image_tags, self.context_term, context)
        thresholds = dict(zip(self.tags, output["thresholds"].tolist(), strict=True)) if tags != image_tags else {}
        raised = {tag for tag, threshold in thresholds.items() if image_tags[tag] < threshold <= tags[tag]}
        verdicts = judge(self.evidence.findings, tags, reached | raised, may_deny)
        verdicts = in_context(verdicts, self.evidence.findings, image_tags, context)
        places = self._places(verdicts, output, views)
        verdicts = [on_its_side(verdict, places.get(verdict.tag, {}), context) for verdict in verdicts]
        written = check_report(
            verdicts,
            self._samples(output)[0],
            places,
            views.position,
            template=self.template,
            flagged=list(self._findings(reached & set(self.evidence.unassessed)).values()),
            asked=unassessed_in(context, verdicts),
            may_deny=may_deny,
        )
        flagged = self._flagged(reached | {verdict.tag for verdict in verdicts if verdict.is_stated})
        warnings += self._unstated(flagged, verdicts)
        return {**written, "tags": tags, "flagged": flagged}

    def _with_context(self, reading: _Reading, given: Mapping[str, Any], warnings: list[str]) -> dict[str, Any]:
        context = for_tags(read_context(given), self.tags)
        if names := sorted(finding.name[:40] for finding in context.unread):
            warnings.append(f"of the prior's findings, these are not known and were ignored: {', '.join(names[:5])}")
        written = self._checked(reading, context, warnings) | {"image_tags": reading.tags}
        if context.prior is not None:
            written["image_report"] = self._checked(reading, Context(), [])["report"]
        elif "prior_report" in given:
            warnings.append(UNREAD_PRIOR)
        if not self.context_term:
            warnings.append(NO_CONTEXT_TERM)
        return written

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        output, views, warnings = data["pred"], StudyViews(data), list(data.get("warnings", ()))
        seen = {"views": views.as_given()} if views.views else {}
        if reason := data.get("refusal"):
            rejected = {"status": "rejected", "report": reason, "impression": reason}
            rejected |= {key: [] for key in ("statements", "not_excluded", "not_assessed", "flagged")}
            return {**data, "result": {**rejected, **seen, "warnings": [*warnings, reason], "notice": NOTICE}}

        tags = {tag: float(f"{p:.6g}") for tag, p in zip(self.tags, output["tags"].tolist(), strict=True)}
        reached = {tag for tag, on in zip(self.tags, output.get("present", ()), strict=False) if on}
        may_deny = data.get("may_deny", True) and not views.lateral_alone
        if output.get("unfamiliar"):
            warnings.append(UNFAMILIAR)
            may_deny = may_deny and self.style == "free"  # the operating points don't hold for such an image
        reading = _Reading(output, views, tags, reached, may_deny)
        if views.lateral_alone:
            warnings.append(LATERAL_ALONE)

        context = data.get("context", {})
        if self.style == "free" or not self.evidence:
            written = self._unchecked(reading, warnings)
            warnings += [CONTEXT_IGNORED] if context else []
        elif context:
            written = self._with_context(reading, context, warnings)
        else:
            written = self._checked(reading, Context(), warnings)
        closing = {**seen, **context, "warnings": warnings, "notice": NOTICE}
        return {**data, "result": {"status": "drafted", **written, **closing}}
