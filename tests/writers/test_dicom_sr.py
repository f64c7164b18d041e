import json
import subprocess

import pydicom
import pytest
from helpers import execute, film, need_program, read_lines, write_dicom, write_image


@pytest.mark.parametrize(
    ("charset", "name"),
    [("ISO_IR 100", "Müller^Zoë"), ("ISO_IR 144", "Иванов^Иван"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎")],
)
def test_independent_readers_accept_the_report(charset, name, cli, tiny_model, tmp_path):
    shared = {
        "SpecificCharacterSet": charset,
        "PatientName": name,
        "StudyInstanceUID": "1.2.3.4",
        "AccessionNumber": "007",
    }
    shared |= {"StudyDate": "20240102", "StudyTime": "1200", "StudyID": "1", "StudyDescription": name[-2:]}
    views = [write_dicom(tmp_path / f"{view}.dcm", film(view), **shared) for view in range(2)]
    status, out, err = cli("report", *views, "--sr", tmp_path / "sr.dcm", "--json", "--model", tiny_model)
    assert (status, err) == (0, "")
    document = pydicom.dcmread(tmp_path / "sr.dcm")
    assert (document.PatientName, document.PatientID, document.StudyInstanceUID) == (name, "P1", "1.2.3.4")
    assert document.StudyDescription == name[-2:]

    dump = execute([need_program("dsrdump"), "+Pl", "+Pu", tmp_path / "sr.dcm"])
    wanted = [name, "PRELIMINARY", "UNVERIFIED", json.loads(out)["report"], "Not a diagnosis", "monai_align", "0.1.0"]
    assert all(part in dump.stdout for part in [*wanted, *(pydicom.dcmread(view).SOPInstanceUID for view in views)])
    checked = subprocess.run(
        [need_program("dciodvfy"), tmp_path / "sr.dcm"], capture_output=True, text=True, errors="replace"
    )
    assert "EnhancedSR" in checked.stderr and "Error" not in checked.stderr, checked.stderr


def test_a_report_is_never_filed_under_the_wrong_patient(cli, tiny_model, tmp_path):
    views = [write_dicom(tmp_path / f"{i}.dcm", film(), PatientID=f"P{i}", StudyInstanceUID="1.2.3") for i in range(2)]
    status, _, err = cli("report", *views, "--sr", tmp_path / "sr.dcm", "--model", tiny_model)
    assert status == 1 and "different patients" in err
    views = [write_dicom(tmp_path / f"{i}.dcm", film()) for i in range(2)]
    status, out, err = cli("report", *views, "--sr", tmp_path / "sr.dcm", "--model", tiny_model)
    assert status == 1 and "different DICOM studies" in out and "can't share a report" in err
    assert not (tmp_path / "sr.dcm").exists()


def test_a_folder_gets_documents_for_each_study_that_can_have_them(cli, tiny_model, tmp_path):
    write_dicom(tmp_path / "in" / "a.dcm", film(), StudyInstanceUID="1.2.3")
    write_image(tmp_path / "in" / "b.png")
    outputs = ["--out", tmp_path / "out.jsonl", "--sr", tmp_path / "sr", "--html", tmp_path / "html"]
    assert cli("report", tmp_path / "in", *outputs, "--model", tiny_model)[0] == 1
    assert [file.name for file in (tmp_path / "sr").iterdir()] == ["1.2.3.dcm"]
    assert sorted(file.name for file in (tmp_path / "html").iterdir()) == ["1.2.3.html", "b.png.html"]
    assert "b.png: is not DICOM" in read_lines(tmp_path / "out.jsonl")[0]["error"]
