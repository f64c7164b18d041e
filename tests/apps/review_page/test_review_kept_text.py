"""A reader's text outlives changed files, a failed save and another reader."""

import shutil
import threading

import pytest
from browsing import find, one, press, second_tab, texts, until
from helpers import wait_for, write_dicom
from review_server import (
    CORRECTION,
    PLAIN,
    TWO_VIEWS,
    click,
    pixels,
    ranked,
    save,
    settle,
    states,
    typed,
    write,
)
from selenium.webdriver import Keys

from monai_align.data import read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def refresh(browser):
    browser.execute_script("byId('refresh').click()")  # which leaves the focus where it is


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
