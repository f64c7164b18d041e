"""A study's texts: the decoder proposes, and the evidence decides. docs/statements.md explains it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from monai_align.findings.finding import Finding
from monai_align.reporting import summary
from monai_align.reporting.claims import Sample
from monai_align.reporting.details import with_details
from monai_align.reporting.draft import write_draft
from monai_align.reporting.markup import Support
from monai_align.reporting.places import Place
from monai_align.reporting.sentences import deny, lungs_are_clear, state
from monai_align.reporting.template import Template, fill, heading_for
from monai_align.reporting.verdicts import Verdict, deniable, without_repeats
from monai_align.text.brackets import bracketed

NOTHING_ASSESSED = "This model assesses no disease."
NOTHING_TO_SAY = "Nothing can be stated or ruled out."
_SINCE_PRIOR = {"known": "known from the prior study", "new": "new since the prior study"}


def _hedged(stated: Sequence[Verdict], position: str) -> list[Verdict]:
    """What an AP view magnifies is only possible. So is any finding that is less likely than a possible one."""
    doubtful = [v for v in stated if v.state == "possible" or (position == "AP" and v.term.magnified_on_ap)]
    highest = max((verdict.probability for verdict in doubtful), default=-1)
    return [verdict._replace(state="possible") if verdict.probability <= highest else verdict for verdict in stated]


def _support(
    verdicts: Sequence[Verdict], to_check: Mapping[str, Finding], flagged: Sequence[Finding], may_deny: bool
) -> Support:
    return Support(
        stated=[verdict.term for verdict in verdicts if verdict.is_stated],
        to_check=list(to_check.values()),
        suspected=[*flagged, *(verdict.term for verdict in verdicts if verdict.to_check)],
        absent=[verdict.term for verdict in deniable(verdicts)],
        clear_lungs=lungs_are_clear(verdicts, to_check.values()),
        may_deny=may_deny,
    )


def check_report(
    verdicts: Sequence[Verdict],
    samples: Sequence[Sample],
    places: Mapping[str, Place],
    position: str = "",
    *,
    template: Template | None = None,
    flagged: Sequence[Finding] = (),
    asked: Sequence[Finding] = (),
    may_deny: bool = True,
) -> dict[str, Any]:
    """A prediction's keys from "draft" to "priority".

    Args:
        verdicts: from `judge`.
        samples: the decoder's, which may be none.
        places: by tag, where a stated finding lies, if that is known.
        position: of the frontal view: "PA", "AP", or "" if it is unknown.
        template: whose headings and normal sentences the draft takes.
        flagged: findings that are not assessed, but whose tags are high. The draft doesn't deny them.
        asked: findings that are not assessed, but that the clinical context names. They are to check.
        may_deny: False for a study in which findings can hide.
    """
    sentences = Counter(sentence for sample in samples for sentence in sample)
    to_check = summary.check_for(verdicts, asked)
    support = _support(verdicts, to_check, flagged, may_deny)
    stated = _hedged(without_repeats([verdict for verdict in verdicts if verdict.is_stated]), position)
    diseases: list[Any] = []
    incidental: list[Any] = []
    detailed = []
    for verdict in stated:
        place = places.get(verdict.tag, {})
        supported = {key: value for key, value in place.items() if key != "proposed_side"}
        statement: Any = {**state(verdict, place.get("side"), position, sentences), **supported}
        (incidental if verdict.term.is_incidental else diseases).append(statement)
        sentence = with_details(statement, verdict.term, place, sentences)
        if verdict.prior:
            statement["prior"] = verdict.prior
            sentence = f"{sentence.removesuffix('.')}, {_SINCE_PRIOR[verdict.prior]}."
        detailed.append((verdict.term, sentence))
    statements = [*diseases, *deny(verdicts, sentences, asked), *incidental]
    if template:
        terms = {verdict.tag: verdict.term for verdict in verdicts}
        statements = [{**own, "heading": heading_for(terms[own["findings"][0]], template)} for own in statements]
    draft = fill(template, detailed, support) if template else write_draft(detailed, sentences, support)
    impression, draft_impression = summary.impressions(stated, places, position, support, template)
    if all(verdict.term.is_incidental for verdict in verdicts):
        impression = NOTHING_ASSESSED
    return {
        "draft": draft or bracketed(NOTHING_TO_SAY),
        "draft_impression": draft_impression,
        "check_for": list(to_check),
        "report": " ".join(statement["text"] for statement in statements) or NOTHING_TO_SAY,
        "statements": statements,
        "impression": impression,
        "not_excluded": summary.not_excluded(verdicts),
        "not_assessed": summary.not_assessed(verdicts),
        "priority": summary.priority(verdicts),
    }
