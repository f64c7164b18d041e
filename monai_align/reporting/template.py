"""A house template: a reader's own normal report, whose headings and sentences the draft takes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from monai_align.errors import InputError
from monai_align.files import PathLike, read_text
from monai_align.reporting.anatomy import ESSENTIAL, PARTS, Topic, part_of, parts_in
from monai_align.reporting.claims import claims
from monai_align.reporting.denials import Claim, Denial, findings_named, read_denial
from monai_align.reporting.draft import Stated, is_always_named, not_excluded
from monai_align.reporting.markup import Support, mark_up
from monai_align.text.brackets import bracketed, confirmed
from monai_align.text.markup import plain_text
from monai_align.text.signatures import remove_signatures
from monai_align.text.tokenizer import split_sentences

MAX_BYTES = 100_000
_LINE_END = re.compile(r"\r\n?|\n|(?<=\.) +(?=[A-Z][A-Za-z /&]{2,40}:)")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_HEADED = re.compile(r"(?P<heading>[^\W\d_][^:.\t]{0,60}?)\s*(?::|\t|\s[-\u2013\u2014]\s)\s*(?P<text>.*)")
_IMPRESSION = re.compile(r"(?:final |overall )?(?:impressions?|conclusions?|opinion|summary|assessment|imp)", re.I)
_HEADING_WORDS = {"and", "soft", "tissues", "upper", "support", "structures", "space", "spaces", "size"}
_GENERAL = ("findings", "chest", "report")
_TO_BE_CHECKED = bracketed("To be checked.")
_EXAMPLE = "a template has a line for each part, such as 'Lungs: Clear.'"


class Section(NamedTuple):
    heading: str  # as it was typed; "" for text above the first
    sentences: tuple[str, ...]

    @property
    def topics(self) -> tuple[Topic, ...]:
        """What its heading names, which is nothing if that isn't known."""
        return (*parts_in(self.heading), *findings_named(self.heading))

    @property
    def describes_image(self) -> bool:
        """Unlike a history or a technique."""
        return bool(self.topics) or self.heading.lower() in ("", *_GENERAL)


class Template(NamedTuple):
    sections: tuple[Section, ...]
    impression: str


def _is_bare_heading(line: str) -> bool:
    """Such as "LUNGS AND PLEURA" on a line of its own."""
    words = [word for word in re.findall(r"\w+", line.lower()) if word not in _HEADING_WORDS]
    names_parts = parts_in(line) and all(map(parts_in, words))
    return bool(names_parts or _IMPRESSION.fullmatch(line) or line.lower() in _GENERAL)


def _headed_texts(text: str) -> list[list[str]]:
    """Each heading with the lines under it. A title above the first is left out."""
    blocks = [[""]]
    for line in (_BULLET.sub("", line.strip()) for line in _LINE_END.split(text)):
        if match := _HEADED.fullmatch(line):
            blocks.append([match["heading"], match["text"]])
        elif _is_bare_heading(line):
            blocks.append([line])
        elif len(blocks) > 1 or line.endswith("."):
            blocks[-1].append(line)
    return blocks if len(blocks[0]) > 1 else blocks[1:]


def _sentences(lines: Sequence[str]) -> tuple[str, ...]:
    text = re.sub(r"[\[\]]", "", confirmed("\n".join(lines)))  # a dictation system's own fields
    return tuple(" ".join(sentence.split()) for sentence in split_sentences(text))


def read_template(path: PathLike) -> Template:
    """Raises `InputError` for a file that is no normal report under headings."""
    if Path(path).is_file() and Path(path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: too long for a template, which has at most {MAX_BYTES:,} bytes")
    sections: list[Section] = []
    impressions: list[str] = []
    for heading, *lines in _headed_texts(remove_signatures(plain_text(read_text(path)))):
        if _IMPRESSION.fullmatch(heading):
            impressions += _sentences(lines)
        else:
            sections.append(Section(heading, _sentences(lines)))
    said = [(section, sentence) for section in sections for sentence in section.sentences]
    if not any(
        set(ESSENTIAL).intersection(map(part_of, section.topics or parts_in(sentence))) for section, sentence in said
    ):
        raise InputError(f"{path}: not a template, as it says nothing of the heart, lungs or pleura; {_EXAMPLE}")
    if not impressions and not any(section.heading for section in sections):
        raise InputError(f"{path}: not a template, as it has no headings; {_EXAMPLE}")
    for sentence in [*(sentence for section, sentence in said if section.describes_image), *impressions]:
        if stated := claims(sentence).stated:
            raise InputError(f"{path}: not a template of a normal report, as it states {min(stated).lower()}")
    return Template(tuple(sections), " ".join(f"{sentence}." for sentence in impressions))


def _home(topic: Topic, sections: Sequence[Section]) -> int | None:
    """The section for a finding: its own, its part's, one that speaks of its part, or that for other findings."""
    part = part_of(topic)
    tests = (
        lambda section: topic in section.topics,
        lambda section: part in section.topics,
        lambda section: any(part in claim.parts for text in section.sentences for claim in read_denial(text).claims),
        lambda section: PARTS[-1] in section.topics,
    )
    return next((number for test in tests for number, section in enumerate(sections) if test(section)), None)


def _added_heading(topic: Topic, template: Template) -> str:
    """For what has no section in the template, in the case of its headings."""
    name = part_of(topic).name
    return name.upper() if "".join(section.heading for section in template.sections).isupper() else name.capitalize()


def heading_for(topic: Topic, template: Template) -> str:
    """The heading under which a finding stands."""
    number = _home(topic, template.sections)
    return ("" if number is None else template.sections[number].heading) or _added_heading(topic, template)


def _under(heading: str, sentence: str) -> Denial:
    """A sentence such as "None" or "Clear" speaks of what its heading names."""
    denial, named = read_denial(sentence, parts_in(heading)), findings_named(heading)
    if named and not parts_in(sentence) and not findings_named(sentence):
        return Denial(denial.text, Claim(denial.text, named, parts_in(heading)), "", (), "")
    return denial


def _normal_sentences(section: Section, support: Support) -> Iterator[str]:
    for sentence in section.sentences:
        denial = _under(section.heading, sentence)
        as_typed = bracketed(f"{denial.text}.")
        if not any(claim.parts or claim.named for claim in denial.claims):
            yield as_typed
        elif marked := mark_up(denial, support):
            if marked.is_bracketed and marked.claims == denial.claims:
                yield as_typed
            else:
                yield marked.text if section.describes_image else bracketed(marked.text)


def fill(template: Template, stated: Stated, support: Support) -> str:
    """The draft under the template's headings. The arguments are those of `write_draft`."""
    sections = list(template.sections)
    for topic in [*(topic for topic, _ in stated), *filter(is_always_named, support.to_check)]:
        if _home(topic, sections) is None:
            sections.append(Section(_added_heading(topic, template), ()))
    lines = []
    for number, section in enumerate(sections):
        written = [text for topic, text in stated if _home(topic, sections) == number]
        written += _normal_sentences(section, support)
        claims_here = [claim for text in section.sentences for claim in _under(section.heading, text).claims]
        to_check = [finding for finding in support.to_check if _home(finding, sections) == number]
        if written:
            to_check = [own for own in to_check if is_always_named(own) or any(c.denies(own) for c in claims_here)]
        written += not_excluded(to_check)
        heading = [f"{section.heading}:"] if section.heading else []
        lines.append(" ".join(heading + (written or [_TO_BE_CHECKED] * bool(section.sentences))))
    return "\n".join(filter(None, lines))
