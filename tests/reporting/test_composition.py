"""A report composed from the sentences of several drafts."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from monai_align.reporting.claims import stated_findings
from monai_align.reporting.composition import compose_report
from monai_align.reporting.selection import consistent
from monai_align.reporting.wording import Text, Wording, count_grams, learn_wording
from monai_align.text import Vocabulary, tokenize
from monai_align.transforms import DecodeReportd

HEART, LUNGS, PLEURA = "The heart is normal in size.", "The lungs are clear.", "There is no pleural effusion."
SPINE = "There are degenerative changes of the spine."
USUAL = f"{HEART} {LUNGS} {PLEURA} {SPINE}"
WORDING = Wording(**learn_wording([USUAL] * 60)["normal"])


def test_each_part_is_described_once_in_order_and_in_the_usual_words():
    drafts = [[PLEURA, "Normal heart.", "Clear lungs."], ["No effusion.", LUNGS], [HEART, "Cardiac size is normal."]]
    assert compose_report(drafts, [], WORDING) == [HEART, LUNGS, PLEURA]


def test_a_remark_needs_half_of_the_drafts_however_usual_it_is():
    plain, remarking = [HEART, "The bones are intact."], [HEART, SPINE]
    assert SPINE not in compose_report([plain, plain, remarking], [], WORDING)
    assert compose_report([plain, remarking, [HEART, "Degenerative changes of the spine."]], [], WORDING) == remarking


def test_the_drafts_and_not_the_training_reports_decide_the_side():
    left, right = "There is a left basilar opacity.", "Right basilar opacity."
    wording = Wording(**learn_wording([f"{HEART} {left}"] * 60)["abnormal"])
    drafts = [[HEART, right], [left, LUNGS], [right, "The lungs are otherwise clear."]]
    assert right in (report := compose_report(drafts, ["Lung Opacity"], wording))
    assert left not in report and LUNGS not in report


def test_a_fracture_is_about_the_bones_and_points_to_no_other_image():
    drafts = [["Fractures are better appreciated."]] * 2 + [["Severe L1 fracture.", "No acute bony abnormality."]]
    assert compose_report(drafts, ["Fracture"], WORDING) == ["Severe L1 fracture."]


def test_opposite_sides_are_not_one_vote():
    drafts = [[HEART, f"The trachea is deviated to the {side}."] for side in ("left", "right")] + [[HEART]] * 2
    assert compose_report(drafts, [], WORDING) == [HEART]


def test_an_unflagged_finding_that_most_drafts_state_is_not_denied():
    assert compose_report([[HEART, "Large right pleural effusion."]] * 3 + [[PLEURA]], [], WORDING) == [HEART]


def test_a_finding_is_stated_in_one_degree():
    drafts = [["The heart is mildly enlarged.", "Moderate cardiomegaly.", LUNGS], ["The heart is mildly enlarged."]]
    assert compose_report(drafts, ["Cardiomegaly"], WORDING) == ["The heart is mildly enlarged.", LUNGS]


@pytest.mark.parametrize("leaning", ["The lungs are otherwise clear.", "Specifically, the lungs are clear."])
def test_no_sentence_leans_on_one_that_is_gone(leaning):
    assert compose_report([[HEART, "There is an opacity.", leaning]] * 2, [], WORDING) == [HEART]


@pytest.mark.parametrize(
    "remark",
    [
        "The lungs are hyperinflated but clear.",
        "Free air under the diaphragm without bowel dilatation.",
        "Tortuous aorta with normal mediastinal width.",
        "No change in the lungs, with a large bulla.",
        "Right upper lobe bronchiectasis.",
        "The mediastinum is not normal.",
        "In addition, there is a hiatal hernia.",
    ],
)
def test_an_abnormality_never_passes_for_a_normal_statement(remark):
    assert remark not in compose_report([[HEART]] * 3 + [[remark]], [], WORDING)
    report = compose_report([[HEART, remark]] * 3 + [[LUNGS]], [], WORDING)
    assert remark in report and (LUNGS in report) == ("lung" not in remark and "lobe" not in remark)


@pytest.mark.parametrize(
    ("finding", "sentences"),
    [
        ("Pneumothorax", ["In addition, there is a large right pneumothorax."]),
        ("Lung Opacity", ["Right lower lobe opacity, which may represent atelectasis or pneumonia."]),
        ("Pneumonia", ["Possible right lower lobe pneumonia."]),
        ("Pleural Effusion", ["Large right pleural effusion.", "Small left pleural effusion."]),
        ("Support Devices", ["Nasogastric tube is in the stomach.", "Left pacemaker is present."]),
    ],
)
def test_what_all_drafts_say_of_a_flagged_finding_stays(finding, sentences):
    assert compose_report([[HEART, *sentences]] * 4, [finding], WORDING) == [HEART, *sentences]


@pytest.mark.parametrize(
    "normal", ["Clear lung fields bilaterally.", "The lungs are normal.", "Normal chest radiograph."]
)
def test_no_wording_of_normal_lungs_stands_beside_an_opacity(normal):
    assert compose_report([[HEART, "Left opacity.", normal]] * 2, ["Lung Opacity"], WORDING) == [HEART, "Left opacity."]


SENTENCES = [
    HEART,
    LUNGS,
    PLEURA,
    SPINE,
    "Cardiomegaly.",
    "Small left effusion.",
    "Opacity with effusion.",
    "No opacity.",
]
SENTENCES += ["Possible pneumonia.", "Left opacity with no effusion.", "The lungs are otherwise clear.", "Odd words."]


@given(
    st.lists(st.lists(st.sampled_from(SENTENCES), max_size=5), min_size=1, max_size=5),
    st.lists(st.sampled_from(["Cardiomegaly", "Lung Opacity", "Pleural Effusion"]), unique=True),
)
def test_it_holds_only_the_drafts_sentences_and_flagged_findings_and_never_contradicts_itself(drafts, flagged):
    report = compose_report(drafts, flagged, WORDING)
    assert set(report) <= {sentence for draft in drafts for sentence in draft}
    assert stated_findings(report) <= set(flagged) and consistent(report) == report


def test_drafts_in_another_language_are_chosen_whole():
    drafts = [tokenize(text) for text in ("Herz klein. Lunge frei.", "Herz klein. Lunge frei.", "Lunge frei. Gut so.")]
    vocabulary = Vocabulary(sorted({word for draft in drafts for word in draft}))
    decode = DecodeReportd(vocabulary.words, ["a"], follow_tags=True, wording=learn_wording([USUAL] * 9))
    tokens = torch.tensor([vocabulary.encode(draft)[1:-1] for draft in drafts])
    output = {"tokens": tokens, "truncated": torch.zeros(3, dtype=torch.bool), "tags": torch.zeros(1)}
    assert decode({"pred": output})["result"]["report"] == "Herz klein. Lunge frei."


def test_the_wording_is_counted_by_kind_and_holds_no_rare_run_and_no_name():
    reports = [LUNGS] * 60 + [f"{LUNGS} Discussed with Dr. Example."] * 16 + ["A piercing."] * 4 + ["Mild edema."] * 50
    wording = learn_wording(reports)
    assert wording["normal"]["shares"]["lungs are clear ."] == [0.95]
    assert not {"piercing", "example", "edema"} & wording["normal"]["shares"].keys()
    assert wording["abnormal"]["length"] == 3 and wording["abnormal"]["shares"]["mild edema"] == [1]


def test_growing_a_text_counts_what_counting_it_whole_does():
    text, usual = Text(), count_grams(USUAL)
    for sentence in (sentences := [HEART, LUNGS, "No effusion.", LUNGS]):
        text = WORDING.extend(text, sentence)
    shared = count_grams(" ".join(sentences)) & usual
    assert text.matched == [sum(count for gram, count in shared.items() if len(gram) == n) for n in (1, 2, 3, 4)]
