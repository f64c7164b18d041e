"""Finding people in a report: signature lines and footers, and sentences that name someone."""

from __future__ import annotations

import re

from monai_align.text.labeler import find_mentions

_VERBS = "signed|dictated|transcribed|reported|verified|approved|authorised|authorized|finalised|finalized|"
_VERBS += "interpreted|read|reviewed"
_ROLES = "radiologist|radiographer|registrar|attending|resident|consultant"
#: Every signature holds one of these words in some case, or one of these marks as it stands.
_WORDS = f"{_VERBS}|{_ROLES}|radiology|signature|gmc|npi".split("|")
_MARKS = ("I, ", "Dr", "DR", "Prof", "MD", "M.D", "D.O", "DO", "MB", "FR", "Ph", "RN", "R.N")
_DEGREES = r"(?:M\.?D\.?|D\.O\.|(?<=, )DO|MBBS|MBChB|FRCR|FRANZCR|Ph\.?D\.?|R\.?N\.?)"
_NAME = r"[A-Z][\w'.-]{0,30}"
_NAME_LINE = rf"[ \t]*+{_NAME}(?:,? {_NAME}){{1,3}}[ \t]*"
_ROLE = rf"(?i:(?:[a-z]+ ){{0,2}}(?:{_ROLES}))"
_DEPARTMENT = r"(?i:radiology department|department of radiology)"
_SIGNED = (
    r"(?i:(?:(?:this|final) )?(?:(?:report|document|study) (?:was |has been )?)?(?:(?:electronically|digitally) |e-)?"
    rf"(?:{_VERBS})"
    r"(?: and \w+)?(?: electronically)? ?(?:by\b(?! the\b| an?\b)|:))"
)
# A signature runs to the end of its line, and takes with it a name that stands alone on the next.
_SIGNATURE = re.compile(
    rf"(?<!\w)(?:(?:(?:^|(?<=[.!?]))[ \t*-]{{0,40}}+(?:{_SIGNED}|{_ROLE} ?:|(?i:signature\b|(?:GMC|NPI)\b)|I, {_NAME})"
    r"|(?i:\b(?=th|fi|re|el|di|si)(?:(?:this|final) )?(?:report (?:was |has been )?)?"
    r"(?:(?:electronically|digitally) signed|signed by)\b))"
    rf"[^\n]*(?:\n{_NAME_LINE}$)?"
    rf"|^(?:{_NAME_LINE}(?:\n|,))?[ \t]*+(?:{_ROLE}|{_DEPARTMENT})\.?[ \t]*$"
    rf"|(?:^|(?<=[.!?] ))[ \t-]{{0,40}}+(?:(?:Dr|DR|Prof)\.? {_NAME}(?: {_NAME}){{0,3}}(?:,[^\n.]{{0,60}})?\.?"
    rf"|{_NAME}(?:(?<![a-z]{{2}}\.),? {_NAME}){{1,3}},? {_DEGREES}(?:[, ][^\n.]{{0,60}})?)[ \t]*$)",
    re.M,
)
_FOOTER = re.compile(
    r"^[ \t*=<-]{0,40}+(?:page \d+(?: of |/)\d+|end of (?:the )?(?:report|impression)|thanks? (?:you )?for"
    r"|I(?: have)? personally (?:reviewed|viewed|interpreted))\b[^.\n]*\.?",
    re.M | re.I,
)
_PERSON = re.compile(
    rf"\b(?:Drs?|DRS?|Prof|Mr|Mrs|Ms)\b\.? ?[A-Z_]|[a-z],? {_DEGREES}(?!\w)"
    r"|(?i:\b(?:discussed|communicated|telephoned|phoned|called|relayed|conveyed|paged) (?:\w+ ){0,3}(?:with|to|by)\b)"
    r"|(?i:\bpersonally reviewed\b|\bsigned by\b)|\b(?:MRN|DOB)\b|\b[Pp]atient [A-Z][a-z]+ [A-Z][a-z]"
)


def names_person(sentence: str) -> bool:
    """Whether a sentence names someone, as in "Discussed with Dr. Lee"."""
    return _PERSON.search(sentence) is not None


def remove_signatures(text: str) -> str:
    """The text without its signatures and footers. One with no word of a signature is spared the slow search."""
    text = _FOOTER.sub(lambda footer: footer[0] if find_mentions(footer[0]) else "", text)
    lowered = text.lower()
    suspect = any(word in lowered for word in _WORDS) or any(mark in text for mark in _MARKS)
    return _SIGNATURE.sub("", text) if suspect else text
