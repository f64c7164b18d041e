"""Where the scope of a cue ends, as regular expressions over lower-case text. "|" marks the place in each example."""

from __future__ import annotations

import re


def _any(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))


# Words that open a statement of their own: nobody denies a "small" or a "stable" finding in a list.
_AFFIRMING = (
    r"(?:an?|some|only|just|again|pos(?:itive)?|\+ve|small(?:er)?|sm|tiny|trace|minor|mod|extensive"
    r"|(?:mild|minimal|slight|moderate|severe|marked)(?:ly)?"
    r"|stable|unchanged|similar|persist\w+|continued|ongoing|improv\w+|decreas\w+|old|healed|healing|known"
    r"|likely|probabl[ey]|possibl[ey]|query|question\w*|cannot)\b"
)
# Words that do so unless the list goes on to an "or": "No consolidation, large effusion or pneumothorax".
_DESCRIBING = (
    r"(?:larger?|enlarged|widened|prominent|new|residual|increas\w+|worsen\w+|chronic|multiple"
    r"|left|right|[lr]t?|[lr][uml][lz]|bilat\w*|b/l|(?:bi)?bas[ai]l\w*|(?:bi)?apical|retrocardiac"
    r"|patchy|dense|diffuse|linear|streaky|subsegmental)\b"
)
_IS_STILL_THERE = (
    r"(?:persists?|remains?|unchanged|stable|larger|smaller|worse|improved|(?:in|de)creased|as before|has"
    r"|is (?:now|still|again|new)|in (?:situ|place)|(?:good|satisfactory) position|tip|terminat\w+|ends?|projects?)\b"
)
#: A word that takes a finding for granted.
DESCRIPTION = rf"(?!an?\b|cannot)(?:{_AFFIRMING}|{_DESCRIBING}|{_IS_STILL_THERE})"
_VERB = r"(?:is|are|was|were|has|have|shows?|demonstrates?|reveals?|remains?|persists?|appears?)\b"
_WORDS = r"(?:[\w-]+ ){1,5}"
_JOIN = r"(?:,|\band)"
_NO_OR_AHEAD = r"(?![^;:]{0,120}\bn?or\b)"
_WITH = r"(?<!consistent )(?<!compatible )(?<!keeping )(?<!seen )(?<!compared )\b(?:with\b|w/(?!o))"
_FINDING_BEFORE = r"(?:(?<=thorax)|(?<=ptx)|(?<=sion)|(?<=ation)|(?<=edema)|(?<=ture))"
_GOVERNING = "of in on at to by for from within over along around near behind beneath under below above or nor and that"
_UNGOVERNED = "".join(rf"(?<!\b{word})" for word in _GOVERNING.split()) + "(?<!ing)"
_NEW_SUBJECT = rf"(?= the ){_UNGOVERNED} the {_WORDS}{_VERB}"  # in the absence of a leak | the effusion is larger

#: No cue reaches across these, in either direction.
CLAUSE_END = _any(
    r";|\b(?:but|although|though|whereas|while|whilst|except|aside from|apart from|other than|otherwise|besides)\b",
    r"\bhowever\b(?!, (?:is|are|has|have)\b)|(?<!as )(?<!not )\byet\b",
    rf"{_JOIN} (?=there (?:is|are|has|have|remains?)\b|no\b(?! longer))|, (?=it is\b)",
)

# For cues that look ahead.

NEW_STATEMENT = _any(
    rf"{_JOIN} (?:the|this|these) {_WORDS}(?:{_VERB}|may|might|could|likely|probably)\b",  # | and the heart is big
    rf"(?:{_JOIN}| -|\() ?(?:and )?{_AFFIRMING}",  # no pneumothorax |, small effusion
    r", \+(?!/)|, [\w ]{1,30}\+(?!/| ?\w)",  # no pneumothorax |, effusion ++
    r"\bwith (?:an? )?(?:increased|residual|persistent|new|mild|small|moderate|large)\b|, (?:and )?with\b",
    r"\b(?:following|after|since|status post|s/p|despite|in spite of|post(?= (?!primary|op|surg)))\b",
)
DENIAL_END = _any(
    NEW_STATEMENT.pattern,
    _NEW_SUBJECT,
    _WITH,
    r"\?|\| |(?<!\bof)(?<!\bfor)(?<!following):(?!\d)",
    r"\)(?<!\(s\))(?!,| n?or\b)",  # (no priors |) effusion
    rf"(?:{_JOIN}| -) (?:and )?{_DESCRIBING}{_NO_OR_AHEAD}",  # no pneumothorax |, left effusion
    rf"(?:{_JOIN}| -) {_WORDS}{_IS_STILL_THERE}{_NO_OR_AHEAD}",  # no pneumothorax |, effusion unchanged
    rf"{_FINDING_BEFORE} (?:{_AFFIRMING}|{_DESCRIBING}){_NO_OR_AHEAD}",  # no pneumothorax | small effusion
    rf"\band {_VERB}|\bthere (?:is|are|remains?)\b",
    r"(?<!not )(?<!n't )(?<!to )(?<!ly )\b(?:show|demonstrate|reveal)s?\b",  # an image without rotation | shows
    r"(?<!that )(?<!which )\b(?:suggests|indicates|implies|favou?rs)\b",  # lack of volume loss | suggests
    r"\b(?:because|(?:due|owing|secondary|related|adjacent|next) to|given)\b",
    r"\b(?:in the (?:setting|presence|context) of|(?:on|against) (?:an?|the) background of|superimposed on)\b",
    r"\b(?:accompan\w+|beyond|leaving|obscured by|the (?:area|region|site) of)\b",
    r"\b(?:causes?|etiology|explanation|to account|to explain) (?:of|for|the)\b",
)
VERB_DENIAL_END = _any(DENIAL_END.pattern, f",{_NO_OR_AHEAD}")  # heart not enlarged |, scattered opacities
LIMIT_END = _any(
    rf"(?!and small|, small)(?:{DENIAL_END.pattern})",  # insensitive for pneumothorax and small effusions
    r"\bby\b|, small(?![^;]*\b(?:or|and)\b)",  # assessment of the bases is limited | by effusions
)
DOUBT_END = _any(
    rf"(?<!associated )(?<!possibly )(?<!perhaps ){_WITH}(?! superimposed| or)",
    r"\)|:(?!\d)(?<!include:)",
    r",(?![^;]{0,80}\b(?:or|and|versus|vs)\b)",  # a comma outside a list
    rf"{_JOIN} (?:the {_WORDS}{_VERB}|stable|unchanged|persistent|known|mild|moderate|large)\b",
    r"\b(?:there (?:is|are)|given|in the setting of|adjacent to|obscured by)\b",
)
QUERY_END = _any(DOUBT_END.pattern, ",")
BRACKET_END = _any(r"\)")
OBJECT_END = _any(
    _NEW_SUBJECT,
    _WITH,
    rf"[:?]| - |\b(?:{_VERB}|there|following|after|since|leaving|reveal\w+|replaced|new|residual|persist\w+)\b",
    r"\b(?:\w+(?:ment|ion|ance) of|(?:(?:in|de)crease|improvement|reduction) in)\b",  # removal of A and | placement of
    rf", {_AFFIRMING}|\band (?:an?|stable|unchanged|continued|improv\w+|(?:in|de)creas\w+|worsen\w+)\b",
    rf"{_JOIN} {_WORDS}(?:{_VERB}|{_IS_STILL_THERE})",
    r",(?![^;]{0,80}\band\b)",  # a comma outside a list
)
CONDITION_END = _any(r", (?:and )?(?:the|this|there|small|mild|moderate|large)\b")
HISTORY_END = _any(NEW_STATEMENT.pattern, _WITH, rf"[:)]|\b(?:{_VERB}|now|there|new)\b|, (?:the|this)\b")
#: Before a finding that is taken for granted, whatever cue came earlier: "No cavity within the consolidation".
GRANTED = re.compile(
    r"(?<!evidence )(?<!sign )(?<!signs )(?<!trace )(?<!recurrence )(?<!reaccumulation )(?<!visualization )"
    r"\b(?!(?:n?or|and|see|show|demonstrate|identify|confirm|reveal|both|all|either)\b)\w+ (?:the|this|these|known) "
    r"(?:(?!(?:n?or|and|to|of|for|with|is|are|suggest\w*)\b)[\w'.-]+ ){0,7}$"
)

# For cues that look back. These are searched in text that ends at the cue, and the last match counts.

# More follows than the cue's own verb, unlike in "the effusion, which has now resolved".
_MORE = r"(?! *(?:(?:which|that|it|this|and|is|are|was|were|has|have|been|now|since|also|however,|\w+ly) )*$)"
_SINGULAR_AHEAD = r"(?![^,]*\b(?:are|have|were)\b)(?=[^,]*\b(?:is|has|was)\b)"
SUBJECT_START = _any(
    _WITH,
    rf"(?:[:(|]| - |\b(?:so that|such that|since)\b){_MORE}(?![^(]*\))",
    rf"\b(?:{_VERB}|no|yes)\b[^,]*?{_JOIN}(?!\w){_MORE}",  # effusion persists and | edema resolved
    rf",(?!.*\b(?:and|or)\b)(?! (?:which|previously|seen|noted|described)\b){_MORE}",  # a comma outside a list
    rf"\band\b{_MORE}{_SINGULAR_AHEAD}",  # small effusion and | the pneumothorax has resolved
    r"\b(?:underlying|superimposed|supervening|coexist\w+|concurrent|concomitant|associated)\b",
    r"\b(?:(?:in|for) which|where|making|suggesting|causing|obscur\w+|replac\w+)\b",
)
HIDDEN_START = _any(SUBJECT_START.pattern, r"\band (?:an?|the)\b")  # large effusion and | a nodule could be hidden
NEAREST_START = _any(_WITH, rf"[,:(]{_MORE}| - |\b(?:after|following|post|s/p)\b")
LABEL_START = _any(
    r"[:|=?]|\+,|\b(?:yes|y|present(?!\W*$))\b(?!/)",  # the label or the answer before
    rf"\b(?:{_VERB} (?!there)|{_AFFIRMING}|{_DESCRIBING})[^,]*,",  # small effusion, | pneumothorax: no
)
BARE_LABEL_START = _any(LABEL_START.pattern, rf"\b(?:{_AFFIRMING}|{_DESCRIBING}|{_VERB}).*")
FIELD_START = _any(BARE_LABEL_START.pattern, r"(?:[\w/-]+ ){3}[\w/-]+[^,]*$")  # four words are a statement, not a label
