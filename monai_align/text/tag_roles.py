"""What a model's tags mean in terms of the labeler's findings."""

from __future__ import annotations

from collections.abc import Sequence

from monai_align.text.labeler import PRESENT, label_report
from monai_align.text.lexicon import FINDINGS, NO_FINDING

#: These only say that nothing else applies, so the decoder is never told their state.
NORMAL_TAGS = ("normal", NO_FINDING.lower())
_SYNONYMS = {"cicatrix": "Lung Opacity", "device": "Support Devices"}


def tag_findings(tags: Sequence[str]) -> dict[str, str]:
    """The finding that each tag stands for, where there is one."""
    named = {finding.lower(): finding for finding in FINDINGS} | _SYNONYMS
    read = {tag: [finding for finding in FINDINGS if label_report(tag).get(finding) == PRESENT] for tag in tags}
    return {tag: named.get(tag) or read[tag][0] for tag in tags if tag in named or read[tag]}


def leading_tags(findings: dict[str, str]) -> dict[str, str]:
    """Those entries of `tag_findings` that decide a finding: the tag of its own name, or else all of its tags."""
    return {tag: name for tag, name in findings.items() if tag == name.lower() or name.lower() not in findings}
