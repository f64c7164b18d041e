"""Finding and removing comparisons with an earlier radiograph, which a model that sees one study can only invent."""

from __future__ import annotations

import re

_DEGREE = r"(?:(?:grossly|essentially|relatively|largely|overall|slightly|significantly|somewhat|also|otherwise) )"
_SAME = rf"{_DEGREE}*(?:stable|unchanged|similar(?! to (?!the p|p))|not (?:significantly )?changed)"
_MOVED = rf"{_DEGREE}*(?:improved|worsened|worse|progressed|increased|decreased|new)"
_FILM = r"(?:exam(?:ination)?s?|stud(?:y|ies)|radiographs?|films?|x-rays?|CT(?: scan)?|scans?|imaging|images?)"
_OLDER = r"(?:most recent|prior|previous|comparison|earlier|preceding|last|recent|outside)"
_EARLIER = (
    rf"(?:(?:the|a) )?(?:patient's )?(?:(?:{_OLDER} )+(?:(?:chest|portable|XXXX) )*{_FILM}"
    r"|(?:prior|previous|comparison)s?"
    r"(?=$|[,;]| and\b)|XXXX(?: XXXX)*(?=$|[,;]| and\b| of\b))(?: (?:from|of|dated|on) XXXX(?:,? XXXX)*| \w+ \w+ ago)?"
)
_AGAINST = r"(?:(?:as |when )?compared (?:to|with)|in comparison (?:to|with)|relative to)"
_SINCE = rf"(?: (?:{_AGAINST}|from|since|to) {_EARLIER})"
_ASPECT = r"(?: in (?:size|appearance|position|configuration|contour)(?: and (?:size|appearance|position|contour))?)"
_SEEN = r"(?:seen|noted|demonstrated|identified|visualized|described|present)"

_COMPARISON = re.compile(
    rf"\b(?:stable|stability|(?:grossly|appears?) similar|(?:in|de)creasing|unchanged|again"
    r"|redemonstrat\w+|re-demonstrat\w+|persist\w*|previously|interval|interim"
    rf"|remains?|continue[sd]?|no longer|new(?:ly)?|now|still|since|ago"
    r"|improv\w+|worsen\w+|progress(?:ed|ion)|resol(?:v\w+|ution)"
    rf"|cleared|removed|removal|developed|(?:has|have) (?:been )?(?:\w+ly )?(?:increased|decreased|become|changed)"
    rf"|(?:no|not|without|little) (?:\w+ )?changed?(?!s)|(?:in|de)creased? in (?:size|the size)|comparisons?"
    rf"|{_OLDER} (?:\w+ )?{_FILM}"
    r"|(?:from|to|than|on|with) (?:the )?(?:prior|previous|before)(?=$|[,;)]| and\b| but\b))\b",
    re.I,
)
#: The finding has gone, so the words around this can't be kept as a statement that it is there.
GONE = re.compile(r"\b(?:resol(?:ved|ution)|cleared|removed|removal|no longer)\b", re.I)

# In order. SAME marks a word such as "stable" until it is known whether the rest can stand without it.
_REWRITES = [
    (rf"^(?:{_AGAINST}|since) {_EARLIER.replace('(?=$|', '(?= there|$|')},? ", ""),
    (r",? ?\bin the (?:interval|interim)\b,?", ""),
    (r",? with(?:out)? (?:\w+ ){0,2}(?:change|improvement|worsening)(?=$|,| from| since)", " unchanged"),
    (r"^(?:there (?:is|has been) )?no (?:\w+ ){0,2}change (?:in|of) (?:the )?", ""),
    (r"\bthere has been (?:an? )?(?:interval )?(?:development|placement|insertion) of\b", "there is"),
    (r"\b(?:interval )?(?:development|placement|insertion) of ", ""),
    (rf"\b(?:re-?demonstration|persistence|{_SAME} (?:appearance|position)) of (?:the )?", ""),
    (r"\bhas (?:developed|been placed|been inserted)\b", "is present"),
    (r"\bhave (?:developed|been placed|been inserted)\b", "are present"),
    (rf"^(?:once )?again {_SEEN} (is|are)\b", r"there \1"),
    (rf"(?<!\bis)(?<!\bare) (?:once )?again {_SEEN}\b", ""),
    (r"\b(?:once )?again,? ?", ""),
    (r"\b(is|are) re-?demonstrated\b", r"\1 seen"),
    (rf"\bpreviously {_SEEN} | ?\bre-?demonstrated\b", ""),
    (r"\bremains\b|\bcontinues to be\b", "is"),
    (r"\bremain\b|\bcontinue to be\b", "are"),
    (r"\bpersists\b", "is present"),
    (r"\bpersist\b", "are present"),
    (rf",? but (?:this|these|it) (?:is|are) {_SAME}.*| and (?:mediastinal|hilar) contours?$", ""),
    (r"\bin (?:stable|unchanged) position\b", "in place"),
    # "stable and normal", "enlarged but stable", "a nodule, which is unchanged from the prior study"
    (
        rf"\b{_SAME}{_ASPECT}?{_SINCE}?(?:,| and| but) "
        r"(?=(?:\w+ly )?(?:normal|within|unremark|upper|enlarged|clear|intact|may|likely))",
        "",
    ),
    (
        rf"(?:,? (?:and|but|(?:which|that|and) (?:is|are|appears?))|,) "
        rf"(?:{_SAME}{_ASPECT}?(?: appearance)?{_SINCE}?"
        rf"|{_MOVED}{_ASPECT}?{_SINCE})(?=$|[,;]| and\b)",
        "",
    ),
    (
        rf"\b(is|are|appears?) (?:{_SAME}{_ASPECT}?{_SINCE}?|{_MOVED}{_ASPECT}?{_SINCE})"
        r"(?:,? given .*|(?=$|[,;]| with\b| and\b))",
        r"\1 SAME",
    ),
    (rf" {_SAME}{_ASPECT}?{_SINCE}?(?=$|[,;])", " SAME"),
    (rf",? (?:as )?(?:{_AGAINST}|since|{_SEEN} on) {_EARLIER}", ""),
    (
        rf"\b{_DEGREE}*(?:stable|unchanged|similar)(?:[ -]appearing)?,? "
        r"(?!(?:from|since|in|with|and|of|to|compared|XXXX \w+ XXXX)\b)",
        "SAME ",
    ),
    (
        r"\b(?:persistent(?:ly)?|continued|new|now|still|worsening|improving|increasing|decreasing) "
        r"(?!(?:from|since|in|of|or|and)\b)",
        "",
    ),
]
# A part that only calls a structure unchanged says nothing once that word is gone.
_STRUCTURE = (
    r"(?:the|an?|and|of|is|are|appears?|SAME|heart|cardiac|cardio|cardiomediastinal|mediastinal|mediastinum|hilar|hila"
    r"|size|silhouettes?|contours?|appearance|configuration|lungs?|pulmonary|vascularity|vasculature|vessels|osseous"
    r"|bony|bones|skeletal|structures|soft|tissues?|superior|findings|these|this|it|they|chest|thorax|aorta|aortic"
    r"|given|differences|in|patient|rotation|there|frontal|lateral|views|show|XXXX|postoperative|thoracic|radiographically|position)"
)
_EMPTY_PART = re.compile(rf"{_STRUCTURE}(?: {_STRUCTURE})*", re.I)
_PREDICATE = re.compile(r"^(?:the )?(.*) (is|are|appears?) SAME(?=$|[,;]| with\b| and\b)", re.I)
_EMPTY_LEAD = re.compile(rf"^(?:{_STRUCTURE} )*SAME (?:{_STRUCTURE} )*with ", re.I)


def compares(text: str) -> bool:
    """Whether `text` refers to an earlier radiograph."""
    return _COMPARISON.search(text) is not None


def remove_comparisons(sentence: str) -> str:
    """The sentence as it would be written with no earlier radiograph at hand. `compares` tells if that succeeded."""
    if not compares(sentence):
        return sentence
    for pattern, replacement in _REWRITES:
        sentence = re.sub(pattern, replacement, sentence, flags=re.I).strip()
    parts = sentence.split(", ")
    if "SAME" in sentence and all(_EMPTY_PART.fullmatch(part) for part in parts):
        return ""
    parts = [part for part in parts if not ("SAME" in part and _EMPTY_PART.fullmatch(part))]
    sentence = ", ".join(_EMPTY_LEAD.sub("", part) for part in parts)
    sentence = _PREDICATE.sub(lambda m: f"{m[1]} {'is' if m[2].endswith('s') else 'are'} present", sentence)
    return " ".join(sentence.replace("SAME", "").split()).replace(" ,", ",")
