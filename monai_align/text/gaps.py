"""Mending a sentence from which words were removed: `XXXX` in IU X-Ray, `___` in MIMIC-CXR."""

from __future__ import annotations

import re

_MARK = re.compile(r"\b[xX]{4,}\b|_{2,}|<unk>|\[\*\*.{0,80}?\*\*\]")

_EXPLANATION = r"(?:mild |minimal |subsegmental |calcified |chronic |an? )*(?:atelecta|scar|granulom|pneumonia|edema)"
# De-identifiers take a few medical words for names. Where the neighbours leave one reading, it is put back.
_RESTORED = [
    (r"XXXX-a-XXXX(?: XXXX)?", "port"),
    (r"\bx-XXXX", "x-ray"),
    (r"\b(an? (?:\w+ ){0,4}lymph) XXXX", r"\1 node"),
    (r"\blymph XXXX(?= is\b)", "lymph node"),
    (r"\blymph XXXX", "lymph nodes"),
    (r"\b((?:left|right) (?:\w+ )?costophrenic) XXXX", r"\1 angle"),
    (r"\bcostophrenic XXXX(?= (?:blunt|is\b))", "costophrenic angle"),
    (r"\bcostophrenic XXXX", "costophrenic angles"),
    (r"\bsternotomy XXXX(?= is\b)", "sternotomy wire"),
    (r"\bsternotomy XXXX", "sternotomy wires"),
    (r"\bno XXXX of\b", "no signs of"),
    (r"\b(in|both|lower|upper|bilateral|clear) lung XXXX", r"\1 lung fields"),
    (r"\bpulmonary XXXX(?= (?:is|appears)\b)", "pulmonary vasculature"),
    (r"\bpulmonary XXXX(?! and vascul)(?= (?:are|appear|and)\b|,|$)", "pulmonary vessels"),
    (r"\bmediastinal XXXX(?= (?:are|appear) (?:normal|within|unremark))", "mediastinal contours"),
    (r"\bsuperior XXXX XXXX", "superior vena cava"),
    (r"\b(of the|calcified|tortuous) aortic XXXX", r"\1 aorta"),
    (r"\bfusion XXXX", "fusion"),
    (r"\b((?:is|are|remains?) in) XXXX\b", r"\1 place"),
    (r"\bXXXX (?=within normal|normal$)", ""),
    (r"(?:\ba )?\bXXXX amount of ", ""),
    (r"\bcompatible XXXX", "compatible with"),
    (r"\bappearance XXXX(?= scar| atelec)", "appearance suggests"),
    (r"\btip XXXX(?= (?:in|within|at|over)\b)", "tip"),
    (r"\bmost XXXX\b", "most likely"),
    (r"\bXXXX(?= (?:represent|reflect|relate)\b)", "may"),
    (r"\bXXXX(?= (?:represents|representing|reflects|reflecting|relates|related|due|secondary)\b)", "likely"),
    (rf"(?<=, )XXXX(?= {_EXPLANATION})", "likely"),
]
_GRAMMAR = (
    "a an the and or but of in on at to for from with without within over by as than since is are was were be been "
    "has have appear appears remain remains show shows demonstrate demonstrates which that this there may could likely "
    "noted seen identified present visualized normal intact unremarkable grossly stable unchanged again otherwise "
    "overlying overlies projecting projects involving suggest suggests suggesting consistent compatible along near "
    "bilaterally tip demonstrated not also terminating terminates measuring versus vs causing adjacent above below "
    "visualization shaped study exam examination"
).replace(" ", "|")
# A gap before an ordinary word stood for a modifier, and the sentence reads well without it.
_MODIFIER = re.compile(rf"(?<![\w/-])(?:XXXX )+(?!(?:{_GRAMMAR}|XXXX|lung volumes|\w+ing the)\b)(?=[a-z])", re.I)
_VERB_BEFORE = re.compile(r"\b(?:appearance|this|which|these|leads|tip|compatible|consistent) $", re.I)
_LISTED = re.compile(
    r"\band XXXX (?=opacit|densit|air ?space)|(?<=, )(?:XXXX ?)+, |^(?:the )?(?:XXXX )+and (?=\w+ \w+s are\b)", re.I
)


def has_gap(text: str) -> bool:
    """Whether words were removed from `text`."""
    return _MARK.search(text) is not None


def mend_gaps(sentence: str) -> str:
    """The sentence with its gaps filled or closed where that is safe. Those that remain read `XXXX`."""
    sentence = _MARK.sub("XXXX", sentence)
    if "XXXX" not in sentence:
        return sentence
    for pattern, replacement in _RESTORED:
        sentence = re.sub(pattern, replacement, sentence, flags=re.I)
    sentence = _LISTED.sub("", sentence)
    return _MODIFIER.sub(lambda gap: gap[0] if _VERB_BEFORE.search(gap.string[: gap.start()][-15:]) else "", sentence)
