"""Reading the tick boxes of a form: "[x] Effusion", "Pneumothorax: Yes [ ] No [x]", "Edema (-)"."""

from __future__ import annotations

import re
from collections.abc import Iterator

_TICKED = r"\[ ?[x*+y\u2713\u2714] ?\]|\( ?[x*+\u2713\u2714] ?\)|[\u2611\u2612\u2713\u2714\u2705\u25a0\u25c9]"
_EMPTY = r"\[[ _n-]{0,3}\]|\([ -]{0,3}\)|[\u2610\u25a1\u25cb\u2717\u2718\u274c]"
BOX = rf"(?i:{_TICKED}|{_EMPTY})"
#: An option that answers the label before it.
ANSWER = r"(?i:yes|no|y|n|none|nil|present|absent|positive|negative|normal|enlarged|left|right|bilateral)"

_BOX = re.compile(rf"(?P<ticked>{_TICKED})|{_EMPTY}")
_ANSWER_THEN_LABEL = re.compile(rf" *{ANSWER}\b(?= (?:[a-z]+ )?[a-z]+ ?:)")
_LAST_ANSWER = re.compile(rf"\b{ANSWER} *$")


def _options(sentence: str, boxes: list[re.Match[str]]) -> Iterator[tuple[int, int]]:
    """Where each box's words are: after it, or before it if the sentence ends in a box."""
    if any(map(str.isalpha, sentence[boxes[-1].end() :])):
        ends = [*(box.start() for box in boxes[1:]), len(sentence)]
        for box, end in zip(boxes, ends, strict=True):
            answer = _ANSWER_THEN_LABEL.match(sentence, box.end(), end)
            yield box.end(), answer.end() if answer else end
    else:
        starts = [0, *(box.end() for box in boxes[:-1])]
        for start, box in zip(starts, boxes, strict=True):
            answer = _LAST_ANSWER.search(sentence, max(start, box.start() - 20), box.start())
            label = sentence[start : box.start()].rstrip(" :").rfind(":") + 1
            yield answer.start() if answer else start + label, box.start()


def split_options(sentence: str) -> tuple[str, str]:
    """What a lower-case sentence says without its boxes, and the options left empty. Every word keeps its place.

    Example:
        >>> split_options("[ ] edema [x] mass")
        ('              mass', '    edema         ')
    """
    boxes = list(_BOX.finditer(sentence))
    if not boxes:
        return sentence, ""
    said, unticked = list(sentence), [" "] * len(sentence)
    for box, (start, end) in zip(boxes, _options(sentence, boxes), strict=True):
        said[box.start() : box.end()] = " " * len(box[0])
        if not box["ticked"]:
            unticked[start:end] = sentence[start:end]
            said[start:end] = " " * (end - start)
        elif start < box.start():  # its words are before it, as in "Effusion: [x]"
            said[start : end + 1] = sentence[start:end].replace(":", " ") + ";"
        elif sentence[end - 1] == " ":
            said[end - 1] = ";"
    return "".join(said), "".join(unticked)
