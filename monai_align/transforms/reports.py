"""Reports and tags as training targets, and the network's output as a prediction."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from monai.transforms import Transform

from monai_align.text import Vocabulary, clean_target, detokenize, tokenize
from monai_align.text.tokenizer import group_sentences
from monai_align.writers import NOTICE

UNKNOWN = -1.0


class EncodeReportd(Transform):
    """Adds "tokens": the ids of the study's "report", cleaned for training, between start and end marks.

    A report with nothing left to learn, or none at all, gets the start mark alone and so adds nothing to the loss.

    Args:
        words: the vocabulary. Sentences are repaired around other words, as `clean_target` describes.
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
    """Adds "tag_targets": for each of `tags`, 1 if the study has it, 0 if not, and -1 if that is unknown."""

    def __init__(self, tags: Sequence[str]) -> None:
        self.tags = list(tags)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        unknown = data.get("uncertain_tags", ()) if "tags" in data else self.tags
        targets = [UNKNOWN if tag in unknown else float(tag in data["tags"]) for tag in self.tags]
        return {**data, "tag_targets": torch.tensor(targets)}


class DecodeReportd(Transform):
    """Turns one study's inferer output, under "pred", into its prediction, under "result".

    "pred" is left as the array of tag probabilities, since MONAI Label needs an array there.

    Args:
        words: the model's vocabulary.
        tags: the model's tags.
        drop_repeats: write a sentence only once. It is done here and not in the search, where a banned full stop
            would force the sentence to run on.
    """

    def __init__(self, words: Sequence[str], tags: Sequence[str], drop_repeats: bool = True) -> None:
        self.vocabulary, self.tags, self.drop_repeats = Vocabulary(words), list(tags), drop_repeats

    def _report(self, output: Mapping[str, Any], warnings: list[str]) -> str:
        if "tokens" not in output:
            warnings.append("this model has had the tag stage only, and writes no report")
            return ""
        sentences = group_sentences(self.vocabulary.decode(output["tokens"].tolist()))
        if output["truncated"]:
            warnings.append("the report was cut off at the length limit and may be incomplete")
            sentences = [sentence for sentence in sentences if sentence[-1] == "."] or sentences
        written = [detokenize(sentence if sentence[-1] == "." else [*sentence, "."]) for sentence in sentences]
        if not written:
            warnings.append("the model wrote no words")
        return " ".join(dict.fromkeys(written) if self.drop_repeats else written)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        output, warnings = data["pred"], list(data.get("warnings", ()))
        probabilities = output["tags"].float().cpu().numpy()
        result = {
            "report": self._report(output, warnings),
            "tags": {tag: float(f"{p:.6g}") for tag, p in zip(self.tags, probabilities, strict=True)},
            "warnings": warnings,
            "notice": NOTICE,
        }
        return {**data, "pred": probabilities, "result": result, "result_write_to_file": False}
