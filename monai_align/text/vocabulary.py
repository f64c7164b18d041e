"""The words that a model can write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

from monai_align.text.tokenizer import tokenize

PAD, BOS, EOS = 0, 1, 2
_SPECIAL = ("<pad>", "<bos>", "<eos>")


class Vocabulary:
    """Numbers tokens, whatever their case. Ids 0, 1 and 2 are padding, start and end.

    There is no unknown-word token, so a model can't write one: `clean_target` deals with such words beforehand.

    Args:
        words: the tokens, spelt as they are to be written.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._tokens = [*_SPECIAL, *words]
        self._ids = {word.lower(): index for index, word in enumerate(words, len(_SPECIAL))}
        if len(self._ids) != len(self.words):
            raise ValueError("the words of a vocabulary must differ in more than case")

    @classmethod
    def from_reports(cls, reports: Iterable[str], min_count: int = 1) -> Vocabulary:
        """The tokens seen at least `min_count` times, each in its commonest spelling."""
        spellings = Counter(token for report in reports for token in tokenize(report))
        lower_case_first = Counter({spelling: spellings[spelling] for spelling in sorted(spellings, key=str.swapcase)})
        counts: Counter[str] = Counter()
        commonest: dict[str, str] = {}
        for spelling, count in lower_case_first.most_common():
            counts[spelling.lower()] += count
            commonest.setdefault(spelling.lower(), spelling)
        return cls([word for key, word in commonest.items() if counts[key] >= min_count or key == "."])

    def __len__(self) -> int:
        return len(self._tokens)

    def __contains__(self, token: object) -> bool:
        return isinstance(token, str) and token.lower() in self._ids

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """Ids between the start and end marks. Raises KeyError for a token outside the vocabulary."""
        return [BOS, *(self._ids[token.lower()] for token in tokens), EOS]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The tokens up to the first end mark."""
        written = takewhile(lambda index: index != EOS, ids)
        return [self._tokens[index] for index in written if index >= len(_SPECIAL)]
