"""The review page in a browser. Each test has a server and a folder of its own."""

import itertools
import json
import shutil
import threading
from contextlib import ExitStack

import numpy as np
import pytest
from browsing import cut_off, find, greys, on_paper, one, phone, place, press, second_tab, texts, until
from helpers import same_weights, wait_for, write_dicom
from PIL import Image
from review_server import (
    click,
    need_monai_label,
    read,
    save,
    serving,
    settle,
    states,
    typed,
    unpack_phantom_model,
    write,
)
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import monai_align
from monai_align.data import read_dataset
from monai_align.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CORRECTION = "The heart is enlarged. There is no pneumothorax. A zzyzx <b>bold</b>."
DRAFT = (
    "The heart is normal in size. [No pneumothorax.] There is a [small] left pleural effusion. [The bones are intact.]"
)
PLAIN = {"draft": "There is a left pleural effusion.", "draft_impression": "Left pleural effusion."}
TWO_VIEWS = "1.2.3"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    need_monai_label()
    return unpack_phantom_model(tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="module")
def images(phantoms, model):
    """Frontal phantoms, from the least urgent to the most."""
    drafts = monai_align.load(model).stream(sorted((phantoms / "images").glob("*_frontal.png")))
    by_priority = {round(draft["priority"], 2): draft["image"][0] for draft in drafts}
    return [by_priority[priority] for priority in sorted(by_priority)]


def pixels(image):
    return np.asarray(Image.open(image).convert("L"))


@pytest.fixture
def folder(images, tmp_path):
    """Four studies, of which the order by urgency is b, d, a, c."""
    (folder := tmp_path / "ward#2").mkdir()
    for name, rank in {"a": 1, "b": -1, "c": 0, "d": -2}.items():
        shutil.copy(images[rank], folder / f"{name}.png")
    return folder


@pytest.fixture
def serve(browser, folder, model, monkeypatch):
    """Starts the server, and opens a study. `keys` take the place of those of every prediction."""
    stream = Pipeline.stream

    def start(id="a", model=model, **keys):
        monkeypatch.setattr(Pipeline, "stream", lambda *given: ({**own, **keys} for own in stream(*given)))
        server = stack.enter_context(serving(folder, model, monkeypatch))
        if id:
            browser.get(server.link(id))
            settle(browser, id)
        return server

    browser.set_window_size(1280, 800)
    with ExitStack() as stack:
        yield start
        browser.execute_script("try { localStorage.clear() } catch {}")
        browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def refresh(browser):
    browser.execute_script("byId('refresh').click()")  # which leaves the focus where it is


def ranked(browser):
    wait_for(lambda: browser.execute_async_script("updateList().then(() => arguments[0](!list.waiting))"), 60)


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


def test_the_list_has_states_causes_orders_and_a_search(browser, serve, folder, images):
    (folder / "broken.png").write_bytes(b"no image")
    write_dicom(folder / "export" / "IM1", pixels(images[2]), BodyPartExamined="KNEE")
    server = serve()
    ranked(browser)
    assert states(browser) == {"broken": "unreadable", **dict.fromkeys("bdac", "to review")}
    assert texts(browser, "#studies b") == ["broken", *"bdac"]
    assert texts(browser, "#studies .probability")[1:] == [
        f"{server.infer(id).json()['priority']:.2f}" for id in "bdac"
    ]
    Select(one(browser, "#order")).select_by_value("entropy")
    assert texts(browser, "#studies b")[0] == server.client.post("/activelearning/uncertain", json={}).json()["id"]
    Select(one(browser, "#shown")).select_by_value("problem")
    one(browser, "#studies a").click()
    until(browser, "#warnings", "broken.png: is damaged")
    click(browser, "1 left out")
    until(browser, "#left-out tr", "export/IM1")
    assert "body part" in texts(browser, "#left-out tr")[0]


def test_a_row_keeps_the_focus_when_it_changes_and_moves(browser, serve):
    serve()
    ranked(browser)
    link = one(browser, "#studies a[href$='=c']")
    browser.execute_script("arguments[0].focus(); list.find('c').priority = 1; list.sort(); list.draw()", link)
    assert texts(browser, "#studies b")[0] == "c" and "1.00" in link.text
    press(browser, Keys.ENTER)
    settle(browser, "c")


def test_rows_wait_under_the_pointer_and_take_their_order_when_it_leaves(browser, serve):
    serve()
    ranked(browser)
    ActionChains(browser).move_to_element(one(browser, "#studies a")).perform()
    browser.execute_script("clearTimeout(listTimer); list.find('c').priority = 1; list.reorder()")
    assert texts(browser, "#studies b") == list("bdac")
    ActionChains(browser).move_to_element(one(browser, "#study-name")).perform()
    wait_for(lambda: texts(browser, "#studies b") == list("cbda"), 10)


def test_search_finds_a_stated_finding_by_its_name_and_no_denied_one(browser, serve):
    statements = [
        {"text": "The heart is enlarged.", "findings": ["cardiomegaly"], "state": "present", "probability": 0.9},
        {"text": "No nodule.", "findings": ["nodule"], "state": "absent", "probability": 0.01},
    ]
    serve(statements=statements, draft_impression="Enlargement of the cardiac silhouette.")
    ranked(browser)
    press(browser, Keys.ESCAPE + "/cardiomegaly")
    assert len(states(browser)) == 4
    press(browser, " nodule")
    assert states(browser) == {}


def test_a_long_list_is_drawn_in_parts_and_the_focus_goes_on_to_the_new_rows(browser, serve):
    serve()
    ranked(browser)
    many = [{"id": f"s{number}", "state": "open"} for number in range(250)]
    browser.execute_script("clearTimeout(listTimer); list.update({studies: arguments[0], waiting: 0})", many)
    for first_new, drawn in [("s100", 200), ("s200", 250)]:
        click(browser, "Show more of 250")
        assert texts(browser, "#studies :focus b") == [first_new] and len(find(browser, "#studies a")) == drawn
    browser.execute_script("list.mark('s0'); byId('search').oninput(); list.mark('s249')")
    assert texts(browser, "#studies button") == ["Show earlier"] and texts(browser, "[aria-current] b") == ["s249"]


def test_keys_and_the_back_button_move_and_the_next_study_is_drafted_ahead(browser, serve):
    serve()
    Select(one(browser, "#order")).select_by_value("listed")
    press(browser, Keys.ESCAPE + "j")
    settle(browser, "b")
    asked = "return performance.getEntriesByType('resource').filter(r => r.name.includes('?id=c&view')).length"
    times = wait_for(lambda: browser.execute_script(asked), 30)
    press(browser, "j")
    settle(browser, "c")
    assert browser.execute_script(asked) == times and browser.current_url.endswith("?study=c")
    press(browser, "k")
    settle(browser, "b")
    browser.back()
    settle(browser, "c")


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


def test_worse_weights_wait_for_the_reader_who_is_told_of_too_few_corrections(browser, serve, model, monkeypatch):
    from monailabel.utils.async_tasks import utils

    def tune_here(task, method, callback):
        server.app.train({**task["request"], "max_epochs": 1})
        task["status"] = "DONE"

    rows = [{"measure": "Sensitivity", "before": 0.4, "after": 0.1}, {"measure": "F1", "before": None, "after": 1}]
    comparison = {"worse": True, "summary": "Sensitivity fell.", "rows": rows}
    monkeypatch.setattr("monai_align.training.fine_tuning.compare", lambda *_: comparison)
    monkeypatch.setattr(utils, "_task_func", tune_here)
    server = serve()
    in_use = server.app.weights.bundle / "models"
    for id, report in {"a": CORRECTION, "b": "The heart is normal in size. [No pneumothorax.]"}.items():
        server.put_label(id, report)
    one(browser, "#open-tuning").click()
    until(browser, "#cases", "too few corrections to change a finding")
    assert "cardiomegaly, with 1 and 1" in texts(browser, "#cases")[0]
    until(browser, "#train", "Fine-tune on 2 saved reports")
    one(browser, "#train").click()
    until(browser, "#tuning-status", "Weights 2 did worse", 300)
    assert texts(browser, "#weights .heading b") == ["Weights 2", "Weights 1, in use"] and same_weights(in_use, model)
    assert texts(browser, "#weights .error") == ["Worse than weights 1. Sensitivity fell."]
    assert texts(browser, "#weights tr")[1:] == ["Sensitivity 0.40 0.10", "F1 n/a 1.00"]
    assert "zzyzx" in texts(browser, "#weights")[0]

    click(browser, "Use these")
    until(browser, "#open-tuning", "Weights 2, worse than before")
    assert not same_weights(in_use, model)
    click(browser, "Go back to these")
    until(browser, "#weights", "Weights 1, in use")
    assert same_weights(in_use, model)


def test_unsaved_text_follows_a_renamed_file_and_is_listed_if_that_goes(browser, serve, folder):
    serve()
    write(browser, "Half a")
    (folder / "a.png").rename(folder / "renamed.png")
    refresh(browser)
    settle(browser, "renamed")
    press(browser, " sentence.")
    assert typed(browser) == "Half a sentence." and states(browser)["renamed"] == "unsaved"
    (folder / "renamed.png").unlink()
    refresh(browser)
    until(browser, "#open-left-out", "1 left out")
    one(browser, "#open-left-out").click()
    until(browser, "#left-out blockquote", "Half a sentence.")


def test_a_study_that_gains_a_view_keeps_its_text_and_goes_back_to_review(browser, serve, folder, images):
    def add_view(number):
        write_dicom(folder / f"view{number}.dcm", pixels(images[number]), StudyInstanceUID=TWO_VIEWS)
        refresh(browser)
        wait_for(lambda: len(find(browser, "canvas")) == number, 30)
        settle(browser, TWO_VIEWS)

    write_dicom(folder / "view1.dcm", pixels(images[1]), StudyInstanceUID=TWO_VIEWS)
    server = serve("view1")
    write(browser, CORRECTION)
    add_view(2)
    assert typed(browser) == CORRECTION and states(browser)[TWO_VIEWS] == "unsaved"
    save(browser)
    until(browser, "#count", "1 of 5")
    add_view(3)
    assert typed(browser) == CORRECTION and "gained a view" in texts(browser, "#notices")[0]
    assert states(browser)[TWO_VIEWS] == "review again" and server.exported() == {}
    save(browser)
    until(browser, "#count", "1 of 5")


def test_text_is_never_saved_for_an_image_that_has_replaced_its_own(browser, serve, folder, images):
    server = serve(**PLAIN)
    write(browser, "Saved for the first image.")
    save(browser)
    until(browser, "#count", "1 of 4")
    write(browser, "Typed for the first image.")
    shutil.copy(images[3], folder / "a.png")
    save(browser)
    until(browser, "#notices", "for other images")
    assert typed(browser) == PLAIN["draft"] and texts(browser, "#notices blockquote")[0].startswith("Typed for")
    assert texts(browser, "#history summary") == ["Versions (1)"] and server.exported() == {}


def test_a_first_visit_goes_by_urgency_and_previous_returns_to_the_study_just_saved(browser, serve):
    browser.get(serve(None, **PLAIN).url)
    settle(browser, "b")
    Select(one(browser, "#shown")).select_by_value("open")
    one(browser, "#studies li:last-child a").click()
    for id in "cb":
        settle(browser, id)
        read(browser)
        press(browser, Keys.ENTER, control=True)
    settle(browser, "d")
    assert texts(browser, "#studies b") == ["d", "a"]
    for id in "bc":
        press(browser, "k")
        settle(browser, id)


def test_a_failed_save_names_its_own_study(browser, serve, monkeypatch):
    def fail_late(*_):
        moved_on.wait(60)
        raise OSError(28, "No space left on device")

    moved_on, server = threading.Event(), serve(**PLAIN)
    ranked(browser)
    monkeypatch.setattr("monai_align.apps.label.review.Review.as_label", fail_late)
    write(browser, CORRECTION)
    save(browser)
    press(browser, Keys.ESCAPE + "j")
    moved_on.set()
    until(browser, "#failures", "a: Not saved: No space left")
    settle(browser, "c")
    assert "Not saved" not in texts(browser, "#status")[0] and server.exported() == {}
    one(browser, "#failures a").click()
    settle(browser, "a")
    assert typed(browser) == CORRECTION and not find(browser, "#failures p")


def test_the_tuning_dialog_shows_no_progress_once_the_server_is_gone(browser, serve, monkeypatch):
    run = {"status": "RUNNING", "stage": "training", "epoch": 1, "epochs": 9, "share": 0.1, "seconds_left": 60}
    monkeypatch.setattr("monai_align.apps.label.review.tuning_state", lambda _: run)
    server = serve()
    one(browser, "#open-tuning").click()
    until(browser, "#tuning-status", "Epoch 1 of 9")
    server.stop()
    until(browser, "#tuning-status", "can't be reached")
    assert not one(browser, "#progress").is_displayed() and "%" not in texts(browser, "#open-tuning")[0]
    run = {}
    server.start()
    until(browser, "#tuning-status", "didn't go on")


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


def test_the_list_cuts_off_no_name_and_search_finds_every_saved_word(browser, serve, folder):
    names = [f"export_2024_chest_radiograph_patient_{number}_frontal_view_processed" for number in (1, 2)]
    for old, name in zip("ab", names, strict=True):
        (folder / f"{old}.png").rename(folder / f"{name}.png")
    serve(names[0])
    assert browser.execute_script(
        "return [...document.querySelectorAll('#studies b')].every(b => b.scrollWidth <= b.clientWidth)"
    )
    write(browser, CORRECTION, impression="Cardiomegaly.")
    save(browser)
    until(browser, "#studies .soft", "Cardiomegaly.")
    ranked(browser)
    press(browser, Keys.ESCAPE + "/ZZYZX")
    assert states(browser) == {names[0]: "corrected"}


@pytest.mark.parametrize("choice, kept", [("Save mine over it", "Second."), ("Take theirs", "First.")])
def test_the_second_of_two_readers_is_told_and_both_texts_stay(browser, serve, choice, kept):
    server = serve()
    write(browser, "Second.")
    server.put_label("a", "First.")
    browser.refresh()
    settle(browser, "a")
    save(browser)
    until(browser, "#status", "Not saved: someone else")
    assert texts(browser, "#notices blockquote") == ["First."]
    assert typed(browser) == "Second." and server.label("a")["report"] == "First."
    click(browser, choice)
    wait_for(lambda: not find(browser, "#notices .error"))
    assert typed(browser) == server.label("a")["report"] == kept
    one(browser, "#history summary").send_keys(Keys.ENTER)
    assert {"First.", "Second."} <= {text.split()[0] for text in texts(browser, "#versions blockquote")}
    find(browser, "#versions button")[-2].send_keys(Keys.ENTER)
    assert typed(browser) == "First."


def test_unsaved_text_outlives_a_move_a_reload_its_tab_and_a_stopped_server(browser, serve):
    server = serve()
    with second_tab(browser, server.link("b")):
        settle(browser, "b")
        write(browser, CORRECTION)
    until(browser, "#studies .state", "unsaved")
    one(browser, "#studies a[href$='=b']").send_keys(Keys.ENTER)
    settle(browser, "b")
    click(browser, "Use it")
    browser.back()
    settle(browser, "a")
    browser.forward()
    settle(browser, "b")
    server.stop()
    save(browser)
    until(browser, "#status", "Not saved: The server can't be reached")
    browser.refresh()
    server.start()
    browser.get(server.link("b"))
    settle(browser, "b")
    assert typed(browser) == CORRECTION and not find(browser, "#notices .box")
    save(browser)
    until(browser, "#count", "1 of 4")

    one(browser, "#open-tuning").click()
    one(browser, "#export").click()
    table = browser.downloads / "corrections.xlsx"
    wait_for(lambda: table.exists() and table.stat().st_size, 30)
    assert [(study["id"], study["report"][:22]) for study in read_dataset(table).studies] == [("b", CORRECTION[:22])]
