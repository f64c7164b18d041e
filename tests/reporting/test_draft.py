"""Drafts from invented probabilities and samples."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented_studies import ABSENT, CHECK, OPEN, POSSIBLE, PRESENT, TAGS, write

from monai_align.findings.catalogue import CATALOGUE
from monai_align.reporting.anatomy import ESSENTIAL, parts_in
from monai_align.reporting.claims import claims
from monai_align.reporting.denials import is_normal
from monai_align.reporting.unchecked import unchecked_draft
from monai_align.text.brackets import confirmed, spans, without_brackets
from monai_align.text.tags import finding_for, tag_findings
from monai_align.text.tokenizer import split_sentences

USUAL = (
    "No acute bony abnormality. There is no pleural effusion or pneumothorax. The lungs are clear. Mild degenerative "
    "changes of the spine. The mediastinum is unremarkable. The heart is normal in size. There is no pneumothorax."
)


def test_what_is_supported_is_plain_and_the_rest_is_bracketed_in_a_reader_s_order():
    assert write(USUAL)["draft"] == (
        "The heart is normal in size. [The mediastinum is unremarkable.] The lungs are clear. "
        "There is no pleural effusion or pneumothorax. [No acute bony abnormality.]"
    )


def test_nothing_supported_leaves_a_whole_report_in_brackets():
    result = write(USUAL, rest=OPEN)
    assert confirmed(result["draft"]) == confirmed(write(USUAL)["draft"]) and not without_brackets(result["draft"])
    assert (result["impression"], result["check_for"]) == ("No finding was detected.", [])
    assert result["draft_impression"] == "[No acute cardiopulmonary abnormality.]"


def test_a_list_is_bracketed_entry_by_entry():
    assert "There is no pneumothorax [or pleural effusion]." in write(USUAL, pleural_effusion=OPEN)["draft"]
    draft = write("No large pleural effusions or pneumothoraces are seen.", pneumothorax=OPEN)["draft"]
    assert draft.endswith("No pleural effusion [or pneumothorax] is seen.")


def test_a_supported_pleural_denial_is_not_left_in_the_brackets_of_a_sentence_on_the_lungs():
    sample = "The lungs are normally inflated without focal airspace disease, pleural effusion or pneumothorax."
    assert write(sample, rest=OPEN)["draft"].endswith(f"[{sample}]")
    assert write(sample, rest=OPEN, pneumothorax=ABSENT)["draft"].endswith(
        "[The lungs are normally inflated without focal airspace disease or pleural effusion.] No pneumothorax."
    )


def test_what_is_to_check_is_never_denied_and_the_impression_names_it():
    result = write(USUAL, nodule=CHECK, pneumothorax=CHECK)
    assert result["check_for"] == ["pneumothorax", "nodule"]
    assert "[Nodule is not excluded.] There is no pleural effusion." in result["draft"]
    assert result["impression"] == "Indeterminate: cannot exclude pneumothorax or nodule."
    assert result["draft_impression"] == f"[{result['impression']}]"


def test_a_denial_is_cut_back_to_what_has_not_been_said():
    sample = "No focal consolidation, pneumothorax or large pleural effusion."
    assert write(sample, rest=OPEN)["draft"].endswith(f"[{sample}]")
    both = write(f"{sample} The lungs are clear.", rest=OPEN)["draft"]
    assert both.endswith("[The lungs are clear.] [No pneumothorax or large pleural effusion.]")


@pytest.mark.parametrize(
    ("place", "sample", "sentence"),
    [
        ({"side": "left"}, "There is a small left pleural effusion.", "There is a [small] left pleural effusion."),
        ({"side": "left"}, "Small right pleural effusion.", "There is a [small] left pleural effusion."),
        ({}, "Small right pleural effusion.", "There is a [small right] pleural effusion."),
        ({"proposed_side": "left"}, "No pleural effusion.", "There is a [left] pleural effusion."),
        ({"proposed_side": "bilateral"}, "Left effusion.", "There is a pleural effusion [on both sides]."),
        ({}, "Small bilateral pleural effusions.", "There is a [small] pleural effusion [on both sides]."),
        ({}, "No large pleural effusion.", "There is a pleural effusion."),
    ],
)
def test_details_without_evidence_are_bracketed(place, sample, sentence):
    result = write(sample, pleural_effusion=PRESENT, places={"pleural effusion": place})
    assert sentence in result["draft"] and "[" not in result["report"] + result["impression"]
    assert ("left" in result["report"]) == ("side" in place)


def test_the_text_around_a_finding_changes():
    result = write(f"{USUAL} Minimal left basilar atelectasis. Mild cardiomegaly.", atelectasis=POSSIBLE)
    assert "There may be [minimal left basilar] atelectasis. [The lungs are otherwise clear.]" in result["draft"]
    assert "cardiomegaly" not in result["draft"]
    assert write("Mild cardiomegaly.", cardiomegaly=PRESENT)["draft"].startswith(
        "The heart is [mildly] enlarged. The l"
    )


def test_a_sentence_on_two_parts_goes_with_either():
    sample = "The cardiomediastinal silhouette is normal. Heart size and pulmonary vascularity are normal."
    assert "normal" not in write(sample, cardiomegaly=PRESENT)["draft"]
    assert "vascularity" not in write(sample, cardiomegaly=OPEN, pulmonary_edema=CHECK)["draft"]


def test_a_flagged_finding_that_is_not_assessed_is_not_denied():
    assert "bony" not in write(USUAL, flagged=[finding_for("fracture")])["draft"]


def test_no_stated_finding_is_dropped_from_the_impression():
    found = dict.fromkeys(["pneumothorax", "pleural_effusion", "consolidation", "pulmonary_edema", "mass"], PRESENT)
    result = write(USUAL, **found, places={"mass": {"proposed_side": "right"}})
    assert result["impression"] == "Pneumothorax. Pleural effusion. Consolidation. Pulmonary edema. Lung mass."
    assert result["draft_impression"].endswith("Lung mass [on the right].")


def test_a_lateral_alone_calls_nothing_normal_even_in_brackets():
    result = write(USUAL, may_deny=False)
    assert not re.search("normal|clear|[Nn]o (?!finding)", result["draft"] + result["draft_impression"])
    assert result["draft"] and "rule nothing out" in result["impression"]


@pytest.mark.parametrize(
    "sentence",
    [
        "The lungs are hypoinflated but clear.",
        "Heart size is upper limits of normal.",
        "The heart size and mediastinum.",
        "No pneumothorax large effusion.",
        "The right lung is clear.",
        "Low lung volumes without pneumothorax.",
        "No change in the pleural effusion.",
        "No other opacities.",
    ],
)
def test_a_sentence_that_is_broken_or_not_wholly_normal_is_left_out(sentence):
    assert not is_normal(sentence)


def test_unchecked_text_is_all_in_brackets_and_denies_nothing_flagged():
    sentences = ["Herz normal gross.", "Mild cardiomegaly.", "No pleural effusion or pneumothorax."]
    assert unchecked_draft(sentences, {"pneumothorax": finding_for("pneumothorax")}, None) == {
        "draft": "[Herz normal gross.] [Mild cardiomegaly.] [No pleural effusion.]",
        "draft_impression": "[Cardiomegaly.]",
        "check_for": ["pneumothorax"],
    }


SENTENCES = [
    *split_sentences(USUAL),
    "The lungs and pleural spaces show no acute abnormality",
    "The lungs are clear, without evidence of focal airspace disease, pneumothorax, or pleural effusion",
    "The lungs are free of focal airspace disease",
    "There is no focal air space opacity to suggest a pneumonia",
    "There are no nodules or masses",
    "No pneumonia, effusions, edema, pneumothorax, nodules or masses",
    "The cardiomediastinal contours, lungs, pleura and osseous structures are normal",
    "Heart size and pulmonary vascularity appear within normal limits",
    "Left apical pneumothorax",
    "Right upper lobe nodule",
    "There are streaky bibasilar opacities",
    "Small right pleural effusion with adjacent atelectasis",
]


@given(
    st.dictionaries(st.sampled_from(TAGS), st.sampled_from([ABSENT, OPEN, CHECK, POSSIBLE, PRESENT]), max_size=5),
    st.sampled_from([ABSENT, OPEN]),
    st.lists(st.sampled_from(SENTENCES), max_size=8),
)
def test_a_draft_is_whole_and_says_no_more_than_it_may(given, rest, sample):
    result = write(". ".join(sample), rest=rest, **given)
    labels, probabilities = tag_findings(TAGS), dict.fromkeys(TAGS, rest) | given
    said = [claims(sentence) for sentence in split_sentences(confirmed(result["draft"]))]
    raised = {labels.get(tag) for tag, p in probabilities.items() if p >= CHECK}
    assert all(raised.isdisjoint(claim.denied) for claim in said)
    assert all(claim.stated <= {labels.get(tag) for tag, p in given.items() if p == PRESENT} for claim in said)
    denials = [label for claim in said for label in claim.denied if label in ("Pneumothorax", "Pleural Effusion")]
    assert len(denials) == len(set(denials))

    plain = without_brackets(result["draft"])
    absent = {labels.get(tag) for tag, p in probabilities.items() if p == ABSENT}
    assert all(claims(sentence).denied <= absent for sentence in split_sentences(plain))
    assert not re.search(r"left|right|small|streaky|basilar|bony|mediastin|\ba [aeiou]|\bor\.|  ", plain)
    assert not re.search(r"[\[\]]", "".join(span.text for span in spans(result["draft"])))
    named = [finding for finding in CATALOGUE if finding.find(confirmed(result["draft"]))]
    assert all(part in parts_in(result["draft"]) or any(map(part.shows, named)) for part in ESSENTIAL)


@pytest.mark.parametrize("others", [{}, {"pleural_effusion": PRESENT}])
def test_a_pneumothorax_to_check_is_never_passed_over_in_silence(others):
    assert "[Pneumothorax is not excluded.]" in write(pneumothorax=CHECK, **others)["draft"]
