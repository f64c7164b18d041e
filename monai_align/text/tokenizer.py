"""From report text to sentences and tokens and back, keeping what a reader needs: "1.5 cm", "T11", "right-sided"."""

from __future__ import annotations

import re
from collections.abc import Iterable

_ABBREVIATION = r"\b(?:drs?|vs|approx|e\.g|i\.e|a\.m|p\.m)\."
_TOKEN = re.compile(rf"{_ABBREVIATION}|(?:(?<![\w.])\.(?=\d))?\w+(?:(?:[-']|(?<=\d)[.,:](?=\d))\w+)*|[^\w\s]", re.I)
_LIST_MARK = re.compile(r"^(?:\s*(?:[-*\u2022]+|\(?\d{1,2}[.)])(?=\s|$))+")
# A line break ends a sentence before a list item or a capitalised word, unless the line is plainly unfinished.
_LINE_END = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*\u2022]\s|\d{1,2}[.)]\s+[A-Z]|[A-Z][a-z]+\s|[A-Z][A-Za-z /]{2,30}:))")
_UNFINISHED = re.compile(r"(?:[,:]|\b(?:an?|the|of|no|or|and|with|without|in|to|for|is|are|right|left))\s*$", re.I)
_MARKUP = re.compile(r"</?(?:br|p)\s*/?>", re.I)
_TYPOGRAPHY = str.maketrans({"\u2019": "'", "\u2010": "-", "\u2011": "-", "\u2013": "-", "\r": None, "\u200b": None})
_ACRONYMS = frozenset({"AICD", "AP", "CABG", "CHF", "COPD", "CT", "ICD", "IJ", "IVC", "NG", "PA", "PICC", "SVC"})


def _passages(text: str) -> Iterable[str]:
    start = 0
    for end in _LINE_END.finditer(text):
        if not _UNFINISHED.search(text, max(start, end.start() - 12), end.start()):
            yield text[start : end.start()]
            start = end.end()
    yield text[start:]


def unwrap(text: str) -> str:
    """The text on one line, with a full stop where a line break alone ended a sentence."""
    lines = [line for passage in _passages(text.replace("\r\n", "\n")) if (line := " ".join(passage.split()))]
    return " ".join([*(line if line[-1] in ".!?;" else f"{line}." for line in lines[:-1]), *lines[-1:]])


def split_sentences(text: str) -> list[str]:
    """The sentences of a report, each on one line, without list numbers and closing full stops."""
    sentences = []
    for passage in _passages(_MARKUP.sub(" ", text.translate(_TYPOGRAPHY))):
        start = 0
        stops = [token.start() for token in _TOKEN.finditer(passage) if token[0] in (".", "!")]
        for stop in [*stops, len(passage)]:
            sentence = _LIST_MARK.sub("", passage[start:stop]).strip()
            if any(map(str.isalpha, sentence)):
                sentences.append(" ".join(sentence.split()))
            start = stop + 1
    return sentences


def _fold_case(token: str, shouted: bool) -> str:
    """Lower the case, except in acronyms and levels such as "SVC" and "T11"."""
    if shouted:
        keep = token in _ACRONYMS or re.fullmatch(r"[CTLS]\d[-\dCTLS]*", token)
    else:
        keep = re.search(r"[A-Z][A-Z\d]", token)
    return token if keep else token.lower()


def tokenize(text: str) -> list[str]:
    """Words and punctuation, with "." after every sentence.

    Example:
        >>> tokenize("A 1.5 cm right-sided nodule at T11")
        ['a', '1.5', 'cm', 'right-sided', 'nodule', 'at', 'T11', '.']
    """
    tokens: list[str] = []
    for sentence in split_sentences(text):
        shouted = sentence.isupper()
        tokens += [_fold_case(token, shouted) for token in _TOKEN.findall(sentence)]
        tokens.append(".")
    return tokens


def detokenize(tokens: Iterable[str]) -> str:
    """Ordinary sentences from tokens: capitals first, and punctuation where a writer puts it."""
    parts: list[str] = []
    previous = "."
    for token in tokens:
        if parts and token not in ".,;:?)]/%" and previous not in "([/":
            parts.append(" ")
        parts.append(token[:1].upper() + token[1:] if previous == "." and token[:1].isascii() else token)
        previous = token
    return "".join(parts)


def group_sentences(tokens: Iterable[str]) -> list[tuple[str, ...]]:
    """Tokens by sentence. Only the last one can lack its full stop."""
    sentences: list[list[str]] = [[]]
    for token in tokens:
        sentences[-1].append(token)
        if token == ".":
            sentences.append([])
    return [tuple(sentence) for sentence in sentences if sentence and sentence != ["."]]
