from worklists import NO_CHEST, checked, statement, turned_away, unchecked

from monai_align.records import NOTICE
from monai_align.writers.terminal import format_prediction

DRAFT = checked("a", 0.71, statement("pleural effusion", "present", 0.712, "right"), not_excluded=["nodule", "mass"])


def test_a_checked_draft_has_a_line_for_each_part():
    assert format_prediction({**DRAFT, "warnings": ["the film was turned"]}).splitlines() == [
        "Impression:     There is a right pleural effusion.",
        "Findings:       There is a right pleural effusion. No pneumothorax.",
        "Not excluded:   nodule, mass",
        "Not assessed:   bones, lines and tubes",
        "Probability:    pleural effusion 0.71; nodule 0.01 (not excluded)",
        "Priority:       0.71",
        "Warning:        the film was turned",
        "",
        NOTICE,
    ]


def test_the_two_most_urgent_doubts_have_their_probabilities():
    tags = {"pneumothorax": 0.17, "nodule": 0.02, "mass": 0.01}
    draft = {**DRAFT, "tags": tags, "not_excluded": ["pneumothorax", "chronic changes", "nodule", "mass"]}
    assert "0.71; pneumothorax 0.17 (not excluded); nodule 0.02 (not excluded)\n" in format_prediction(draft)


def test_lines_wrap_under_their_text():
    lines = format_prediction(DRAFT, width=52).splitlines()
    assert lines[1:3] == ["Findings:       There is a right pleural effusion.", "                No pneumothorax."]


def test_an_unchecked_draft_shows_its_likeliest_tags():
    findings, tags, *rest = format_prediction(unchecked("a", nodule=0.4)).splitlines()
    assert findings == "Findings:       No pneumothorax." and rest == ["", NOTICE]
    assert tags.startswith("Likeliest tags: nodule 0.40; ")


def test_an_image_that_is_no_chest_film_gets_its_reason_once_and_no_numbers():
    assert format_prediction(turned_away("a")).splitlines() == [f"No draft:       {NO_CHEST}", "", NOTICE]
