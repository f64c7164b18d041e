"""One study on the review page: its images, and confirming its draft."""

import itertools
import json
import shutil

import numpy as np
import pytest
from browsing import cut_off, find, greys, on_paper, one, phone, place, press, texts, until
from helpers import wait_for, write_dicom
from PIL import Image
from review_server import (
    CORRECTION,
    PLAIN,
    TWO_VIEWS,
    click,
    pixels,
    ranked,
    read,
    save,
    settle,
    states,
    typed,
    write,
)
from selenium.webdriver import ActionChains, Keys

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

DRAFT = (
    "The heart is normal in size. [No pneumothorax.] There is a [small] left pleural effusion. [The bones are intact.]"
)


def selected(browser):
    return browser.execute_script(
        "const f = document.activeElement; return f.value?.slice(f.selectionStart, f.selectionEnd)"
    )


def test_a_study_shows_its_views_the_draft_of_both_and_its_evidence(browser, serve, folder, images):
    for number in (1, 2):
        write_dicom(
            folder / "export" / f"IM{number}", pixels(images[-number]), StudyInstanceUID=TWO_VIEWS, AccessionNumber="A7"
        )
    draft = serve(TWO_VIEWS).infer(TWO_VIEWS).json()
    assert typed(browser) == draft.get("draft", draft["report"]) and texts(browser, "#study-name") == ["Accession A7"]
    assert typed(browser, "#your-impression") == draft.get("draft_impression", draft["impression"]) != ""
    assert texts(browser, "#report .words") == [statement["text"] for statement in draft["statements"]] != []
    assert texts(browser, "#priority") == [f"Priority {draft['priority']:.2f}"]
    assert len(find(browser, "canvas")) == 2 and greys(browser, 0) != greys(browser, 1)
    press(browser, "h")
    assert [heat.is_displayed() for heat in find(browser, ".heat")] == [True, True]
    with phone(browser):
        assert cut_off(browser) == []
        one(browser, "#open-tuning").click()
        assert cut_off(browser) == []
        press(browser, Keys.ESCAPE)
    with on_paper(browser):
        assert texts(browser, "#printed-text") == [f"{typed(browser)} (Not saved)"]
        assert not one(browser, "#list").is_displayed() and one(browser, "canvas").is_displayed()


def test_a_double_click_accepts_one_draft(browser, serve):
    server = serve(**PLAIN)
    read(browser)
    ActionChains(browser).double_click(one(browser, "#save-next")).perform()
    settle(browser, "b")
    assert states(browser)["a"] == "accepted" and list(server.exported()) == ["a"]
    assert server.label("a").items() >= {"report": PLAIN["draft"], "accepted": True}.items()


def test_tab_goes_through_the_brackets_and_enter_confirms_one(browser, serve):
    server = serve(draft=DRAFT, draft_impression="[Small] left pleural effusion.")
    assert texts(browser, "#editor mark") == ["[No pneumothorax.]", "[small]", "[The bones are intact.]", "[Small]"]
    press(browser, Keys.TAB * 4)
    assert selected(browser) == "[Small]"
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB * 3).key_up(Keys.SHIFT).perform()
    assert selected(browser) == "[No pneumothorax.]"
    press(browser, Keys.ENTER)
    assert selected(browser) == "[small]" and texts(browser, "#bracket-hint")[0].startswith("3 to confirm")
    press(browser, Keys.ENTER * 3 + Keys.TAB)
    assert browser.switch_to.active_element.tag_name != "textarea"
    save(browser)
    until(browser, "#status", "Saved")
    confirmed = {"report": DRAFT.replace("[", "").replace("]", ""), "impression": "Small left pleural effusion."}
    assert server.exported()["a"].items() >= {**confirmed, "review": "accepted"}.items()


def test_accepting_with_open_brackets_asks_and_saves_nothing_unconfirmed(browser, serve):
    server = serve(draft=DRAFT, draft_impression="Left pleural effusion.")
    save(browser)
    until(browser, "#unconfirmed", "[No pneumothorax.] [small] [The bones are intact.]")
    press(browser, Keys.ENTER)
    wait_for(lambda: selected(browser) == "[No pneumothorax.]", 10)
    assert server.exported() == {}
    save(browser)
    press(browser, "l")
    until(browser, "#status", "Saved")
    left = "The heart is normal in size. There is a left pleural effusion."
    assert server.label("a")["report"] == server.exported()["a"]["report"] == left
    browser.refresh()
    settle(browser, "a")
    assert typed(browser) == DRAFT
    press(browser, "e" + Keys.ENTER)
    save(browser)
    press(browser, "c")
    wait_for(lambda: "bones" in server.label("a")["report"], 10)
    assert "[" not in typed(browser) and server.exported()["a"]["review"] == "accepted"


def test_a_model_without_evidence_has_nothing_to_accept_unconfirmed(browser, serve, model, tmp_path):
    spec = json.loads((shutil.copytree(model, tmp_path / "unchecked") / "model.json").read_text())
    (tmp_path / "unchecked" / "model.json").write_text(json.dumps({**spec, "evidence": {}}))
    serve(model=tmp_path / "unchecked")
    assert " ".join(texts(browser, ".field:has(#text) mark")) == typed(browser) != ""
    save(browser)
    until(browser, "#open-brackets", "not confirmed")
    assert one(browser, "#confirm-all").is_displayed() and not one(browser, "#leave-open").is_displayed()


def test_a_corrected_study_opens_with_the_reader_s_text_first_and_in_sight(browser, serve):
    server = serve(None)
    server.put_label("b", CORRECTION)
    browser.get(server.link("b"))
    settle(browser, "b")
    fields, evidence, actions = (place(browser, one(browser, own)) for own in ("#editor", "#report", ".actions"))
    assert typed(browser) == CORRECTION and fields[1] > 0 and fields[1] + fields[3] < min(evidence[1], actions[1])


def test_the_model_s_impression_is_not_saved_beside_findings_that_the_reader_has_changed(browser, serve):
    server = serve(**PLAIN)
    write(browser, "No pleural effusion.", impression=None)
    assert typed(browser, "#your-impression") == "[Left pleural effusion.]"
    save(browser)
    until(browser, "#old-impression", "you have changed the findings")
    assert not one(browser, "#confirm-all").is_displayed()
    press(browser, "l")
    until(browser, "#status", "Saved")
    assert server.label("a")["impression"] == server.exported()["a"]["impression"] == ""


def test_a_review_can_be_withdrawn(browser, serve):
    server = serve(**PLAIN)
    write(browser, CORRECTION)
    save(browser)
    until(browser, "#count", "1 of 4")
    click(browser, "Withdraw")
    until(browser, "#status", "Withdrawn")
    assert typed(browser) == PLAIN["draft"] and states(browser)["a"] == "to review" and server.exported() == {}
    one(browser, "#history summary").send_keys(Keys.ENTER)
    assert texts(browser, "#versions blockquote")[0].startswith(CORRECTION)


def test_a_rejected_image_shows_no_figures_and_a_note_on_it_is_not_trained_on(browser, serve, folder):
    shutil.rmtree(folder)
    folder.mkdir()
    Image.fromarray(np.uint8(255 * (np.indices((128, 128)) // 16).sum(0) % 2)).save(folder / "photo.png")
    server = serve("photo", model=None)
    ranked(browser)
    assert states(browser) == {"photo": "rejected"} and typed(browser) == ""
    assert not any(texts(browser, ".probability, #priority, #tags")) and "chest" in texts(browser, "#warnings")[0]
    write(browser, "A photograph. No pneumothorax.")
    save(browser)
    until(browser, "#status", "Saved")
    assert server.exported() == {} and server.client.get("/datastore/", params={"output": "train"}).json() == []
    assert "no saved correction" in server.client.post("/train/monai_align", params={"run_sync": True}).text


def test_box_labels_stay_apart_and_choosing_a_statement_keeps_the_zoom(browser, serve):
    findings = {"pleural effusion": 0.7, "lung opacity": 0.71, "nodule": 0.72}
    statements = [
        {"text": f"{tag}.", "findings": [tag], "state": "present", "probability": 0.9, "box": [0.02, top, 0.2, 0.9]}
        for tag, top in findings.items()
    ]
    serve(statements=statements)
    for keys in ("", "++++"):
        press(browser, keys)
        labels = [place(browser, label) for label in find(browser, ".region span")]
        assert len(labels) == 3 and all(abs(a[1] - b[1]) >= a[3] - 1 for a, b in itertools.combinations(labels, 2))
    one(browser, "#report .lead").click()
    (x, y, w, h), (left, top, across, down) = (place(browser, one(browser, own)) for own in (".chosen", ".stage"))
    assert left < x + w / 2 < left + across and top < y + h / 2 < top + down
    assert place(browser, one(browser, "canvas"))[2] > 2 * min(across, down)
