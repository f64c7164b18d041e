"""House templates, as people type and save them."""

import pytest
from invented_studies import CHECK, OPEN, POSSIBLE, PRESENT, write

from monai_align import InputError
from monai_align.reporting.display import display
from monai_align.reporting.template import read_template
from monai_align.reporting.unchecked import unchecked_draft
from monai_align.text.brackets import confirmed, without_brackets

HOUSE = """\
Lines and tubes: None.
Lungs: Clear.
Pleura: No effusion or pneumothorax.
Heart and mediastinum: Normal size and contours.
Bones: No acute abnormality.
Impression: No acute cardiopulmonary process.
"""


@pytest.fixture
def read(tmp_path):
    def read(text=HOUSE, encoding="utf-8"):
        (tmp_path / "house.txt").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read_template(tmp_path / "house.txt")

    return read


def test_the_template_s_sentences_are_marked_up_under_its_headings(read):
    result = write(template=read(), pleural_effusion=OPEN)
    assert result["draft"].splitlines() == [
        "Lines and tubes: [None.]",
        "Lungs: Clear.",
        "Pleura: No pneumothorax [or effusion].",
        "Heart and mediastinum: [Normal size and contours.]",
        "Bones: [No acute abnormality.]",
    ]
    assert result["draft_impression"] == "[No acute cardiopulmonary process.]"
    assert result["report"] == write(pleural_effusion=OPEN)["report"]


def test_a_finding_goes_under_its_heading_and_displaces_what_it_contradicts(read):
    found = dict.fromkeys(["pleural_effusion", "cardiomegaly", "pacemaker", "scoliosis"], PRESENT)
    result = write("Small left pleural effusion.", template=read(), nodule=CHECK, **found)
    assert result["draft"].splitlines() == [
        "Lines and tubes: There is a pacemaker.",
        "Lungs: [Nodule is not excluded.]",
        "Pleura: There is a [small left] pleural effusion. No pneumothorax.",
        "Heart and mediastinum: The heart is enlarged.",
        "Bones: There is scoliosis. [No acute abnormality.]",
    ]
    assert result["draft_impression"] == "Pleural effusion. Cardiomegaly."


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n\r\n"), "utf-16"),
        (lambda text: f"XR CHEST 2 VIEWS\n\n{text}", "utf-8-sig"),
        (lambda text: text.replace(": ", ":\n  "), "cp1252"),
        (lambda text: text.replace(": ", "\n"), "utf-8"),
        (lambda text: text.replace(": ", "\t"), "utf-8"),
        (lambda text: text.replace(": ", " \u2013 ").replace(".\n", "\n"), "cp1252"),
        (lambda text: text.replace(": ", ": [").replace("\n", "]\n"), "utf-8"),
        (lambda text: "".join(f"- {line}\n" for line in text.splitlines()), "utf-8"),
        (lambda text: " ".join(text.splitlines()), "utf-8"),
    ],
)
def test_the_ways_of_typing_it_give_one_template(change, encoding, read):
    assert read(change(HOUSE), encoding) == read()


def test_headings_come_in_any_case_and_spelling(read):
    text = "CARDIAC: NORMAL SIZE.\nlungs/pleural spaces: Clear. Pneumothorax is absent.\nOsseous structures: Intact.\n"
    result = write(template=read(f"{text}CONCLUSION: Normal chest."), fracture=PRESENT, pleural_effusion=CHECK)
    assert result["draft"].splitlines() == [
        "CARDIAC: NORMAL SIZE.",
        "lungs/pleural spaces: [Pneumothorax is absent.] [Pleural effusion is not excluded.]",
        "Osseous structures: There is a fracture.",
    ]


def test_a_heading_may_be_a_finding(read):
    template = read("Lungs: Clear.\nPneumothorax: None.\nEffusion: Absent.")
    assert write(template=template, pneumothorax=PRESENT)["draft"].splitlines()[1:] == [
        "Pneumothorax: There is a pneumothorax.",
        "Effusion: [Absent.]",
    ]


def test_an_unknown_heading_keeps_its_text_in_brackets_unless_that_is_contradicted(read):
    template = read(f"Technique: PA and lateral views.\nComparison: None.\nRemarks: No pneumothorax.\n{HOUSE}")
    first = ["Technique: [PA and lateral views.]", "Comparison: [None.]"]
    assert write(template=template)["draft"].splitlines()[:3] == [*first, "Remarks: [No pneumothorax.]"]
    assert write(template=template, pneumothorax=PRESENT)["draft"].splitlines()[:3] == [
        *first,
        "Remarks: [To be checked.]",
    ]


def test_a_finding_with_no_heading_gets_one_or_joins_the_sentences_on_its_part(read):
    template = read("Findings: The heart is normal in size. The lungs are clear. No pleural effusion.")
    assert write(template=template, pleural_effusion=PRESENT, fracture=PRESENT)["draft"].splitlines() == [
        "Findings: There is a pleural effusion. The heart is normal in size. The lungs are clear.",
        "Bones: There is a fracture.",
    ]


def test_an_added_heading_takes_the_case_of_the_others(read):
    assert write(template=read("LUNGS: Clear."), fracture=PRESENT)["draft"].endswith("\nBONES: There is a fracture.")


def test_a_paragraph_above_an_impression_is_a_template(read):
    result = write(
        template=read("CHEST X-RAY\n\nThe heart is normal in size. No bony abnormality.\n\nIMPRESSION: Normal.")
    )
    assert result["draft"] == "The heart is normal in size. [No bony abnormality.]"
    assert result["draft_impression"] == "[Normal.]"


def test_without_evidence_only_the_headings_are_plain(read):
    draft = unchecked_draft(["Mild cardiomegaly.", "The lungs are clear."], {}, read())["draft"]
    assert "Heart and mediastinum: Mild cardiomegaly.\n" in confirmed(draft)
    assert without_brackets(draft).split("\n") == [f"{line.split(':')[0]}:" for line in HOUSE.splitlines()[:-1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing of the heart"),
        ("id,image\n1,a.png\n", "nothing of the heart"),
        ('{"name": "value"}', "nothing of the heart"),
        ("The lungs are clear.", "no headings"),
        ("Lungs: Right upper lobe mass.", "states lung lesion"),
        ("Findings: The heart is normal. Right upper lobe mass.", "states lung lesion"),
        ("The heart is normal. Right upper lobe mass.\nImpression: See above.", "states lung lesion"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (HOUSE * 1000, "too long"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_is_no_template_gets_one_line(text, cause, read):
    with pytest.raises(InputError, match=rf"house\.txt: [^\n]*{cause}[^\n]*$"):
        read(text)


def test_a_denial_that_is_cut_leaves_what_is_to_check_in_its_place(read):
    house = "Heart: CTR is under 50%.\nPleura: No effusion, thickening, or pneumothorax.\nSigned by: Dr. J. Smith"
    assert write(template=read(house), cardiomegaly=PRESENT, pneumothorax=CHECK)["draft"].splitlines() == [
        "Heart: The heart is enlarged.",
        "Pleura: No effusion [or thickening]. [Pneumothorax is not excluded.]",
    ]


@pytest.mark.parametrize(
    ("pleura", "line"), [("Pleura: No effusion.", "Pleura: No effusion. "), ("", "Pleura: ")], ids=["silent", "absent"]
)
def test_a_pneumothorax_to_check_is_named_though_the_template_does_not_speak_of_it(pleura, line, read):
    draft = write(template=read(f"Heart: Normal size.\n{pleura}"), pneumothorax=CHECK)["draft"]
    assert draft.splitlines() == ["Heart: Normal size.", f"{line}[Pneumothorax is not excluded.]"]


def test_the_report_that_is_sent_on_stands_under_the_template_s_headings(read):
    plain, housed = (write(template=template, cardiomegaly=PRESENT, mass=POSSIBLE) for template in (None, read()))
    assert display(plain).headed_report == plain["report"] == housed["report"]
    sent = display(housed).headed_report
    assert "Heart and mediastinum: The heart is enlarged." in sent and "Lungs: There may be a lung mass." in sent
    assert "Pleura: No " in sent and "[" not in sent and all(own["text"] in sent for own in housed["statements"])
