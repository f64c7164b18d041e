"""Taking the findings and the impression out of a whole report, without its headers and signature."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import lru_cache

from monai_align.text.labeler import find_mentions
from monai_align.text.signatures import remove_signatures
from monai_align.text.tokenizer import unwrap

SECTIONS = ("findings", "impression", "both")

_KNOWN_HEADERS = {
    header: kind
    for kind, headers in {
        "findings": "findings|finding|description|observations",
        "impression": "impression|impressions|conclusion|conclusions|opinion|summary|"
        "impression and recommendation|impression recommendation",
        "joint": "findings and impression|findings impression|impression and findings",
        "body": "report|final report|chest|comment",
        "other": "indication|indications|history|clinical history|clinical information|clinical indication|"
        "clinical data|clinical notes|clinical details|patient history|history indication|medical condition|"
        "reason for this examination|reference exam|reference examination|"
        "comparison|comparisons|comparison study|technique|examination|exam|study|procedure|"
        "type of examination|reason for exam|reason for examination|reason for study|notification|recommendation|"
        "recommendations|recommendation s|wet read|addendum|patient|patient name|patient id|name|mrn|dob|"
        "date of birth|date|exam date|accession|accession number|age|sex|referring physician|ordering physician",
    }.items()
    for header in headers.split("|")
}
# Up to eight words and a colon, at the start of a line or sentence or after a wide gap; or a line that is one title.
# None starts within a word. Saying so first saves trying each alternative at every letter.
_HEADER = re.compile(
    r"(?<![^\s.!?])(?:"
    r"(?:^|(?<=[.!?])|(?<=  ))[ \t]?(?P<title>[A-Za-z][A-Za-z(),/&-]{0,20}(?: [A-Za-z(),/&-]{1,20}){0,7}) ?:"
    r"|(?<= )(?P<inner>(?i:findings|impressions?|conclusions?)):"
    r"|^[ \t#]*+(?P<line>[A-Za-z][A-Za-z ]{3,30}?(?=[ \t]*$)|(?i:findings|impression|conclusion)(?= -))(?: -)?"
    r"|^ *+(?P<loose>IMPRESSION(?=[;.]|  )|FINDINGS(?=;|  ))[;.]?)",
    re.M,
)
_VIEWS = re.compile(r"\b(?:views?|radiographs?|portable|frontal|ap|pa)\b")
# A first line that only names the examination, such as "PORTABLE CHEST, 5:14 A.M.".
_TITLE_LINE = re.compile(
    r"\A\s*+(?=.*\b(?:chest|views?|radiographs?)\b)(?:(?:chest|x-?ray|views?|radiographs?|portable|frontal|lateral|ap|pa"
    r"|single|two|upright|supine|semi|and|of|the|performed|on|at|[ap]\.?m)\b|[ \d_,.:/()-])++(?:\n|\Z)",
    re.I,
)
# MIMIC-CXR keeps wet reads and addenda above this.
_FINAL_REPORT = re.compile(r"^ *_{10,}+\s*+FINAL REPORT *$", re.M)
# Where an administrative section ends: a paragraph, a line that ends a sentence, or among findings one remark.
_PARAGRAPH, _REMARK = re.compile(r"\n *\n"), re.compile(r"\.\s|\n(?=\s*[A-Z])")
_LINE = re.compile(r"\n *\n|\. *\n|\n(?= *[A-Z][a-z]+ [a-z])")
_UNFINISHED_LINE = re.compile(r"[a-z,] *\n *\Z")


@lru_cache(maxsize=4096)
def _kind(title: str) -> str | None:
    """What a header opens; None for a sub-heading such as "Lungs", which is part of the text."""
    name = " ".join(re.findall("[a-z]+", title.lower()))
    if close := get_close_matches(name, _KNOWN_HEADERS, n=1, cutoff=0.84 if len(name) > 6 else 1):
        return _KNOWN_HEADERS[close[0]]
    return "body" if title.isupper() and _VIEWS.search(name) else None


def _spans(text: str) -> list[tuple[str, str, str]]:
    """The kind, title and content of each stretch between headers."""
    spans, kind, start, opened = [], "body", 0, ""
    for header in _HEADER.finditer(text):
        title = header["title"] or header["inner"] or header["line"] or header["loose"]
        opens, begins = _kind(title), header.start()
        if opens is None and (last := re.search(r"(?i)(?<= )(?:findings|impressions?|conclusions?)$", title)):
            if last[0][0].isupper():  # "COMPARISON: None FINDINGS:", but not "the following findings:"
                opens, begins = _kind(last[0]), header.start("title") + last.start()
        elif header["inner"] and not title[0].isupper():
            opens = None
        elif opens == "other" != kind and title.islower():  # "the prior / study: there is", wrapped at the slash
            opens = None if _UNFINISHED_LINE.search(text, max(0, begins - 80), begins) else opens
        if opens is not None and not (opens == "body" and kind in ("findings", "impression", "joint")):
            spans.append((kind, opened, text[start:begins]))
            kind, start, opened = opens, header.end(), title
    return [*spans, (kind, opened, text[start:])]


def parse_sections(report: str) -> dict[str, str]:
    """The "findings" and "impression" of a report, each on its own and where there is one.

    With no FINDINGS header, the findings are the text that belongs to no other section: all of it if there are no
    headers at all. An administrative section (history, comparison, ...) ends at its first blank line,
    or with its sentence where it stands among the findings.
    """
    for odd, plain in [("\r\n", "\n"), ("\r", "\n"), ("\\.br\\", "\n"), ("**", ""), ("\t", "  "), ("\xa0", " ")]:
        report = report.replace(odd, plain)
    text = remove_signatures(_FINAL_REPORT.split(report)[-1] if "_____" in report else report)
    parts: dict[str, list[str]] = {"findings": [], "impression": [], "joint": [], "body": []}
    closed = False  # whatever trails the impression is not findings
    within = None  # the section with text that a header interrupts
    for kind, title, content in _spans(text):
        closed = closed or kind in ("impression", "joint")
        if kind == "body" and not parts["body"]:
            content = _TITLE_LINE.sub("", content)
        if kind == "other":
            remark = within in ("findings", "body") and not title.isupper()
            remark |= within in ("impression", "joint") and not parts[str(within)]  # before its first word
            end = _REMARK if remark else _LINE if title.lower().startswith(("compar", "techn")) else _PARAGRAPH
            own, *rest = end.split(content.strip(), maxsplit=1)
            if not (remark and title.lower().startswith("compar") and find_mentions(own)):  # "Comparison: less edema"
                content = "".join(rest)
            kind = within if remark and within else "body"
        # A title line alone, such as "Chest X-ray", opens no findings.
        within = kind if kind != "body" or re.search(r"[.:]", content) else None
        if any(map(str.isalpha, content)) and not (kind == "body" and closed):
            parts[kind].append(content.strip())
    found = {
        "findings": parts["findings"] or parts["joint"] or parts["body"],
        "impression": parts["impression"] or parts["joint"],
    }
    return {name: "\n\n".join(texts) for name, texts in found.items() if texts}


def has_sections(report: str) -> bool:
    """Whether this is a whole report, with headers, and not one section of it."""
    return any(_kind(header["title"] or header["inner"] or "") for header in _HEADER.finditer(report))


def section_text(cell: str) -> str:
    """A cell that its column says is one section, without a header or a signature."""
    return choose_section(parse_sections(cell), "both")


def choose_section(sections: dict[str, str], section: str) -> str:
    """The target text: "findings", "impression", or "both" (whichever of them the report has). Empty if none."""
    names = ("findings", "impression") if section == "both" else (section,)
    texts = list(dict.fromkeys(text for name in names if (text := unwrap(sections.get(name, "")))))
    if len(texts) == 2 and not texts[0].endswith("."):
        texts[0] += "."
    return " ".join(texts)
