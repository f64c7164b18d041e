"""What `serve` finds in a folder or table, and that no correction is lost. No server runs here."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import film, write_dicom, write_image
from review_server import import_monai_label

from monai_align import InputError
from monai_align.data import read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def open_store():
    import_monai_label()
    from monai_align.apps.label.catalogue import Source
    from monai_align.apps.label.store import ReviewStore

    return lambda path, review_dir=None: ReviewStore(Source(str(path), str(review_dir or path)))


def write_views(folder, *names, **attributes):
    for seed, name in enumerate(names):
        write_dicom(folder / name, film(seed), **{"StudyInstanceUID": "1.2.3", **attributes})


def save(store, id, report, **label):
    revision = store.corrections.revision(store.catalogue.label_names(id))
    assert store.save_correction(id, {"report": report, **label}, revision)


def report_of(store, id):
    return json.loads(Path(store.get_label_uri(id, "final")).read_text())["report"]


def versions(store, id):
    return [version["label"]["report"] for version in store.corrections.versions(store.catalogue.label_names(id))]


def write_label(folder, name, report):
    """As version 0.1.0 leaves one: with no history."""
    (folder / "labels" / "final").mkdir(parents=True, exist_ok=True)
    (file := folder / "labels" / "final" / f"{name}.json").write_text(json.dumps({"report": report}))
    return file


def test_a_copy_of_the_films_and_labels_has_every_correction_and_version(open_store, tmp_path):
    folder = tmp_path / "ward#2"
    write_views(folder, "export/S1/IM1", "export/S1/IM2")
    for name in ("Film#1.dcm", "more/Film#1.png", "a.b.png", "twice.png", "twice.bmp"):
        write_image(folder / name)
    store = open_store(folder)
    assert sorted(store.studies) == ["1.2.3", "Film#1", "a.b", "more/Film#1.png", "twice.bmp", "twice.png"]
    for id in list(store.studies):
        save(store, id, "First.")
        save(store, id, f"Second of {id}.")
    copy = open_store(shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("datastore_v2.json")))
    assert {id: versions(copy, id) for id in copy.get_labeled_images()} == {
        id: [f"Second of {id}.", "First."] for id in store.studies
    }
    assert copy.status()["completed"] == 6 and copy.unmatched_labels() == [] and copy.catalogue.left_out() == []


def test_views_that_were_corrected_apart_keep_their_ids_and_texts(open_store, tmp_path):
    write_views(tmp_path, "frontal.dcm", "lateral.dcm")
    os.utime(write_label(tmp_path, "frontal", "Of the frontal."), (0, 1e9))
    write_label(tmp_path, "lateral", "Of the lateral.")
    store = open_store(tmp_path)
    assert store.list_images() == ["1.2.3"] and store.json()["objects"].keys() == {"1.2.3", "frontal", "lateral"}
    assert store.get_image_uri("lateral") == str(tmp_path / "lateral.dcm")
    assert [report_of(store, id) for id in ("frontal", "1.2.3")] == ["Of the frontal.", "Of the lateral."]
    assert [Path(item["image"]).stem for item in store.datalist()] == ["frontal", "lateral"]

    save(store, "1.2.3", "Of both.")
    os.utime(store.corrections.file("frontal"))  # as copying does
    assert versions(store, "1.2.3") == ["Of both.", "Of the lateral.", "Of the frontal."]
    assert [report_of(store, id) for id in ("frontal", "1.2.3")] == ["Of the frontal.", "Of both."]
    assert [len(item["image"]) for item in store.datalist()] == [2]
    with zipfile.ZipFile(archive := store.get_dataset_archive(None)) as content:
        assert {"image/1.2.3/1-lateral.dcm", "label/1.2.3.json"} < set(content.namelist())
    os.remove(archive)


def test_a_study_goes_back_to_review_when_views_come_and_go_and_no_request_removes_one(open_store, tmp_path):
    write_views(tmp_path, "frontal.dcm")
    store = open_store(tmp_path)
    save(store, "frontal", "One view.")
    write_dicom(tmp_path / "lateral.dcm", film(1), StudyInstanceUID="1.2.3")
    store.catch_up(at_once=True)
    assert store.get_labeled_images() == [] and versions(store, "1.2.3") == ["One view."]
    save(store, "1.2.3", "Two views.")
    with pytest.raises(InputError):
        store.remove_image("lateral")
    assert store.get_labeled_images() == ["1.2.3"] and (tmp_path / "lateral.dcm").exists()
    (tmp_path / "lateral.dcm").unlink()
    store.catch_up(at_once=True)
    assert store.learnable() == [] and versions(store, "frontal")[0] == "Two views."


def test_a_label_that_is_replaced_removed_or_damaged_stays_among_the_versions(open_store, tmp_path):
    write_image(tmp_path / "a.png")
    file = write_label(tmp_path, "a", "From the release.")
    store = open_store(tmp_path)
    save(store, "a", "Mine.")
    assert not store.save_correction("a", {"report": "Too late."}, revision="") and report_of(store, "a") == "Mine."
    file.write_text('{"report": "Cut sho')
    save(store, "a", "Repaired.")
    store.remove_label("a", "final")
    assert store.get_labeled_images() == []
    assert sorted(versions(store, "a")) == [
        "From the release.",
        "Mine.",
        "Repaired.",
        "Too late.",
        '{"report": "Cut sho',
    ]


def test_a_label_with_a_longer_ending_is_taken_in_once(open_store, tmp_path):
    write_image(tmp_path / "a.png")
    write_label(tmp_path, "a.v2", "Uploaded as report.v2.json.")
    objects = {"a": {"image": {"ext": ".png", "info": {"note": 1}}, "labels": {"final": {"ext": ".v2.json"}}}}
    (tmp_path / "datastore_v2.json").write_text(json.dumps({"name": "n", "description": "d", "objects": objects}))
    save(open_store(tmp_path), "a", "Later.")
    store = open_store(tmp_path)
    assert versions(store, "a") == ["Later.", "Uploaded as report.v2.json."] and store.get_image_info("a")["note"] == 1
    (tmp_path / "datastore_v2.json").write_text("{")
    with pytest.raises(InputError, match="is damaged; remove it"):
        open_store(tmp_path)


def test_what_is_left_out_is_listed_with_its_cause_unless_it_was_corrected(open_store, tmp_path):
    write_image(tmp_path / "a.png")
    for name in ("knee.dcm", "hand.dcm", "deep/IM1"):
        write_dicom(tmp_path / name, film(), BodyPartExamined="KNEE")
    (tmp_path / "README").write_text("Films of ward 2")
    write_label(tmp_path, "hand", "Corrected under the release.")
    write_label(tmp_path, "gone", "Its film is elsewhere.")
    store = open_store(tmp_path)
    assert store.list_images() == ["a", "hand"] and store.unmatched_labels() == ["gone"]
    causes = {row["name"]: (row["cause"], row["id"]) for row in store.catalogue.left_out()}
    assert causes["README"] == ("not an image", None)
    assert causes["knee.dcm"] == ("another body part", "knee") and "deep/IM1" in causes


def test_a_table_s_study_never_takes_over_a_film_s_correction(open_store, tmp_path):
    for name in ("1.png", "2.png"):
        write_image(tmp_path / name)
    write_label(tmp_path, "1", "Of the file 1.png.")
    (tmp_path / "studies.csv").write_text("id,image\n1,2.png\n")
    store = open_store(tmp_path)
    assert store.get_unlabeled_images() == ["1 (study)"] and store.datalist()[0]["image"] == str(tmp_path / "1.png")
    (tmp_path / "second.csv").write_text("id,image\n1,2.png\n")
    store = open_store(tmp_path)
    assert store.list_images() == ["1", "2"] and "more than one table" in store.catalogue.index.warnings[-1]


def test_a_data_set_in_a_lone_sub_folder_is_read_the_same_once_it_has_corrections(open_store, phantoms, tmp_path):
    shutil.copytree(phantoms, tmp_path / "unpacked")
    ids = [study["id"] for study in read_dataset(tmp_path, purpose="inference").studies]
    save(open_store(tmp_path), ids[0], "Kept.")
    store = open_store(tmp_path)
    assert store.list_images() == ids and store.get_labeled_images() == ids[:1]


def test_uploads_go_into_an_empty_folder_and_nowhere_else(open_store, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    store, upload = open_store(folder), str(write_image(tmp_path / "upload.png"))
    store.add_image("new", upload, {"note": 1})
    assert store.list_images() == ["new"] and store.get_image_info("new")["note"] == 1
    with pytest.raises(InputError, match="plain name"):
        store.add_image("../outside", upload, {})
    (label := tmp_path / "label.json").write_text('{"report": "Text."}')
    with pytest.raises(InputError, match="plain word"):
        store.save_label("new", str(label), "../outside", {})


@pytest.mark.parametrize("kind", ["xlsx", "jsonl"])
def test_training_reads_the_exported_corrections(open_store, tmp_path, kind):
    from monai_align.apps.label.export import as_json_lines, as_workbook, correction_rows

    write_views(tmp_path / "films", "a;1/IM1", "a;1/IM2", PatientID="007")
    write_image(tmp_path / "films" / "0012.png")
    write_image(tmp_path / "films" / "open.png")
    store = open_store(tmp_path / "films")
    reports = {"0012": "=1+1 nodules are seen.", "1.2.3": "The heart is enlarged. No effusion."}
    for id, report in reports.items():
        save(store, id, report, impression="See above.")
    table = tmp_path / f"corrections.{kind}"
    table.write_bytes({"xlsx": as_workbook, "jsonl": as_json_lines}[kind](correction_rows(store.learnable())))
    studies = read_dataset(table).studies
    assert {study["id"]: study["report"] for study in studies} == reports
    assert studies[1]["image"] == store.study("1.2.3")["image"] and studies[1]["patient_id"] == "007"
    assert [study["report"] for study in read_dataset(table, section="impression").studies] == ["See above."] * 2


def test_serve_names_what_it_cannot_read_and_leaves_nothing_behind(open_store, cli, tmp_path):
    (table := tmp_path / "list.csv").write_text("colour,shape\nred,round\n")
    for path, cause in [(table, "no column named"), (tmp_path / "absent", "no such folder or file")]:
        status, _, err = cli("serve", path)
        assert status == 1 and cause in err and err.count("\n") == 1
    assert list(tmp_path.iterdir()) == [table]


def test_a_table_joined_to_an_export_keeps_its_review_beside_it(open_store, tmp_path):
    from monai_align.apps.cli import parse_arguments
    from monai_align.apps.commands.serve import _source
    from monai_align.apps.label.store import ReviewStore

    write_views(tmp_path / "export", "IM1", "IM2", AccessionNumber="007")
    (table := tmp_path / "list.csv").write_text("Nummer\n007\n008\n")
    arguments = ["serve", str(table), "--column", "accession=Nummer", "--images-dir", str(tmp_path / "export")]
    store = ReviewStore(_source(parse_arguments(arguments)))
    write_label(tmp_path / "list.csv-review", "007", "As 0.2.0 named it.")
    store.refresh()
    assert report_of(store, "1.2.3") == "As 0.2.0 named it."
    save(store, "1.2.3", "Both views.")
    assert len(store.datalist()[0]["image"]) == 2 and (tmp_path / "list.csv-review/labels/final/1.2.3.json").exists()
    assert [row["name"] for row in store.catalogue.left_out()] == ["line 3"]
    elsewhere = ReviewStore(_source(parse_arguments([*arguments, "--review-dir", str(tmp_path / "second")])))
    assert elsewhere.get_unlabeled_images() == ["1.2.3"]


def test_an_image_that_is_no_chest_film_is_listed_with_the_cause_and_never_offered(open_store):
    from monai_align.apps.label.drafts import _summary

    prediction = {"report": "It shows no chest.", "statements": [], "views": [{"projection": "other"}]}
    assert _summary(prediction, model=None) == {"problem": "rejected", "text": "It shows no chest."}
