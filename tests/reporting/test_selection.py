"""One of several drafts, chosen whole."""

import pytest

from monai_align.reporting.selection import choose_report, consistent


def test_the_chosen_report_is_typical_and_agrees_with_the_tags():
    normal = ["The heart is normal.", "The lungs are clear.", "The bones are intact."]
    drafts = [
        ["No effusion.", "There is edema."],
        normal,
        [*normal[:2], "No rib is broken."],
        ["The heart is enlarged."],
    ]
    drafts.append([normal[0], "No lung is opaque.", normal[2]])
    assert choose_report(drafts) == choose_report(drafts, []) == (1, normal)
    assert choose_report(drafts, ["Cardiomegaly"])[1] == ["The heart is enlarged.", *normal[1:]]
    assert choose_report(drafts[:1], ["Fracture"])[1] == ["No effusion."]  # no sentence is made up


def test_a_sentence_that_adds_nothing_goes():
    draft = ["No effusion.", "There is no effusion or pneumothorax.", "Edema.", "No pneumothorax or effusion is seen."]
    assert consistent(draft) == draft[1:3]


@pytest.mark.parametrize(
    ("other", "stays"),
    [
        ("The lungs are clear.", False),
        ("No focal airspace disease.", False),
        ("No opacity or effusion.", False),
        ("The lungs are otherwise clear.", True),
        ("The heart is normal in size.", True),
    ],
)
def test_a_sentence_that_rules_out_the_report_s_own_finding_goes(other, stays):
    finding = "There is a left basilar opacity."
    assert consistent([other, finding]) == [other] * stays + [finding]


def test_a_report_does_not_win_by_its_own_copies():
    memorised = ["Bony thorax unremarkable, specifically without acute abnormality."]
    alike = [["The heart is normal.", f"The lungs are {word}."] for word in ("clear", "expanded", "aerated")]
    assert choose_report([memorised] * 5 + alike)[1] in alike
