"""How text is prepared for the overlap scores. It turns "1.5 cm" into "15 cm", so it is for scoring only."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from monai_align.errors import InputError

#: For R2Gen's whole protocol: how often a word must occur in training, and how many words a reference keeps.
_R2GEN = {"r2gen": (3, 59), "r2gen-mimic": (10, 99)}
PROTOCOLS = ("whole", *_R2GEN)
_DELETED = str.maketrans("", "", "\"'/\\.,?;*!%^&_+():<=>@[]{}")


def clean_for_scoring(report: str) -> str:
    """R2Gen's cleaning: lower case, no punctuation, and " ." after each sentence. An empty report stays empty."""
    text = re.sub(r"\.+", ".", " ".join(report.split())).replace("1. ", "")
    sentences = re.sub(r"\.? [2-5]\. ", ". ", text).strip().lower().split(". ")
    return " ".join(" ".join(f"{sentence.translate(_DELETED)} ." for sentence in sentences).split()) if text else ""


class Protocol:
    """Prepares both sides.

    Args:
        name: "whole" only cleans. "r2gen" and "r2gen-mimic" also turn rare words into `<unk>` and cut the references.
        training_reports: gives those two their vocabulary.
    """

    def __init__(self, name: str = "whole", training_reports: Sequence[str] = ()) -> None:
        if name not in PROTOCOLS:
            raise InputError(f"protocol must be one of {', '.join(PROTOCOLS)}, got {name!r}")
        self.name = name
        self.vocabulary: set[str] | None = None
        self.longest: int | None = None
        if name in _R2GEN:
            if not training_reports:
                raise InputError(
                    f"the protocol {name} takes its vocabulary from training reports: name a data set that has them"
                )
            fewest, self.longest = _R2GEN[name]
            counts = Counter(word for report in training_reports for word in clean_for_scoring(report).split())
            self.vocabulary = {word for word, count in counts.items() if count >= fewest}

    def prediction(self, report: str) -> str:
        words = clean_for_scoring(report).split()
        return " ".join(word if self.vocabulary is None or word in self.vocabulary else "<unk>" for word in words)

    def reference(self, report: str) -> str:
        return " ".join(self.prediction(report).split()[: self.longest])
