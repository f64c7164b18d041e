"""Reports and tags as training targets, and the network's output as a prediction."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import torch
from monai.transforms import Transform

from monai_align.records import NOTICE
from monai_align.reporting.claims import stated_findings
from monai_align.reporting.composition import compose_report
from monai_align.reporting.selection import choose_report
from monai_align.reporting.wording import Wording
from monai_align.text import FINDINGS, Vocabulary, clean_target, detokenize, label_report, tokenize
from monai_align.text.tag_roles import leading_tags
from monai_align.text.tokenizer import group_sentences

UNKNOWN = -1.0
UNFAMILIAR = (
    "an image is unlike the films that the model was trained on (not a chest film, inverted, turned, or from other "
    "equipment), so this report means little"
)


class EncodeReportd(Transform):
    """Adds "tokens": the ids of the study's "report", cleaned for training, between start and end marks.

    A report with nothing left to learn, or none at all, gets the start mark alone and so adds nothing to the loss.

    Args:
        words: the vocabulary. Of a sentence with other words, only the findings are kept.
        max_length: most tokens. A longer report keeps the whole sentences that fit.
        clean: False keeps gaps, comparisons and repeated sentences.
    """

    def __init__(self, words: Sequence[str], max_length: int = 100, clean: bool = True) -> None:
        self.vocabulary, self.max_length, self.clean = Vocabulary(words), max_length, clean

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        tokens: list[str] = []
        for sentence in group_sentences(tokenize(clean_target(data.get("report", ""), self.vocabulary, self.clean))):
            if len(tokens) + len(sentence) <= self.max_length and all(token in self.vocabulary for token in sentence):
                tokens += sentence
        ids = self.vocabulary.encode(tokens)
        return {**data, "tokens": torch.tensor(ids if tokens else ids[:1])}


class EncodeTagsd(Transform):
    """Adds "tag_targets": for each of `tags`, 1 if the study has it, 0 if not, and -1 if that is unknown.

    Args:
        tags: the model's.
        tag_findings: the finding that each stands for. Where the study's tags don't tell, its report does.
        labelled: the tags that the data set uses, if not all. That a study lacks another one says nothing.
    """

    def __init__(
        self,
        tags: Sequence[str],
        tag_findings: Mapping[str, str] | None = None,
        labelled: Collection[str] | None = None,
    ) -> None:
        self.tags, self.leading = list(tags), leading_tags(dict(tag_findings or {}))
        self.labelled = [tag for tag in tags if labelled is None or tag in labelled]

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        known = {}
        for tag in self.labelled if "tags" in data else ():
            known[tag] = UNKNOWN if tag in data.get("uncertain_tags", ()) else float(tag in data["tags"])
        if self.leading.keys() - known.keys() and (labels := label_report(data.get("report", ""))):
            known = {tag: float(labels.get(finding, 0)) for tag, finding in self.leading.items()} | known
        return {**data, "tag_targets": torch.tensor([known.get(tag, UNKNOWN) for tag in self.tags])}


class DecodeReportd(Transform):
    """Turns one study's inferer output, under "pred", into its prediction, under "result".

    Args:
        words: the model's vocabulary.
        tags: the model's tags.
        drop_repeats: write a sentence only once. It is done here and not in the search, where a banned full stop
            would force the sentence to run on.
        tag_findings: the finding that each tag stands for.
        follow_tags: the decoder was told the tags' states, so its report is expected to agree with them.
        wording: that of `model.json`. With it, the report is composed from the sentences of several drafts.
    """

    def __init__(
        self,
        words: Sequence[str],
        tags: Sequence[str],
        drop_repeats: bool = True,
        tag_findings: Mapping[str, str] | None = None,
        follow_tags: bool = False,
        wording: Mapping[str, Any] | None = None,
    ) -> None:
        self.vocabulary, self.tags, self.drop_repeats = Vocabulary(words), list(tags), drop_repeats
        self.leading, self.follow_tags = leading_tags(dict(tag_findings or {})), follow_tags
        self.wording = {kind: Wording(**own) for kind, own in (wording or {}).items()}

    def _draft(self, ids: list[int], truncated: bool) -> list[str]:
        sentences = group_sentences(self.vocabulary.decode(ids))
        if truncated:
            sentences = [sentence for sentence in sentences if sentence[-1] == "."] or sentences
        written = [detokenize(sentence if sentence[-1] == "." else [*sentence, "."]) for sentence in sentences]
        return list(dict.fromkeys(written)) if self.drop_repeats else written

    def _report(self, output: Mapping[str, Any], flagged: list[str], warnings: list[str]) -> str:
        if "tokens" not in output:
            warnings.append("this model has had the tag stage only, and writes no report")
            return ""
        cut = torch.as_tensor(output["truncated"]).reshape(-1).tolist()
        drafts = list(map(self._draft, output["tokens"].reshape(len(cut), -1).tolist(), cut))
        sentences = []
        if self.wording and len(drafts) > 1:
            sentences = compose_report(drafts, flagged, self.wording["abnormal" if flagged else "normal"])
        if not sentences:
            chosen, sentences = choose_report(drafts, flagged if self.follow_tags else None)
            cut = [cut[chosen]]
        if all(cut):
            warnings.append("the report was cut off at the length limit and may be incomplete")
        if not sentences:
            warnings.append("the model wrote no words")
        if self.follow_tags and (missed := sorted(set(flagged) - stated_findings(sentences))):
            warnings.append(f"the tags flag {', '.join(missed).lower()}, which the report doesn't state")
        return " ".join(sentences)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        output, warnings = data["pred"], list(data.get("warnings", ()))
        if output.get("unfamiliar"):
            warnings.append(UNFAMILIAR)
        present = {self.leading.get(tag) for tag, on in zip(self.tags, output.get("present", ()), strict=False) if on}
        flagged = [finding for finding in FINDINGS if finding in present]
        result = {
            "report": self._report(output, flagged, warnings),
            "tags": {tag: float(f"{p:.6g}") for tag, p in zip(self.tags, output["tags"].tolist(), strict=True)},
            "flagged": flagged,
            "warnings": warnings,
            "notice": NOTICE,
        }
        return {**data, "result": result}
