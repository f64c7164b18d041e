"""The phrases that the finding labeler knows, as regular expressions over lower-case text."""

from __future__ import annotations

import re

NO_FINDING = "No Finding"
#: CheXpert's labels other than "No Finding", in its order.
FINDINGS = (
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Opacity",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
)


def phrases(*alternatives: str) -> re.Pattern[str]:
    """A pattern that matches any of the alternatives as whole words."""
    return re.compile(rf"\b(?:{'|'.join(alternatives)})(?!\w)")


#: Phrases that name a finding outright.
MENTIONS = {
    "Cardiomegaly": phrases(r"cardiomegaly|(?:cardiac|ventricular|atrial|chamber) (?:enlargement|dilat\w+)"),
    "Lung Opacity": phrases(
        r"opaci\w+|infiltrat\w+|air[- ]?space (?:disease|process|shadowing)|shadowing|ground[- ]glass|haziness",
        r"scar(?:s|ring)?|reticulation|reticular (?:pattern|markings?)",
        r"(?:patchy|streaky|hazy|linear|parenchymal|air[- ]?space|interstitial|(?:bi)?basilar) (?:\w+ ){0,2}densit\w+",
        r"(?:interstitial|lung|bronchovascular) markings?",
        r"interstitial (?:lung )?(?:pattern|prominence|disease|changes?|abnormalit\w+|thickening)",
    ),
    "Lung Lesion": phrases(
        r"nodules?|mass(?:es)?|nodular(?:[- ]like)? (?:\w+ ){0,3}(?:densit|opacit)\w+",
        r"mass-?like|(?:cavitary|lung|pulmonary|coin|spiculated) lesions?",
        r"neoplas\w+|carcinoma|tumou?rs?|metasta\w+|malignancy",
    ),
    "Edema": phrases(r"o?edema|(?:heart|cardiac) failure|chf|ccf|congestion|(?:fluid|volume) overload"),
    "Consolidation": phrases(r"consolidat\w+"),
    "Pneumonia": phrases(r"(?:broncho)?pneumonias?|pna|pneumonic|infect(?:ions?|ious|ive)"),
    "Atelectasis": phrases(r"atelecta\w+|collapsed?"),
    "Pneumothorax": phrases(r"(?:hydro|ha?emo)?pneumothora\w+|ptx|pleural air(?: collections?)?"),
    "Pleural Effusion": phrases(r"effusions?|eff|pleural (?:fluid|collections?)|hydro(?:pneumo)?thorax|ha?emothorax"),
    "Pleural Other": phrases(
        r"(?:pleural|fissural)(?:[- ]parenchymal)? (?:thickening|scar\w*|plaques?|calcifications?)",
        r"pleuroparenchymal (?:thickening|scar\w*)|fibrothorax|fibrosis",
    ),
    "Fracture": phrases(r"fractur\w+"),
    "Support Devices": phrases(
        r"catheters?|picc|tubes?|tubing|pacemakers?|pacer|defibrillator|a?icd|ppm|ett|ngt|cvc|drains?",
        r"port(?:-?a-?cath)?|mediport|(?:cardiac|pacing|support|assist) devices?",
        r"(?:neuro)?stimulator|generator|tracheostomy|(?:balloon )?pump",
        r"(?:central|venous|jugular|subclavian|ij|arterial|dialysis|hickman) lines?|swan-ganz",
        r"(?:pacing|epicardial) (?:leads?|wires?)|lines and tubes",
    ),
}

#: Phrases in which a word of MENTIONS means something else.
LOOKALIKES = {
    "Lung Opacity": phrases(
        r"(?:nodular(?:[- ]like)?|calcified|metallic) (?:\w+ )?(?:opacit|densit)\w+",
        r"pleural(?:[- ]\w+)? scar\w*|normal (?:\w+ )?markings|markings (?:are|appear) (?:within )?normal",
    ),
    "Lung Lesion": phrases(
        r"mass effect|(?:thyroid|breast|mediastinal|tissue) (?:mass|nodule)\w*",
        r"(?<!non-)(?<!non )(?<!partially )calcified (?:(?!and|or)\w+ ){0,2}nodules?",  # a granuloma
    ),
    "Edema": phrases(r"(?:tissue|subcutaneous) o?edema"),
    "Pneumonia": phrases(r"(?:granulomatous|histoplasmosis|prior|old|remote) infections?"),
    "Atelectasis": phrases(r"vertebral (?:body )?collapse|collapsed? (?:of )?(?:\w+ ){0,3}vertebra\w*"),
    "Pleural Effusion": phrases(r"(?:pericardial|joint) effusions?"),
    "Pleural Other": phrases(r"cystic fibrosis"),
    "Fracture": phrases(r"fractur\w+ (?:of )?(?:\w+ ){0,3}(?:wires?|sternotomy)|wires? (?:\w+ ){0,2}fractur\w+"),
}

#: Structures whose finding is their size, which the words around them give.
STRUCTURES = {
    "Cardiomegaly": phrases(
        r"heart(?! failure| border)|cardiothoracic ratio|ctr",
        r"cardiac(?= (?:size|silhouette|contour|shadow|outline)|,| and)|cardiopericardial silhouette",
    ),
    "Enlarged Cardiomediastinum": phrases(
        r"(?:cardio[- ]?)?mediastinum|cardio[- ]?mediastinal",
        r"mediastinal(?= (?:size|silhouette|contour|shadow|outline|width|widening|enlargement|structure)|,| and)",
    ),
}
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
