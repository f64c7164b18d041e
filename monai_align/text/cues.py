"""The words that deny a finding, doubt it or make it no finding at all, and the words at which their reach ends."""

from __future__ import annotations

import re
from typing import NamedTuple

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1


class Cue(NamedTuple):
    """Phrases that act alike on the findings in their scope."""

    phrases: tuple[str, ...]
    value: int | None  # None: the finding is only spoken of, as in a condition or a history
    ahead: re.Pattern[str] | None = None  # it acts on what follows, as far as this
    behind: re.Pattern[str] | None = None  # it acts on what went before, back to this
    devices: bool | None = None  # True: on devices only. False: on all but devices.


def _any(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))


# Words that open a statement of their own: nobody denies a "small" or "stable" finding in a list.
_AFFIRMING = (
    r"(?:an?|some|only|just|small(?:er)?|sm|tiny|trace|mild(?:ly)?|minimal(?:ly)?|minor|slight(?:ly)?|mod"
    r"|moderate(?:ly)?|severe(?:ly)?|marked(?:ly)?|extensive|stable|unchanged|similar|persist\w+|continued|ongoing"
    r"|improv\w+|decreas\w+|old|healed|healing|known|likely|probabl[ey]|possibl[ey]|query|question\w*|cannot|again|positive|\+ve)\b"
)
# Words that do so unless the list goes on to an "or": "No consolidation, large effusion or pneumothorax".
_DESCRIBING = (
    r"(?:large|larger|enlarged|widened|prominent|new|residual|increas\w+|worsen\w+|left|right|[lr]t?|[lr][uml][lz]|bilat\w*|b/l|(?:bi)?bas[ai]l\w*"
    r"|(?:bi)?apical|retrocardiac|patchy|dense|diffuse|multiple|chronic|linear|streaky|subsegmental)\b"
)
_PERSISTS = (
    r"(?:persists?|remains?|unchanged|stable|larger|smaller|worse|improved|(?:in|de)creased|in (?:situ|place)|tip"
    r"|terminat\w+|ends?|projects?|is (?:now|still|again|new)|has|as before|(?:in )?(?:good|satisfactory) position)\b"
)
_NO_OR_AHEAD = r"(?![^;:]{0,120}\b(?:n?or)\b)"
_VERB = r"(?:is|are|was|were|has|have|shows?|demonstrates?|reveals?|remains?|persists?|appears?)"
_WITH = r"(?<!consistent )(?<!compatible )(?<!keeping )(?<!seen )\b(?:with\b|w/(?!o))"
_GOVERNING = "of in on at to by for from within over along around near behind beneath under below above or nor and that"
_UNGOVERNED = "".join(rf"(?<!\b{word})" for word in _GOVERNING.split()) + "(?<!ing)"
# "The" after a word that doesn't govern it opens a subject: "Despite the absence of a leak the effusion is larger".
_NEW_SUBJECT = rf"(?= the ){_UNGOVERNED} the (?:[\w-]+ ){{1,6}}{_VERB}\b"
_FILM = r"(?:radiograph[sy]?|films?|x-?rays?|cxr|stud(?:y|ies)|exam(?:ination)?|technique|views?|projection)"
_SEEN = (
    r"(?:seen|identified|present|visuali[sz]ed|visible|evident|appreciated|appreciable|apparent|demonstrated"
    r"|redemonstrated|detected|detectable|noted|observed|discernible|perceptible|shown|found|confirmed|reproduced)"
)
_NOT = r"(?:not|no longer|cannot|can't|can not|isn't|aren't)"
_ADVERBS = r"(?:(?:\w+ly|well|be|been|again|now|yet) ){0,3}"
_EXCLUDE = r"(?:exclude|rule out)"
_ASSESSMENT = r"(?:evaluation|assessment|detection|visuali[sz]ation|sensitivity|exclusion)"

#: No cue reaches across these.
CLAUSE_END = _any(
    r";|\b(?:but|although|though|whereas|while|whilst|except|aside from|apart from|other than|otherwise|besides)\b",
    r"\bhowever\b(?!, (?:is|are|has|have)\b)|(?<!as )(?<!not )\byet\b",
    r"(?:,|\band) (?=there (?:is|are|has|have|remains?)\b|no\b(?! longer))|, (?=it is\b)",
)
#: Where another statement begins within a clause.
NEW_STATEMENT = _any(
    rf"(?:,|\band) (?:the|this|these) (?:[\w-]+ ){{1,5}}(?:{_VERB}|may|might|could|likely|probably)\b",
    rf"(?:,|\band| -|\() ?(?:and )?{_AFFIRMING}",
    r"\bwith (?:an? )?(?:increased|residual|persistent|new|mild|small|moderate|large)\b|, (?:and )?with\b",
    r"\b(?:following|after|since|status post|s/p|despite|in spite of|post(?= (?!primary|op|surg)))\b",
)
_STATEMENT_END = _any(
    NEW_STATEMENT.pattern,
    _NEW_SUBJECT,
    rf"{_WITH}|\?|(?<!\bof)(?<!\bfor)(?<!following):(?!\d)|\| |\)(?<!\(s\))(?![, ]*n?or\b)(?!,)",
    rf"(?:,|\band| -) (?:and )?(?:{_DESCRIBING}|(?:[\w-]+ ){{1,4}}{_PERSISTS}){_NO_OR_AHEAD}",
    rf"(?:(?<=thorax)|(?<=ptx)|(?<=sion)|(?<=ation)|(?<=edema)|(?<=ture)) (?:{_AFFIRMING}|{_DESCRIBING}){_NO_OR_AHEAD}",
    rf"\band {_VERB}\b|(?<!not )(?<!n't )(?<!to )(?<!ly )\b(?:shows?|demonstrates?|reveals?|there (?:is|are|remains?))\b",
    r"\b(?:because|(?:due|related|adjacent|next) to|accompan\w+|owing to|secondary to|given|in the (?:setting|presence) of|beyond|leaving|obscured by|favou?rs)\b",
    r"(?<!that )(?<!which )\b(?:suggests|indicates|implies)\b|\bthe (?:area|region|site) of\b",
    r"\b(?:causes?|etiology|explanation|to account|to explain) (?:of|for|the)\b",
)
_DOUBT_END = _any(
    rf"{_WITH}(?! (?:superimposed|or))|\)|:(?!\d)(?<!include:)",
    r",(?![^;]{0,80}\b(?:or|and|versus|vs)\b)",
    rf"(?:,|\band) (?:the (?:[\w-]+ ){{1,5}}{_VERB}|stable|unchanged|persistent|known|mild|moderate|large)\b",
    r"\b(?:there (?:is|are)|given|in the setting of|adjacent to|obscured by)\b",
)
_OBJECT_END = _any(
    _NEW_SUBJECT,
    rf"{_WITH}|[:?]| - |\b(?:{_VERB}|there|following|after|since|leaving|reveal\w+|replaced|new|residual|persist\w+)\b",
    r"\b\w+(?:ment|ion|ance|crease) (?:of|in)\b(?<!ation in)(?<!usion in)",
    rf", {_AFFIRMING}|(?:,|\band) (?:an?|stable|unchanged|continued|improv\w+|(?:in|de)creas\w+|worsen\w+)\b",
    rf"(?:,|\band) (?:[\w-]+ ){{1,6}}(?:{_VERB}\b|{_PERSISTS})|,(?![^;]{{0,80}}\band\b)",
)
_CONDITION_END = _any(r", (?:and )?(?=the\b|this\b|there\b|(?:small|mild|moderate|large)\b)")
_LIMIT_END = _any(_STATEMENT_END.pattern, r"\bby\b")
_HISTORY_END = _any(rf"\b(?:{_VERB}|now|there|new)\b|{_WITH}|[:)]", NEW_STATEMENT.pattern, r", (?:the|this)\b")

# A word that joins only the cue's own verb starts no other subject: "The effusion, which has now resolved".
_OWN_VERB = r"(?! *(?:(?:which|that|it|this|and|is|are|was|were|has|have|been|now|since|also|however,|\w+ly) )*$)"
_SINGULAR_VERB = r"(?![^,]*\b(?:are|have|were)\b)(?=[^,]*\b(?:is|has|was)\b)"
_SUBJECT_START = _any(
    rf"(?:[:(|]| - |\b(?:so|such) that\b|\bsince\b){_OWN_VERB}(?![^(]*\))|{_WITH}(?<!compared with)|\((?![^(]*\))",
    rf"(?<!,)\b(?:{_VERB}|no|yes)\b[^,]*?(?:,|\band\b){_OWN_VERB}",
    rf",(?!.*\b(?:and|or)\b)(?! (?:which|previously|seen|noted|described)\b){_OWN_VERB}",
    rf"\band\b{_OWN_VERB}{_SINGULAR_VERB}|\breplac\w+",
    r"\b(?:underlying|superimposed|supervening|coexist\w+|concurrent|concomitant|associated|obscur\w+|in which)\b",
    r"\b(?:for which|where|making|suggesting|causing)\b",
)
_LABEL_START = _any(
    r"[:|=?]|\b(?:yes|y|present(?!\W*$))\b(?!/)", rf"\b(?:{_VERB} (?!there)|{_AFFIRMING}|{_DESCRIBING})[^,]*,"
)
_NEAREST_START = _any(rf"[,:(]{_OWN_VERB}| - |{_WITH}")

# A form's answer stands after its label, and nothing follows it but the next label.
_ASKS = r"(?:[:=?|(\[]| -+(?= )| ?-(?=n))[ \[(]*+"
_ANSWERED = r"(?=[ \])]*+(?:$|[,;|(]|- |/ |(?:[a-z/]+ ){0,2}[a-z/]+ ?[:=?\[]))"
_OTHER_SIDE = r"(?![^,;]{0,20}[,;] (?:\w+ ){1,3}(?:on the )?(?:left|right)$)"
_PADDING = (
    rf"(?: (?:{_SEEN}|evidence|of|signs?|definite|obvious|significant|acute|displaced|focal|is|are|in|situ|place"
    r"|this|one|any|on|either|side|bilaterally|today|the|left|right|indwelling|support|lines?|devices?|hardware|or)\b){0,6}"
)
_ABOUT_IT = r"(?:chang|larger|smaller|bigger|worse|better|improv|[di][en]creas|progress|tension|shift|cavit|locul|new)"
_NO = r"(?:no|n|none|neither|nil|neg|negative|-ve|absent|false)"

#: Of the phrases that start at one place, the first here counts.
CUES = (
    # Phrases that hold a cue's word and are no cue.
    Cue(
        (
            r"(?:ensure|document|confirm|assess|to|until|for|await\w*) (?:\w+ )?(?:resolution|clearing|clearance)",
            r"(?:no|not|without|w/o) (?:(?!or )\w+ ){0,3}?(?:changed?|improve(?:d|ment))(?! or (?!wors|prog))",
            r"(?:no|without) (?:(?!or )\w+ ){0,2}(?:increase|decrease|reduction|progression|difference)(?! or)",
            r"(?:no|not|without) (?:\w+ ){0,2}(?:worsening|enlargement|growth) (?:of|in)(?! the (?:heart|card|medi))",
            r"(?:no|not) (?:\w+ly )?(?:larger|smaller|bigger|worse|better|different|doubt|only|much)",
            rf"(?:no|not|partial(?:ly)?|partly|incomplete(?:ly)?|near(?:ly)?|almost|largely|mostly|some|slight|yet to)"
            rf"[ -](?:complete |total |interval |{_ADVERBS})(?:resol\w+|clear(?:ed|ing|ance)|removed|drained)",
            rf"{_NOT} {_ADVERBS}{_SEEN} (?:previously|before|earlier|(?:on|in|at) (?:the )?"
            r"(?:prior|previous|earlier|comparison|last|lateral|frontal|yesterday|pre\w+|initial|admission|old))",
            rf"not previously|not {_SEEN} (?:on|in) the {_FILM} (?:taken |done )?(?:before|of|from|dated)",
            rf"(?:tips?|ends?|ports?|holes?|portion|course|extent) (?:[\w-]+ ){{0,7}}?{_NOT} {_ADVERBS}{_SEEN}",
            r"(?:withdrawn|pulled) (?:by|to|slightly|back|into|and|approx\w*|about|\d[\d.]*\w*)",
            r"(?:be|being|before|prior to|for|recommend\w*|consider|suggest) (?:removed|withdrawn|pulled|removal|withdrawal)",
            r"(?:removal|withdrawal)(?= (?:[\w-]+ ){0,6}(?:is (?:recommended|advised|suggested)|should|by \d))",
            r"(?:removed|withdrawn) and (?:replaced|reinserted|resited)|if (?:anything|not|compared)|with or without",
            r"(?:in|of|from|since|dated|\d+(?:st|nd|rd|th)?) may(?! be| rep| ref)",
        ),
        PRESENT,
    ),
    # The answers of a form.
    Cue(
        (
            rf"{_ASKS}(?:n/?a|unknown|not (?:applicable|assess\w+|evaluated|done|known)|(?:unable to|cannot) (?:assess|evaluate|tell))"
            rf"{_ANSWERED}",
            rf": *+(?:y(?:es)? ?/ ?no?|_+){_ANSWERED}",
            r": *+(?:$|(?=;))",
        ),
        None,
        behind=_LABEL_START,
    ),
    Cue(
        (
            rf"{_ASKS}(?:there (?:is|are) )?(?:{_NO}|(?:grade )?0|-+|normal|clear|unremarkable|excluded)"
            rf"{_PADDING}{_ANSWERED}{_OTHER_SIDE}",
            rf"(?<=[\w)]) ++{_NO}(?: {_SEEN})?(?= *+(?:$|[,;|]))",
        ),
        ABSENT,
        behind=_LABEL_START,
    ),
    Cue(
        (rf":(?= +(?:there (?:is|are) )?no (?!(?:\w+ ){{0,3}}{_ABOUT_IT})[^,;:]{{1,80}}$)",),
        ABSENT,
        behind=_any(_LABEL_START.pattern, rf"\b(?:{_AFFIRMING}|{_DESCRIBING}|{_VERB}\b).*"),
        devices=False,
    ),
    Cue(
        (
            rf"{_ASKS}(?:\?+|maybe|possibl[ey]|probable|equivocal|uncertain|unsure|unclear|indeterminate|questionable"
            rf"|suspected|query|cannot exclude)(?:,? (?:small|trace|tiny|mild|left|right|bilateral)){{0,3}}{_ANSWERED}",
        ),
        UNCERTAIN,
        behind=_LABEL_START,
    ),
    Cue((rf"\? *+(?=(?:yes|y|present|small|mild|moderate|large|left|right){_ANSWERED}|yes\b)",), PRESENT),
    # Limits of the technique, and what a further test would be for.
    Cue(
        (
            rf"{_NOT} {_ADVERBS}(?:assessed|evaluated|assessable)(?! for)",
            r"(?:below|beyond) the (?:resolution|sensitivity|limits? of)|radiographically occult",
            r"(?:has|have|with|without) (?:no |an? )?(?:\w+ ){1,2}correlates?",
            r"(?:difficult|hard|impossible) to (?:assess|evaluate|detect|see|identify|appreciate)"
            r"(?=$|,| (?:on|in|due|because|given|with)\b)",
            rf"(?:may|might|can|could) (?:\w+ )?(?:not be (?:\w+ly )?{_SEEN}|(?:be|go|remain) (?:\w+ly )?"
            r"(?:missed|occult|overlooked|undetected|inapparent))",
        ),
        None,
        behind=_SUBJECT_START,
        devices=False,
    ),
    Cue(
        (
            r"(?:limit\w*|preclud\w+|reduc\w+|decreas\w+|lowers?|low|poor|hamper\w+|hinder\w+|compromis\w+|degrad\w+"
            rf"|suboptimal|impair\w+|prevents?|restricts?) (?:\w+ ){{0,2}}(?:{_ASSESSMENT}|ability to \w+)",
            rf"{_ASSESSMENT} (?:for|of)(?= [^,;]{{1,60}} (?:is|are) (?:\w+ )?(?:limited|difficult|suboptimal|reduced"
            r"|precluded|low|poor|not possible|compromised|degraded|hampered))",
            r"(?:insensitive|not (?:\w+ )?(?:sensitive|reliable|adequate|tailored)|less sensitive|suboptimal|inadequate|unreliable|limited)"
            rf"(?: {_FILM}| value| use| utility)? (?:for|to|in)",
            rf"(?:{_NOT}|(?:unable|difficult|hard|impossible) to) {_ADVERBS}(?:assess(?:ed)?|evaluated?|comment(?:ed)?|judge|detect)",
            rf"{_FILM} (?:\w+ )?(?:does not|do not|cannot|may not) {_ADVERBS}{_EXCLUDE}",
            r"(?:may|might|can|could) (?:\w+ )?(?:miss|mask|hide|conceal|obscure|not (?:detect|demonstrate|show|reveal))",
        ),
        None,
        ahead=_LIMIT_END,
    ),
    # Doubt that is worded as a denial or a condition.
    Cue(
        (
            rf"(?:{_NOT}|difficult to|hard to|impossible to) (?:\w+ ){{0,2}}(?:excluded|ruled out)",
            rf"(?:difficult|hard|impossible|not possible) to (?:\w+ly )?{_EXCLUDE}(?= *(?:$|[,)]|in |on |given|at ))",
            r"(?:is|are|remains?|seems?) (?:\w+ ){0,2}?(?:possible|suspected|questioned|questionable|equivocal|queried"
            r"|less likely|an? (?:\w+ )?(?:possibility|consideration|concern)|considerations|possibilities"
            r"|in the differential)(?! (?:small|trace|left|right))",
            r"(?:may|might|could) (?:also )?(?:be present|coexist|(?:have|give) (?:a similar|this|the same))",
            r"(?:should|could|may|must|to|can) (?:also )?be (?:considered|excluded|ruled out)",
            r"if (?:any|present)(?= *(?:$|[,)]))|(?:suspected|possible|less likely)(?= *(?:$|[,)]))",
        ),
        UNCERTAIN,
        behind=_SUBJECT_START,
    ),
    Cue(
        (
            rf"(?:{_NOT}|(?:difficult|hard|impossible|unable|not possible) to) (?:\w+ )?{_EXCLUDE}",
            r"(?:unclear|uncertain|not clear|not certain|unsure) (?:if|whether)|whether",
        ),
        UNCERTAIN,
        ahead=_DOUBT_END,
        devices=False,
    ),
    # Conditions, requests and histories.
    Cue(
        (
            r"if|unless|in (?:the )?(?:case|event)|should (?:there|the patient|symptoms|\w+ (?:concern|suspicion))",
            r"^should(?! be)|^were there|when there is",
        ),
        None,
        ahead=_CONDITION_END,
    ),
    Cue(
        (
            rf"(?:to|and|would|will|can|could) (?:(?!not|cannot)\w+ )?(?:{_EXCLUDE}|prevent|avoid)|(?:at risk|risk) (?:of|for)|more sensitive",
            r"(?:requested|referred|ordered|admitted|presents|presented|presenting) (?:for|with)",
            r"(?:eval|evaluate|evaluation|assess|assessment|monitor|watch|look|check|screen|screening|work-?up) for",
        ),
        None,
        ahead=_LIMIT_END,
    ),
    Cue((r"history of|hx|h/o|pmh|treated for|treatment for",), None, ahead=_HISTORY_END, devices=False),
    # What has gone.
    Cue(
        (r"(?:removal|withdrawal|discontinuation|explantation) of|(?<!been )removed(?= the | (?:left|right|chest))",),
        ABSENT,
        ahead=_OBJECT_END,
        devices=True,
    ),
    Cue(
        (
            r"removed|withdrawn|discontinued|explanted|pulled|taken out|(?:is|are|now|come) out(?! of)|out(?=$|,| and)|d/c'?e?d",
        ),
        ABSENT,
        behind=_SUBJECT_START,
        devices=True,
    ),
    Cue((r"removal",), ABSENT, behind=_any(_NEAREST_START.pattern, r"\b(?:after|following|post|s/p)\b"), devices=True),
    Cue(
        (
            r"(?:resolution|clearing|clearance|disappearance|evacuation|resection) of",
            r"(?<!has )(?<!have )(?<!is )(?<!are )(?:resolved|absent)"
            r"(?= (?!(?:and|with|in|on|at|since|from|after|following|today|now|compared|when|as|\w+ly|leaving)\b)\w)",
        ),
        ABSENT,
        ahead=_OBJECT_END,
        devices=False,
    ),
    Cue(
        (r"resolved|cleared|disappeared|gone|(?:been|was|were) (?:\w+ly )?(?:evacuated|resected)",),
        ABSENT,
        behind=_SUBJECT_START,
        devices=False,
    ),
    # Denial.
    Cue(
        (
            rf"{_NOT} {_ADVERBS}{_SEEN}|not (?:suspected|recurred|reaccumulated)",
            r"(?:is|are) absent|absent$|imperceptible|undetectable|invisible|ruled out|(?:is|are|been|was) (?:\w+ly )?excluded(?! from)",
            r"(?:is|are|seems?|considered|felt) (?:\w+ )?unlikely(?! to)|unlikely$",
        ),
        ABSENT,
        behind=_SUBJECT_START,
    ),
    Cue(
        (
            r"(?:absent|negatives?|(?:negative|absent) findings|not seen|no evidence|negative for) ?:",
            r"no|without|w/o|w/out|neither|nor|nil|nothing|none of|\u00f8",
            r"(?:free|clear|devoid|absence|lack) of|clear(?= air)|negative|neg|-ve for|(?:argues?|evidence) against",
            r"rather than|instead of|unlikely|fails? to|mimic\w*|simulat\w+",
        ),
        ABSENT,
        ahead=_STATEMENT_END,
    ),
    Cue(
        (r"not|never|isn't|aren't|doesn't|don't|cannot (?:see|identify)",),
        ABSENT,
        ahead=_any(_STATEMENT_END.pattern, f",{_NO_OR_AHEAD}"),
    ),
    # Doubt.
    Cue((r"(?<=\w)\?+(?!\w)| \?+$|\(\?\)",), UNCERTAIN, behind=_NEAREST_START, devices=False),
    Cue((r"differentials?|ddx",), UNCERTAIN, ahead=_any(r"\)"), devices=False),
    Cue((r"\?+",), UNCERTAIN, ahead=_any(_DOUBT_END.pattern, ","), devices=False),
    Cue(
        (
            r"may|might|could|possibl[ey]|poss|possibility of|question(?:able|ed)?|query|equivocal|perhaps|maybe",
            r"rule out|r/o|suspected|suspect|suspicion|probable|prob|less likely|\+/-",
            r"(?:correlate|correlation) (?:\w+ ){0,3}for|there is concern for|consider|considerations",
        ),
        UNCERTAIN,
        ahead=_DOUBT_END,
        devices=False,
    ),
)
#: A finding named as "the" one is taken for granted: "No cavity within the consolidation".
GRANTED = re.compile(
    r"(?<!evidence )(?<!sign )(?<!signs )(?<!trace )(?<!recurrence )(?<!reaccumulation )(?<!visualization )"
    r"\b(?!(?:n?or|and|see|show|demonstrate|identify|confirm|reveal|both|all|either)\b)\w+ (?:the|this|these|known) "
    r"(?:(?!(?:n?or|and|to|of|for|with|is|are|suggest\w*)\b)[\w'.-]+ ){0,7}$"
)
