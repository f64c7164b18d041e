"""The whole node against DCMTK, with a stand-in for the model."""

import errno
import json
import logging
import os
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import light_node
import numpy as np
import pydicom
import pytest
from dicom_peers import HOST, faults, free_port, make_keys, program, started, storescp, storescu
from helpers import execute, film, wait_for, write_dicom
from light_node import covered, films_in, listening
from PIL import Image
from pydicom import uid
from pynetdicom import AE

from monai_align.apps.commands.listen import destination
from monai_align.apps.node import courier, receiver


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch, caplog):
    monkeypatch.setattr(courier, "LONGEST_PAUSE", 0.2)
    caplog.set_level(logging.INFO, "monai_align")


@pytest.fixture
def pacs(tmp_path):
    """storescp, and the spool of a node that sends to it."""
    pacs = SimpleNamespace(folder=tmp_path / "pacs", port=free_port(), spool=tmp_path / "spool")
    pacs.address = f"PACS@{HOST}:{pacs.port}"
    pacs.running = lambda *options: storescp(pacs.folder, pacs.port, *options)
    return pacs


def settled(pacs):
    """What the PACS holds once the spool is empty."""
    wait_for(lambda: not films_in(pacs.spool), 30)
    return [pydicom.dcmread(file) for file in sorted(pacs.folder.iterdir())]


def counts(pacs):
    return json.loads((pacs.spool / "status.json").read_text())["counts"]


def status_of(port, file):
    entity, dataset = AE(), pydicom.dcmread(file)
    entity.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
    association = entity.associate(HOST, port)
    answer = association.send_c_store(dataset)
    association.release()
    return answer.Status, answer.get("ErrorComment", "")


#: DCMTK's way to convert to each transfer syntax, and to propose it.
SYNTAXES = {
    uid.ImplicitVRLittleEndian: ("dcmconv +ti", "-xi"),
    uid.ExplicitVRLittleEndian: ("dcmconv +te", "-xe"),
    uid.ExplicitVRBigEndian: ("dcmconv +tb", "-xb"),
    uid.DeflatedExplicitVRLittleEndian: ("dcmconv +td", "-xd"),
    uid.RLELossless: ("dcmcrle", "-xr"),
    uid.JPEGBaseline8Bit: ("dcmcjpeg +eb", "-xy"),
    uid.JPEGExtended12Bit: ("dcmcjpeg +ee +be", "-xx"),
    uid.JPEGLossless: ("dcmcjpeg +el", None),
    uid.JPEGLosslessSV1: ("dcmcjpeg +e1", "-xs"),
    uid.JPEGLSLossless: ("dcmcjpls +el", "-xt"),
    uid.JPEGLSNearLossless: ("dcmcjpls +en", "-xu"),
    uid.JPEG2000Lossless: (None, "-xv"),
    uid.JPEG2000: (None, "-xw"),
}


def converted(path, pixels, syntax, command):
    write_dicom(path, pixels)
    if command:
        name, *options = command.split()
        execute([program(name), *options, path, path])
        return path
    dataset = pydicom.dcmread(path)
    Image.fromarray(pixels).save(stream := path.with_suffix(".j2k"))
    dataset.PixelData = pydicom.encaps.encapsulate([stream.read_bytes()])
    dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OB", syntax
    dataset.save_as(path)
    return path


def test_a_film_in_each_transfer_syntax_is_kept_as_it_came_and_reported(pacs, tmp_path):
    assert set(SYNTAXES) == set(receiver.READABLE_SYNTAXES)
    pixels = film(shape=(288, 320))  # large enough for the reader to defer it
    with listening(pacs.spool, pacs.address, "--wait", 0) as (port, model), pacs.running():
        execute([program("echoscu"), HOST, port])
        for syntax, (command, proposal) in SYNTAXES.items():
            file = converted(tmp_path / "film.dcm", pixels, syntax, command)
            assert (
                storescu(port, file, "-R", "+C", proposal).returncode == 0
                if proposal
                else status_of(port, file)[0] == 0
            )
        assert len(settled(pacs)) == len(SYNTAXES), [file.read_text() for file in pacs.spool.glob("failed/*/*.txt")]
    kept = [pydicom.dcmread(header).file_meta.TransferSyntaxUID for header in pacs.spool.glob("copies/*/*.header")]
    assert sorted(kept) == sorted(SYNTAXES)
    assert all(np.corrcoef(read.ravel(), pixels.ravel())[0, 1] > 0.99 for (read,) in model.read)


def test_results_are_valid_and_what_is_no_chest_film_is_counted_and_passed_over(pacs, tmp_path):
    views = [write_dicom(tmp_path / f"{view}.dcm", film(view), StudyInstanceUID="1.2.3") for view in range(2)]
    others = [
        write_dicom(tmp_path / "ct.dcm", film(), Modality="CT", SOPClassUID=uid.CTImageStorage),
        write_dicom(tmp_path / "knee.dcm", film(), BodyPartExamined="KNEE"),
        write_dicom(tmp_path / "key.dcm", None, Modality="KO", SOPClassUID=uid.KeyObjectSelectionDocumentStorage),
    ]
    with listening(pacs.spool, pacs.address, "--sc", "--wait", 1) as (port, _), pacs.running():
        assert storescu(port, "-R", *views, *others).returncode == 0
        capture, report = settled(pacs)
        assert storescu(port, "-R", *pacs.folder.iterdir(), *views).returncode == 0  # a rule that forwards everything
        assert len(settled(pacs)) == 2
    assert covered(report) == sorted(pydicom.dcmread(view).SOPInstanceUID for view in views)
    assert capture.StudyInstanceUID == report.StudyInstanceUID == "1.2.3"
    assert [faults(file) for file in pacs.folder.iterdir()] == [[], []]
    assert counts(pacs) == {
        "films received": 4,
        "passed over: another body part": 1,
        "passed over: not a radiograph": 1,
        "passed over: not an image": 1,
        "passed over: our own output": 2,
        "passed over: sent before": 2,
        "reports delivered": 1,
    }


def test_two_patients_under_one_study_uid_get_a_report_each(pacs, tmp_path):
    views = [write_dicom(tmp_path / f"{id}.dcm", film(), StudyInstanceUID="1.2.3", PatientID=id) for id in "AB"]
    with listening(pacs.spool, pacs.address) as (port, _), pacs.running():
        storescu(port, *views)
        reports = {report.PatientID: covered(report) for report in settled(pacs)}
    assert reports == {view.stem: [pydicom.dcmread(view).SOPInstanceUID] for view in views}


@pytest.mark.filterwarnings("ignore:.*for VR")
def test_killed_and_restarted_through_an_outage_it_loses_nothing_and_logs_no_identifier(pacs, tmp_path):
    header = {"PatientName": "Secret^Sam", "PatientID": "../Secret", "AccessionNumber": "Secret" * 4}
    studies = ["1.02.987654321", "../../Secret", "1.3.987654321"]
    films = [write_dicom(tmp_path / f"{i}.dcm", film(), StudyInstanceUID=id, **header) for i, id in enumerate(studies)]
    port, log = free_port(), tmp_path / "log"
    command = [sys.executable, light_node.__file__, "listen", pacs.spool, "--port", port, "--send-to", pacs.address]
    with started([*command, "--wait", 0], log, lambda: "listening" in log.read_text()):
        assert storescu(port, *films[:2]).returncode == 0
        wait_for(lambda: "the destination is unavailable: no connection" in log.read_text())
        assert storescu(port, films[2]).returncode == 0
    assert not [path for path in pacs.spool.rglob("*") if "Secret" in str(path) or "987654321" in str(path)]
    with started([*command, "--wait", 0], log, lambda: log.read_text().count("listening") == 2) as node, pacs.running():
        assert sorted(report.StudyInstanceUID for report in settled(pacs)) == sorted(studies)
        node.terminate()
        assert node.wait(20) == 0
    assert not [word for word in ("Secret", "987654321", "Traceback") if word in log.read_text()]


def test_a_film_that_cannot_be_kept_gets_a_failure_status(pacs, tmp_path, monkeypatch):
    small, large = write_dicom(tmp_path / "small.dcm", film()), write_dicom(tmp_path / "large.dcm", film(0, (400, 400)))

    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with listening(pacs.spool, pacs.address, "--spool-limit", 1e-4, "--wait", 60) as (port, _):
        assert status_of(port, large) == (0xA700, "the spool is at its --spool-limit")
        with monkeypatch.context() as full:
            full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
            assert "Refused: OutOfResources" in storescu(port, small).stderr
        with monkeypatch.context() as full:
            full.setattr(os, "fsync", no_room)
            assert status_of(port, small) == (0xA700, "No space left on device")
        unfiled = write_dicom(tmp_path / "unfiled.dcm", film(), StudyInstanceUID="")
        assert status_of(port, unfiled) == (0xC000, "it has no StudyInstanceUID")
        assert films_in(pacs.spool) == []
        assert status_of(port, small) == (0, "") and len(films_in(pacs.spool)) == 1


def test_an_object_over_the_limit_is_refused_or_passed_over_and_never_gathered(pacs, tmp_path, monkeypatch):
    pixels, gathered, store = np.zeros((4000, 4000), np.uint8), [], receiver._store
    monkeypatch.setattr(receiver, "MAX_OBJECT_BYTES", 5 * 10**6)
    monkeypatch.setattr(
        receiver, "_store", lambda e, spool: gathered.append(len(e.encoded_dataset())) or store(e, spool)
    )
    with listening(pacs.spool, pacs.address) as (port, _):
        assert status_of(port, write_dicom(tmp_path / "ct.dcm", pixels, Modality="CT")) == (0, "")
        for syntax in (uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian):
            file = converted(tmp_path / "film.dcm", pixels, syntax, SYNTAXES[syntax][0])
            assert status_of(port, file) == (0xC000, "it is over the limit of 5 MB")
    assert max(gathered) < 5 * 10**6 and films_in(pacs.spool) == []


def test_a_syntax_that_we_cannot_read_gives_way_to_the_senders_next_choice(pacs):
    entity = AE()
    entity.add_requested_context(uid.ComputedRadiographyImageStorage, [uid.MPEG2MPML, uid.JPEG2000Lossless])
    entity.add_requested_context(uid.VideoEndoscopicImageStorage, uid.MPEG2MPML)
    with listening(pacs.spool, pacs.address) as (port, _):
        association = entity.associate(HOST, port)
        accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
        association.release()
    assert accepted == [uid.JPEG2000Lossless, uid.MPEG2MPML]


def test_only_the_allowed_titles_may_call(pacs, caplog):
    with listening(pacs.spool, pacs.address, "--allow", "PACS,ROUTER", "--allow", "CR1") as (port, _):
        for title, status in {"ROUTER": 0, "CR1": 0, "OTHER": 1}.items():
            execute([program("echoscu"), "-aet", title, HOST, port], status)
    assert "rejected 'OTHER' at 127.0.0.1: it is not in --allow" in caplog.text


def test_a_caller_too_many_is_rejected_for_that_cause(pacs, caplog, monkeypatch):
    monkeypatch.setattr("monai_align.apps.node.receiver._MAX_CALLERS", 2)
    with listening(pacs.spool, pacs.address) as (port, _), ExitStack() as callers:
        for _ in range(2):
            callers.enter_context(socket.create_connection((HOST, port)))
        execute([program("echoscu"), "-aet", "THIRD", HOST, port], 1)
    assert "rejected 'THIRD' at 127.0.0.1: 2 others are calling" in caplog.text


def test_tls_in_both_directions(pacs, tmp_path, caplog):
    keys = make_keys(tmp_path)
    (key, certificate), view = keys["ours"], write_dicom(tmp_path / "film.dcm", film())
    options = ["--tls-cert", certificate, "--tls-key", key, "--tls-ca", certificate, "--send-ca", certificate]
    with listening(pacs.spool, pacs.address, *options) as (port, _), socket.create_connection((HOST, port)):  # silent
        assert storescu(port, view).returncode != 0
        assert storescu(port, view, "+tla", "+cf", certificate).returncode != 0
        assert storescu(port, view, "+tls", *keys["other"], "+cf", certificate).returncode != 0
        assert films_in(pacs.spool) == []
        with pacs.running("+tls", *keys["other"], "+cf", certificate):
            assert storescu(port, view, "+tls", key, certificate, "+cf", certificate).returncode == 0
            wait_for(lambda: "its certificate is not trusted" in caplog.text, 30)
            assert not any(pacs.folder.iterdir())
        with pacs.running("+tls", key, certificate, "+cf", certificate):
            assert len(settled(pacs)) == 1


def test_destinations_as_people_type_them():
    assert destination("MY PACS@[::1]:104") == ("MY PACS", "::1", 104)
    assert destination("HTTP://127.0.0.1:8042/dicom-web/studies/") == "http://127.0.0.1:8042/dicom-web"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--send-to 127.0.0.1:104", "must be AE@HOST:PORT"),
        ("--send-to PACS@127.0.0.1:99999", "a port must be"),
        ("--send-to http://me:word@127.0.0.1/", "~/.netrc"),
        ("--ae-title SEVENTEEN_LETTERS", "an AE title has"),
        ("--wait nan", "must be a number"),
        ("--tls-ca text", "need --tls-cert"),
        ("--tls-cert absent", "absent: No such file"),
        ("--tls-cert text", "text: not a certificate and its own key"),
        ("--send-ca text", "text: not a certificate"),
        ("", "can't listen on 127.0.0.1"),
    ],
)
def test_a_mistake_gets_one_line(options, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("no certificate")
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        status, _, err = cli("listen", "spool", "--port", port, "--send-to", f"PACS@{HOST}:{port}", *options.split())
    assert status in (1, 2) and message in err and err.count("\n") == 1
