"""Taking the findings and the impression out of a whole report, without its headers and signature."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from monai_align.findings.lexicon import ABSENT
from monai_align.findings.patterns import phrases
from monai_align.text.headers import ASIDES, REPORTING, Header, find_headers, only_names_films
from monai_align.text.labeler import find_mentions, findings_in
from monai_align.text.markup import plain_text
from monai_align.text.signatures import remove_signatures
from monai_align.text.tick_boxes import BOX
from monai_align.text.tokenizer import split_sentences, unwrap

SECTIONS = ("findings", "impression", "both", "any")

# MIMIC-CXR keeps wet reads and addenda above this.
_FINAL_REPORT = re.compile(r"^ *_{10,}+\s*+FINAL REPORT *$", re.M)
_RULE = re.compile(r"^ *[_=-]{10,}+ *$", re.M)
_PARAGRAPH_END = re.compile(r"\n *\n")
_STATEMENT_END = re.compile(rf"(?<=[.!?])\s++(?![a-z])|\n *+(?=[A-Z*-]|{BOX})")
_WRAPPED = 60  # characters; a longer line may have ended for want of room

_ASKS_OR_RECALLS = phrases(
    r"please|eval\w*|assess\w*|rule out|r/o|exclude|query|question|concern|known|history|hx|h/o|patient|pt|year|yo|y/o",
    r"present(?:s|ed|ing)|admitted|s/p|status post|ago|last|yesterday|recent(?:ly)?|previous|prior|follow[- ]?up|on ct",
    r"pain|cough|fevers?|dyspno?ea|sob|breath\w*|crackles|creps|sounds|trauma|smoker|treated|suspected|showed|check",
)
_DESCRIBES_FILM = phrases(
    r"there (?:is|are)|(?:is|are) (?:\w+ )?(?:seen|noted|present|identified|clear|normal|enlarged|unchanged|stable)",
    r"(?:lungs?|heart|cardiac|\w*mediastin\w+) (?:\w+ ){0,2}(?:is|are|clear|normal|enlarged|unremarkable)",
    r"(?:clear|normal) (?:lungs|heart|chest)|no (?:acute|focal|pleural|pneumothorax|effusion|consolidation)",
    r"tip|terminates|in situ|shows?|demonstrates?|compared (?:to|with)",
)
_SAYS_WHERE_OR_HOW_MUCH = phrases(
    r"left|right|bilateral|\w*bas[ai]l\w*|[lr][uml][lz]|small|mild|moderate|large|no|normal|clear|cardiomegaly"
)
_CORRECTED_HISTORY = re.compile(
    r"(?:^|(?<=\.\s))(?:the )?(?:\w+ )?(?:history|indication|request) (?:\w+ ){0,2}(?:should|corrected)\b[^.]*\.?", re.I
)
_ONE_OF_SEVERAL = phrases(r"left|right|new|other|additional|further")


def _asks(statement: str) -> bool:
    """Whether a statement has the words of a request or a history."""
    return "?" in statement or _ASKS_OR_RECALLS.search(statement.lower()) is not None


def _describes(statement: str, likely: bool) -> bool:
    """Whether a statement is about this image. Where that is `likely`, a side or a size is enough to show it."""
    lowered = statement.lower()
    if lowered.startswith("?") or lowered.rstrip().endswith("?"):
        return False
    if _DESCRIBES_FILM.search(lowered):
        return not _ASKS_OR_RECALLS.match(lowered) and not re.search(r"\b(?:history|concern|please|pain)\b", lowered)
    specific = _SAYS_WHERE_OR_HOW_MUCH.search(lowered) or re.match(BOX, lowered)
    return likely and bool(specific) and not _asks(statement.partition("?")[0])


def _after_aside(kind: str, content: str, last: bool) -> str:
    """The text that follows a history or the like with no header of its own. `last`: no section comes after it."""
    content = content.strip()
    opening = content[:_WRAPPED].partition("\n")[0]
    if kind == "detail" and _describes(opening, likely=False):  # "Exam: The lungs are clear"
        return content
    if kind == "comparison" and re.search(r"\b(?:new|now)\b", opening) and find_mentions(opening):
        return content
    paragraph, *later = _PARAGRAPH_END.split(content, maxsplit=1)
    breaks = list(_STATEMENT_END.finditer(paragraph))
    ends = [*(gap.start() for gap in breaks[1:]), len(paragraph)]
    for gap, end in zip(breaks, ends, strict=False):
        line = paragraph[max(0, gap.start() - _WRAPPED) : gap.start()].rpartition("\n")[2]
        new_line = "\n" in gap[0] and len(line) < _WRAPPED
        statement = paragraph[gap.end() : end]
        one_line_long = kind in ("comparison", "detail") and "\n" in gap[0] and (new_line or line.endswith("."))
        all_that_is_left = last and new_line and not later and find_mentions(statement) and not _asks(statement)
        likely = not later and (new_line or last or kind != "history")
        if one_line_long or all_that_is_left or _describes(statement, likely):
            return content[gap.end() :]
    return "".join(later)


def _is_remark(aside: Header, within: str, begun: bool) -> bool:
    """Whether an aside only interrupts a section: before its first word, or in lower case among the findings."""
    goes_on = within in ("findings", "body", "part") or aside.kind == "comparison"
    return aside.kind != "history" and (not begun or (goes_on and not aside.title.isupper()))


def _after_remark(kind: str, content: str) -> str:
    """The text that follows an aside of one sentence among the findings. "Comparison: less edema" is a finding."""
    own, *rest = _STATEMENT_END.split(content.strip(), maxsplit=1)
    return content if kind == "comparison" and find_mentions(own) else "".join(rest)


def _opening_headers(text: str) -> Iterator[Header]:
    """The headers that end a section. Within the findings, "Lungs:" and "Lateral view:" are part of the text."""
    within = "body"
    for header in find_headers(text):
        ends_addendum = within == "addendum" and "report" in header.title.lower()  # "ORIGINAL REPORT"
        if header.kind == "part" and within not in (*REPORTING, "part"):
            yield header._replace(end=header.start)
        elif header.kind == "part" or (header.kind == "body" and within in REPORTING and not ends_addendum):
            continue
        else:
            yield header
        within = header.kind


def _stretches(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each stretch that reports on the image. One under no header is of kind "body"."""
    headers = [Header("body", "", 0, 0), *_opening_headers(text), Header("end", "", len(text), len(text))]
    within = None  # the section that an aside interrupts
    begun = False  # whether that has any text yet
    for header, following in pairwise(headers):
        kind, content = header.kind, text[header.end : following.start]
        if kind not in ASIDES:
            above_report = not header.title and following.kind in (*ASIDES, "body")
            content = "" if above_report and content and not _is_prose(content) else content
            begun = any(map(str.isalpha, content))
            within = kind if begun or kind != "body" else None
        elif within and _is_remark(header, within, begun):
            kind, content = within, _after_remark(kind, content)
        else:
            content = _after_aside(kind, content, last=following.kind == "end")
            kind = "findings" if within == "findings" and kind != "advice" else "body"
        if kind == "addendum":
            content = _CORRECTED_HISTORY.sub("", content.strip())  # "The history should read: pneumonia"
        if any(map(str.isalpha, content)) and not (kind == "body" and only_names_films(content)):
            yield kind, content.strip()


def _is_prose(text: str) -> bool:
    """False for the name of a hospital or an examination above a report."""
    return bool(re.search(r"[a-z]{2}\.(?:\s|$)", text) or _describes(text, likely=False) or findings_in(text))


def _plain(report: str) -> str:
    """Stars that are left over are decoration, as in "*** FINAL REPORT ***"."""
    return plain_text(report).replace("**", "").replace("\t", "  ")


def parse_sections(report: str) -> dict[str, str]:
    """The "findings", "impression" and "addendum" of a report, each on its own and where there is one.

    With no FINDINGS header, the findings are the text that belongs to no other section: all of it if there are no
    headers at all. A history, comparison or the like ends at a blank line, a sub-heading or the first sentence that
    describes the image. An addendum counts if it names a finding.
    """
    plain = _plain(report)
    *above, final = _FINAL_REPORT.split(plain) if "_____" in plain else [plain]
    stretches = []
    closed = False  # whatever trails the impression is not findings
    for kind, text in _stretches(remove_signatures(_RULE.sub("", final))):
        closed = closed or kind in ("impression", "joint")
        if not (closed and kind == "body"):
            stretches.append((kind, text))
    for preamble in above:
        stretches += [stretch for stretch in _stretches(remove_signatures(preamble)) if stretch[0] == "addendum"]

    def texts(*kinds: str) -> list[str]:
        return [text for kind, text in stretches if kind in kinds]

    found = {
        "findings": texts("findings", "part") if texts("findings") else texts("joint") or texts("body", "part"),
        "impression": texts("impression") or texts("joint"),
        "addendum": list(filter(findings_in, texts("addendum"))),
    }
    return {name: "\n\n".join(own) for name, own in found.items() if own}


def read_indication(report: str) -> str:
    """What a whole report has under History, Indication and their like, up to where it begins to describe the image."""
    *_, final = _FINAL_REPORT.split(_plain(report))
    text = remove_signatures(_RULE.sub("", final))
    parts = []
    for header, following in pairwise([*_opening_headers(text), Header("end", "", len(text), len(text))]):
        if header.kind in (*REPORTING, "part"):
            break  # a history that comes later may run into the findings
        if header.kind == "history":
            content = text[header.end : following.start].strip()
            parts.append(content.removesuffix(_after_aside("history", content, last=following.kind == "end")))
    return " ".join(" ".join(parts).split())


def has_sections(report: str) -> bool:
    """Whether this is a whole report, with headers, and not one section of it."""
    plain = _plain(report)
    headers = (header for header in find_headers(plain) if header.kind != "part")
    return any(header.kind != "body" or plain[header.end - 1] == ":" for header in headers)


def section_text(cell: str) -> str:
    """A cell that its column says is one section, without a header or a signature."""
    return choose_section(parse_sections(cell), "both")


def text_of_columns(row: Mapping[str, str], section: str) -> str:
    """`choose_section` for a table's row, whose "findings" and "impression" stand for those of its "report"."""
    sections = parse_sections(row.get("report", ""))
    sections |= {name: section_text(row[name]) for name in ("findings", "impression") if row.get(name)}
    return choose_section(sections, section)


def _without_retracted(text: str, addendum: str) -> str:
    """The text without the sentences whose findings the addendum all denies, unless it denies one side only."""
    denied = {finding for finding, value in findings_in(addendum).items() if value == ABSENT}
    denials = [sentence for sentence in split_sentences(addendum) if denied & findings_in(sentence).keys()]
    limits = set(_ONE_OF_SEVERAL.findall(" ".join(denials).lower()))

    def is_retracted(sentence: str) -> bool:
        raised = {mention.finding for mention in find_mentions(sentence) if mention.value != ABSENT}
        return bool(raised) and raised <= denied and limits <= set(_ONE_OF_SEVERAL.findall(sentence.lower()))

    sentences = split_sentences(text)
    kept = [sentence for sentence in sentences if not is_retracted(sentence)]
    return text if kept == sentences else " ".join(f"{sentence}." for sentence in kept)


def choose_section(sections: dict[str, str], section: str) -> str:
    """The target text: "findings", "impression", or "both" (whichever of them the report has). Empty if none.

    "any" is the findings, or failing that the impression. An addendum follows the text, and takes the place of the
    sentences that it retracts.
    """
    if section == "any":
        return choose_section(sections, "findings") or choose_section(sections, "both")
    names = ("findings", "impression") if section == "both" else (section,)
    texts = list(dict.fromkeys(text for name in names if (text := unwrap(sections.get(name, "")))))
    if (texts or section == "both") and (addendum := unwrap(sections.get("addendum", ""))):
        texts = [*filter(None, (_without_retracted(text, addendum) for text in texts)), addendum]
    return " ".join([*(text if text.endswith(".") else f"{text}." for text in texts[:-1]), *texts[-1:]])
