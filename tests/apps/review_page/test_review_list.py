"""The list of studies, and the ways from one study to another."""

import pytest
from browsing import find, one, press, texts, until
from helpers import wait_for, write_dicom
from review_server import (
    CORRECTION,
    PLAIN,
    click,
    pixels,
    ranked,
    read,
    save,
    settle,
    states,
    write,
)
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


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
