"""Finding the headers of a report, and what kind of section each opens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from monai_align.text.labeler import find_mentions

REPORTING = ("findings", "impression", "joint", "addendum")
ASIDES = ("history", "comparison", "detail", "advice")  # kinds of section that say nothing of this image

# A title is made of these words alone, and its kind is the first here that has one of them.
_KEYWORDS = {
    "addendum": "addendum addenda amendment correction",
    "advice": "wet wetread pfi provisional",
    "history": "history hx pmh pmhx hpi indication reason clinical question query symptoms complaint condition "
    "problem clin cc pc mechanism ind request requested referral background admitting admission working dx "
    "referring referrer details",
    "findings": "findings description observations",
    "impression": "impression imp conclusion opinion summary",
    "comparison": "comparison comparative reference prior previous",
    "notice": "recommendation notification communication advice plan",
    "detail": "technique protocol dose name mrn dob date accession age sex gender physician id",
    "body": "report comment interpretation result chest cxr xr xray radiograph radiography film view portable frontal "
    "lateral ap pa",
    "subject": "examination exam study procedure patient ward hospital workstation",
    "part": "lung pleura heart cardiac mediastinum cardiomediastinum cardiomediastinal hila hilum bone osseous "
    "skeleton tissue diaphragm abdomen line tube device hardware airway vasculature vessel rib aorta trachea "
    "wall drain catheter pleural",
}
_FILLERS = (
    "a m p pm am s and of for the this to at on in with from or type final original read information info data "
    "notes medical relevant past brief pertinent presenting chief signs diagnosis provided given underlying "
    "number birth time ordering requesting x ray single one two three upright erect supine semi lat "
    "present illness injury port placement bedside mobile performed obtained dated version "
    "radiology radiological radiographic imaging other additional key "
    "incidental overall soft upper support pulmonary space field size structure silhouette contour thorax"
)
_WORD_KINDS = {word: kind for kind, words in {"": _FILLERS, **_KEYWORDS}.items() for word in words.split()}
_LONG_KEYWORDS = [word for word, kind in _WORD_KINDS.items() if len(word) > 6 and kind not in ("", "part", "body")]
_MEANS_HISTORY = re.compile(r"\b(?:c/o|h/o|o/e|s/p|icd-?\d+(?: codes?)?|order (?:comment|note)s?|^presentation$)\b")
_SAME_AS = {"notice": "advice", "subject": "detail"}

_NUMBER = r"(?:(?:\d|[A-F]|[IV]{1,3})[.)] +)?"  # "2. Findings"
_WORD = r"[A-Za-z\d_(),/&-]{1,20}"
_MAIN = (
    r"(?:findings|impressions?|conclusions?|opinion|indications?|history|hx|comparisons?|technique"
    r"|clinical (?:history|details|information|indications?|question)|reason for (?:exam\w*|study))"
)
# None starts within a word. Saying so first saves trying each alternative at every letter.
_HEADER = re.compile(
    r"(?<![^\s.!?])(?:"
    # "Addendum (3 May, 14:05):"
    r"(?:^|(?<=[.!?] ))[ \t#*=-]{0,40}+(?P<addendum>(?i:(?:final |report )?addendum))\b"
    r"(?:(?:[^\n:.]|(?<=\d)[:.]\d|(?<=Dr)\.){0,60}:|[ *=-]*+)"
    # "[Findings]", anywhere in a line.
    rf"|(?:[\[<(]|__)(?P<bracketed>(?=[A-Z])(?i:{_MAIN})):?(?:[\]>)]|__):?"
    # Up to eight words and a colon, at the start of a line or sentence or after a wide gap.
    rf"|(?:^[ \t#]*+(?:{_NUMBER}(?=(?i:{_MAIN})))?|(?<=[.!?])[ \t]?|(?<=  ))"
    rf"(?P<title>(?=[A-Za-z]){_WORD}(?: {_WORD}){{0,7}}) ?:"
    r"(?!\d\d\b(?<=\d:\d\d))"  # not a time of day
    rf"|(?<= )(?P<inner>(?=[A-Z])(?i:{_MAIN})):"
    # With no colon: a main title before a dash or the start of a sentence, or a line to itself.
    rf"|(?:^[ \t#]*+|(?<=\. ))(?P<loose>(?=[A-Z])(?i:{_MAIN}))"
    r"(?: ?[-\u2013\u2014;>] |\. (?=\S)|  +(?=\S)| (?=[A-Z][a-z]|[\d?_])|(?<=[A-Z]{2}) (?=[A-Za-z][a-z])"
    # "Indication cough" and "Clinical details cough" can't be the start of a sentence, as "Findings suggest" can.
    r"|(?:(?<=ION)|(?<=ion)|(?<=ails)|(?<=l history)) (?!(?i:of|is|was|for|with|on|in|to|and)\b)(?=\w))"
    r"|^ *+(?P<dashed>[A-Z][A-Za-z]{1,20}(?: [A-Za-z]{1,20}){0,3}) [-\u2013\u2014] "
    rf"|^[ \t#=-]*+{_NUMBER}(?P<main>(?=[A-Z])(?i:{_MAIN})) *+$"
    r"|^[ \t#=-]*+(?P<line>[A-Za-z][\w ,.:/()&#-]{1,70}+)[ \t=]*+$"
    r")",
    re.M,
)
_ASKING = re.compile(
    r"(?=[A-Z])(?!.* (?:is|are|shows?)\b)(?i:(?:reasons?|indications?|why|history)\b|clinical \w+$|\w+ (?:history|hx)$)"
    r"|(?P<compares>COMPARISON)"
)
_AGE = r"(?:\d\d?|___)[ -]?(?:y/?o[mf]?|(?:year|yr)s?[ -]old|/?[mf](?=,| with| w/| p/w| c/o))"
# What follows makes any opening title a history: "Triage note: 60 yo with pneumonia".
_REQUEST = re.compile(rf" *+(?:{_AGE}|eval(?:uate)? for|assess for|h/o|hx|c/o)\b", re.I)
# A first line that opens as a case is presented, and has more of the report below it.
_UNTITLED_HISTORY = re.compile(rf"\s*+(?:{_AGE}|(?:known |follow-?up )?case of|k/c/o|c/o)\b[^\n:]*+\n\s*+\S", re.I)
_PROSE = re.compile(r"(?i:as?|and|at|for|from|in|of|on|or|the|this|to|with) ")  # "As in the prior study: ..."
_UNFINISHED_LINE = re.compile(r"[a-z,] *\n *\Z")
_OPEN_SENTENCE = re.compile(r"[\w,] *\n *\Z")
_LINKING = re.compile(r"\b(?:is|are|was|were|made|compared|submitted|reviewed|available|earlier|day|same)\b")


class Header(NamedTuple):
    """A header at `text[start:end]`. One of kind "part", such as "Lungs:", is a sub-heading that stays in the text."""

    kind: str
    title: str
    start: int
    end: int


@lru_cache(maxsize=4096)
def _word_kind(word: str) -> str | None:
    """The kind of title that a word makes, even if misspelt: "" for a filler, None for a word of no title."""
    for form in (word, word.removesuffix("s"), f"{word}s"):
        if form in _WORD_KINDS:
            return _WORD_KINDS[form]
    close = get_close_matches(word, _LONG_KEYWORDS, n=1, cutoff=0.84) if len(word) > 6 else []
    return _WORD_KINDS[close[0]] if close else None


@lru_cache(maxsize=4096)
def _kind(title: str) -> str | None:
    """What a title opens; None if it is no title."""
    if _PROSE.match(title):
        return None
    spelt_out = _MEANS_HISTORY.sub("history", title.lower())
    kinds = set()
    for word in re.findall("[a-z]+", spelt_out.replace("reference findings", "findings")):  # as in MIMIC-CXR
        if _word_kind(word) is None:
            return None
        kinds.add(_word_kind(word))
    names_examination = re.search(r"(?i)chest(?! tube| drain| wall)", title)  # "Chest and ribs"
    if "part" in kinds and kinds <= {"part", "body", "findings", ""} and not names_examination:
        return "part"
    kind = next((kind for kind in _KEYWORDS if kind in kinds), None)
    if kind == "findings" and "impression" in kinds:
        return "joint"
    return _SAME_AS.get(kind or "", kind)


def only_names_films(text: str) -> bool:
    """Whether text has the words of a title alone: "Comparison is made to ___. A portable film is submitted"."""
    words = re.findall("[a-z]+", _LINKING.sub("", text.lower()))
    return all(_word_kind(word) in ("", "body", "subject", "comparison") for word in words)


def _titled(match: re.Match[str]) -> Header | None:
    """The header in the words before a colon, which may be only the last of them: "COMPARISON: None FINDINGS:"."""
    title = match["title"]
    if kind := _kind(title):
        wrapped = title.islower() and _UNFINISHED_LINE.search(match.string, max(0, match.start() - 80), match.start())
        is_prose = wrapped and kind in ("comparison", "detail", "body")  # "as in the prior / study: there is"
        return None if is_prose else Header(kind, title, *match.span())
    if last := re.search(rf"(?<= )(?=[A-Z])(?i:{_MAIN})$", title):
        return Header(str(_kind(last[0])), last[0], match.start("title") + last.start(), match.end())
    if title.isupper() and re.search(r"\b(?:VIEWS?|RADIOGRAPHS?|PORTABLE|FRONTAL|AP|PA)\b", title):
        return Header("body", title, *match.span())
    if asking := _ASKING.match(title):  # "Reason for visit", "Surgical history"
        return Header("comparison" if asking["compares"] else "history", title, *match.span())
    is_field = title[0].isupper() and len(title.split()) <= 2 and find_mentions(title)  # "Pneumothorax: No"
    if is_field:
        return Header("part", title, *match.span())
    is_request = match.start() == 0 and _REQUEST.match(match.string, match.end())
    return Header("history", title, *match.span()) if is_request else None


def _alone(match: re.Match[str], previous: Header | None) -> Header | None:
    """The header in a line with no colon. "Line placement" under "HISTORY" is none, and nor is a whole report."""
    title, text = match["line"].rstrip(), match.string
    kind = _kind(title)
    if kind is None:
        return None
    ends_sentence = _OPEN_SENTENCE.search(text, max(0, match.start() - 80), match.start())  # "NO ACUTE / FINDINGS."
    if re.fullmatch(_MAIN if ends_sentence else rf"{_MAIN}\.?", title.lower()):
        return Header(kind, title, *match.span())
    if title.endswith(".") and kind != "body":
        return None
    answers = previous and previous.kind in ASIDES and text[previous.end : match.start()].isspace()
    stands_alone = len(match[0]) == len(text) and "chest" not in title.lower()
    if title.islower() or stands_alone or (answers and kind not in REPORTING and not title.isupper()):
        return None
    is_complete = kind in ("comparison", "detail") and re.search(r"[\d_]", title)  # "Previous film 3/4/20"
    return Header("body" if is_complete else kind, title, *match.span())


def find_headers(text: str) -> Iterator[Header]:
    """The headers and sub-headings of a report, in order."""
    position, previous = 0, None
    if _UNTITLED_HISTORY.match(text):
        yield Header("history", "", 0, 0)
    while match := _HEADER.search(text, position):
        form = str(match.lastgroup)
        if form == "title":
            header = _titled(match)
        elif form == "line":
            header = _alone(match, previous)
        else:
            header = Header(kind, match[form], *match.span()) if (kind := _kind(match[form])) else None
        if header:
            previous = header
            yield header
        position = match.end() if header or form == "title" else match.start(form) + 1
