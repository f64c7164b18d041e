"""The findings and the parts of the chest, with their phrases as regular expressions over lower-case text."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple


def phrases(*alternatives: str) -> re.Pattern[str]:
    """A pattern that matches any of the alternatives as whole words."""
    return re.compile(rf"\b(?:{'|'.join(alternatives)})(?!\w)")


class Finding(NamedTuple):
    """All that is known of a finding's wording."""

    names: re.Pattern[str] | None = None  # phrases that name it outright
    lookalikes: re.Pattern[str] | None = None  # phrases in which one of those means something else
    structure: re.Pattern[str] | None = None  # a structure whose enlargement is the finding
    enlarged: str = ""  # the plain sentence for that
    explains: bool = False  # it can be one of several explanations of a shadow
    tags: tuple[str, ...] = ()  # data sets' tags for it that are not among its names
    part: str = ""  # where in PARTS it lies
    topic: tuple[str, str] = ("", "")  # one of PARTS, and the stems that make even a denial about it
    all_clear: tuple[str, ...] = ()  # statements that rule it out without naming it


#: What a sentence can be about, in the order of a report, with the stems that are no finding's own.
PARTS = {
    "heart": r"\bheart|\bcardi(?!opulm)",
    "mediastinum": "mediastin",
    "vessels": "vascula|vessel",
    "aorta": "aort",
    "hila": r"\bhil(?:a|ar|um)\b",
    "trachea": r"\btrachea",
    "lungs": r"\blungs\b|\blung (?:volume|field)|\b(?:lobe|zone)s?\b|granuloma|emphysem|bronch|cavit|miliary|reticul",
    "air spaces": "air ?space",
    "effusion": "pleural space|costophrenic",
    "pneumothorax": "",
    "edema": "",
    "diaphragm": "diaphragm|abdomen",
    "bones": r"\bbon[ey]|osseous|skelet|spine|spondyl|vertebra|clavic|humer|stern|scolio|kypho|\bribs?\b",
    "soft tissues": "soft tissue",
}
_CLEAR_LUNGS = (
    r"\blungs?\b.{0,50}\bclear\b|\bclear (?:\w+ ){0,3}lung(?:s| fields)\b",
    r"\blung(?:s| fields) (?:are |appear )?(?:grossly )?(?:normal|unremarkable)\b",
    r"\bno (?:focal |acute )*(?:pulmonary|lung|cardiopulmonary) (?:abnormalit|disease|process|finding)",
)
_CLEAR_AIR_SPACES = r"\b(?:no|free of|without|negative for) (?:\w+ ){0,2}air ?space"
_air_space_finding = partial(Finding, explains=True, part="lungs", all_clear=(*_CLEAR_LUNGS, _CLEAR_AIR_SPACES))

#: CheXpert's labels other than "No Finding", in its order.
LEXICON = {
    "Enlarged Cardiomediastinum": Finding(
        structure=phrases(
            r"(?:cardio[- ]?)?mediastinum|cardio[- ]?mediastinal",
            r"mediastinal(?= (?:size|silhouette|contour|shadow|outline|width|widening|enlargement|structure)|,| and)",
        ),
        enlarged="The mediastinum is widened",
    ),
    "Cardiomegaly": Finding(
        phrases(r"cardiomegaly|(?:cardiac|ventricular|atrial|chamber) (?:enlargement|dilat\w+)"),
        structure=phrases(
            r"heart(?! failure| border)|cardiothoracic ratio|ctr",
            r"cardiac(?= (?:size|silhouette|contour|shadow|outline)|,| and)|cardiopericardial silhouette",
        ),
        enlarged="The heart is enlarged",
        all_clear=(
            r"\b(?:cardio ?mediastinal|cardiac|heart)\b.{0,60}\b(?:normal|unremarkable)\b",
            r"\bnormal (?:\w+ )?(?:cardio ?mediastinal|cardiac|heart)\b",
        ),
    ),
    "Lung Opacity": _air_space_finding(
        phrases(
            r"opaci\w+|infiltrat\w+|air[- ]?space (?:disease|process|shadowing)|shadowing|ground[- ]glass|haziness",
            r"scar(?:s|ring)?|reticulation|reticular (?:pattern|markings?)",
            r"(?:patchy|streaky|hazy|linear|parenchymal|air[- ]?space|interstitial|(?:bi)?basilar) "
            r"(?:\w+ ){0,2}densit\w+|(?:interstitial|lung|bronchovascular) markings?",
            r"interstitial (?:lung )?(?:pattern|prominence|disease|changes?|abnormalit\w+|thickening)",
        ),
        lookalikes=phrases(
            r"(?:nodular(?:[- ]like)?|calcified|metallic) (?:\w+ )?(?:opacit|densit)\w+",
            r"pleural(?:[- ]\w+)? scar\w*|normal (?:\w+ )?markings|markings (?:are|appear) (?:within )?normal",
        ),
        explains=False,
        tags=("cicatrix",),
        topic=("air spaces", "infiltrate"),
    ),
    "Lung Lesion": Finding(
        phrases(
            r"nodules?|mass(?:es)?|nodular(?:[- ]like)? (?:\w+ ){0,3}(?:densit|opacit)\w+",
            r"mass-?like|(?:cavitary|lung|pulmonary|coin|spiculated) lesions?",
            r"neoplas\w+|carcinoma|tumou?rs?|metasta\w+|malignancy",
        ),
        lookalikes=phrases(
            r"mass effect|(?:thyroid|breast|mediastinal|tissue) (?:mass|nodule)\w*",
            r"(?<!non-)(?<!non )(?<!partially )calcified (?:(?!and|or)\w+ ){0,2}nodules?",  # a granuloma
        ),
        part="lungs",
        all_clear=_CLEAR_LUNGS,
    ),
    "Edema": _air_space_finding(
        phrases(r"o?edema|(?:heart|cardiac) failure|chf|ccf|congestion|(?:fluid|volume) overload"),
        lookalikes=phrases(r"(?:tissue|subcutaneous) o?edema"),
        topic=("edema", "edema"),
    ),
    "Consolidation": _air_space_finding(phrases(r"consolidat\w+"), topic=("air spaces", "consolidat")),
    "Pneumonia": _air_space_finding(
        phrases(r"(?:broncho)?pneumonias?|pna|pneumonic|infect(?:ions?|ious|ive)"),
        lookalikes=phrases(r"(?:granulomatous|histoplasmosis|prior|old|remote) infections?"),
        topic=("air spaces", "pneumonia"),
    ),
    "Atelectasis": _air_space_finding(
        phrases(r"atelecta\w+|collapsed?"),
        lookalikes=phrases(r"vertebral (?:body )?collapse|collapsed? (?:of )?(?:\w+ ){0,3}vertebra\w*"),
    ),
    "Pneumothorax": Finding(
        phrases(r"(?:hydro|ha?emo)?pneumothora\w+|ptx|pleural air(?: collections?)?"),
        topic=("pneumothorax", "pneumothora"),
    ),
    "Pleural Effusion": Finding(
        phrases(r"effusions?|eff|pleural (?:fluid|collections?)|hydro(?:pneumo)?thorax|ha?emothorax"),
        lookalikes=phrases(r"(?:pericardial|joint) effusions?"),
        explains=True,
        topic=("effusion", "effusion|pleural fluid"),
        all_clear=(r"\b(?:costophrenic \w+|pleural spaces)\b.{0,20}\b(?:clear|sharp|normal)\b",),
    ),
    "Pleural Other": Finding(
        phrases(
            r"(?:pleural|fissural)(?:[- ]parenchymal)? (?:thickening|scar\w*|plaques?|calcifications?)",
            r"pleuroparenchymal (?:thickening|scar\w*)|fibrothorax|fibrosis",
        ),
        lookalikes=phrases(r"cystic fibrosis"),
        explains=True,
    ),
    "Fracture": Finding(
        phrases(r"fractur\w+"),
        lookalikes=phrases(r"fractur\w+ (?:of )?(?:\w+ ){0,3}(?:wires?|sternotomy)|wires? (?:\w+ ){0,2}fractur\w+"),
        part="bones",
        all_clear=(r"\b(?:bon[ey]s?|osseous|skeletal)\b.{0,50}\b(?:intact|normal|unremarkable)\b",),
    ),
    "Support Devices": Finding(
        phrases(
            r"catheters?|picc|tubes?|tubing|pacemakers?|pacer|defibrillator|a?icd|ppm|ett|ngt|cvc|drains?",
            r"port(?:-?a-?cath)?|mediport|(?:cardiac|pacing|support|assist) devices?",
            r"(?:neuro)?stimulator|generator|tracheostomy|(?:balloon )?pump",
            r"(?:central|venous|jugular|subclavian|ij|arterial|dialysis|hickman) lines?|swan-ganz",
            r"(?:pacing|epicardial) (?:leads?|wires?)|lines and tubes",
        ),
        tags=("device",),
    ),
}
NO_FINDING = "No Finding"
FINDINGS = tuple(LEXICON)
STRUCTURES = {name: finding.structure for name, finding in LEXICON.items() if finding.structure}

ENLARGED = phrases(r"(?:borderline )?enlarge(?:d|ment)|large|widen(?:ed|ing)|wide|prominen(?:t|ce)|increased?|dilated")
BORDERLINE = phrases(r"borderline(?! enlarge)|(?:upper|top)[- ](?:limits?[- ])?(?:of )?normal|upper limits?")
NORMAL = phrases(r"normal(?:ly|-sized)?|unremarkable|non-?enlarged|wnl|satisfactory")
UNCHANGED = phrases(r"stable|unchanged|similar|obscured")

#: Negation of what follows, and of what went before.
NO_BEFORE = phrases(
    r"no|not|without|neither|nor|free of|clear of|clear(?= air)",
    r"isn't|aren't|devoid of|(?:argues?|evidence) against|(?:in)?sensitive for|(?<!'s )(?<!with )history of",
    r"negative(?: for)?|absence of|absent|lack of|nil|rather than",
    r"resolution of|resolved|removal of|removed|clearing of",
)
NO_AFTER = phrases(
    r"(?:not|no longer) (?:\w+ly )?(?:seen|identified|present|visuali[sz]ed|visible|evident|appreciated|apparent)",
    r"(?:not|no longer) (?:\w+ly )?(?:demonstrated|detected|noted|observed)",
    r"(?:has|have|is|are|was|were) (?:\w+ ){0,2}(?:resolved|cleared|removed|absent|withdrawn|discontinued|evacuated)",
    r"(?:resolved|removed|absent)$|(?<=[:-] )(?:none|no|nil|negative)(?: seen| identified)?$|ruled out",
    r"(?:is|are) unlikely",
)
#: Phrases that hold a word of negation and negate nothing.
NOT_NEGATION = phrases(
    r"(?:ensure|document|confirm|to|until) (?:complete )?resolution of",
    r"not well|(?:no|not|without) (?:\w+ ){0,2}(?:changed?|increase|decrease|worsening|improvement|progression)(?! or)",
    r"(?:not|partial(?:ly)?|incomplete(?:ly)?|near(?:ly)?|almost|largely|mostly) (?:\w+ )?resol\w+",
    r"not (?:\w+ ){1,2}(?:on|in) (?:the )?(?:prior|previous|lateral|frontal)|not only|withdrawn (?:by|to|slightly)",
)
#: Doubt about what follows, and about what went before.
MAYBE_BEFORE = phrases(
    r"may|might|could|possibl[ey]|possibility of|question(?:able|ed)?|query|equivocal|differential|perhaps",
    r"(?:cannot|can't|can not|difficult to|does not|to) (?:\w+ )?(?:exclude|rule out)|correlate (?:\w+ )?for",
    r"rule out|r/o|suspected|probable|(?:evaluate|assess|evaluation|there is concern) for",
)
MAYBE_AFTER = phrases(
    r"(?:cannot|can't|not|difficult to) (?:\w+ ){0,2}(?:excluded?|ruled out)(?=$|[,;)]| (?:in|on|given|at|by)\b)",
    r"(?:is|are) (?:also )?(?:possible|suspected|questioned|a (?:possibility|consideration))|may be present",
    r"(?:should|could|may) (?:also )?be considered",
)
#: A finding that is one of several explanations is uncertain.
ALTERNATIVE = phrases(r"or|versus|vs")
#: Phrases that point to a finding without establishing it.
SUGGESTIVE = phrases(r"congestion")
#: Where a negation or doubt stops reaching.
CLAUSE_END = re.compile(
    r";|\b(?:but|however|although|though|whereas|while|except|aside from|apart from|other than|otherwise)\b"
    r"|(?:,|\band) (?=there (?:is|are)\b|no\b|the (?:\w+ ){1,3}(?:is|are|has|have)\b)"
    r"|\b(?=with (?:increased|residual|persistent|new|mild|small|moderate|large)\b)"
    r"|, (?:and )?(?=with\b|stable\b|mild\b|minimal\b|moderate\b|small\b|unchanged\b|persistent\b)"
    r"|, (?=old\b|healed\b)|\b(?=(?:following|after|status post|s/p) |post \w+ (?:insertion|placement))"
)
