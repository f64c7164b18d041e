"""The pages that show films, in a real browser: a study's, from invented predictions, and the reader study."""

import base64
import io
import json
import re
import time

import numpy as np
import pytest
from browsing import cut_off, find, greys, on_paper, one, phone, place, press, second_tab, texts, until
from helpers import film, wait_for, write_image, write_lines
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from monai_align.data.identifiers import Identifiers
from monai_align.imaging.pictures import data_url, glow
from monai_align.reporting.display import BRACKETS_EXPLAINED, Thresholds
from monai_align.writers.html.images import PICTURE_BYTES, film_picture, read_film
from monai_align.writers.html.study_page import write_study_page

MARKUP = "</script><img src=x onerror=document.title=1> {{ 7*7 }}"
UPRIGHT = {"projection": "frontal", "turned": 0, "inverted": False, "mirrored": False}
BOX = [0.1, 0.6, 0.4, 0.85]
SHAPE = (1100, 1000)
TAGS = {"pleural effusion": 0.71, "nodule": 0.22, "pneumothorax": 0.02, "consolidation": 0.04, "x" * 70: 0.5}
STATEMENTS = [
    {"text": "There is a right pleural effusion.", "findings": ["pleural effusion"], "state": "present"}
    | {"probability": 0.71, "view": 1, "box": BOX},
    {"text": "No pneumothorax or consolidation.", "findings": ["pneumothorax", "consolidation"], "state": "absent"}
    | {"probability": 0.04},
]
CHECKED = {
    "statements": STATEMENTS,
    "impression": "Right pleural effusion.",
    "not_excluded": ["nodule"],
    "not_assessed": ["bones", "lines and tubes"],
    "priority": 0.71,
    "views": [{**UPRIGHT, "projection": "lateral"}, {**UPRIGHT, "turned": 90, "inverted": True}],
}
THRESHOLDS = {tag: Thresholds(0.25, 0.05) for tag in list(TAGS)[:4]}
MAPS = {
    tag: [data_url(glow(np.float32(film(seed + view) / 255))) for view in (0, 1)]
    for seed, tag in enumerate(["pleural effusion", "nodule", "consolidation"])
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The same film twice: upright, and as a negative that was turned anticlockwise."""
    folder, pixels = tmp_path_factory.mktemp("films"), film(shape=SHAPE)
    Image.fromarray(pixels).save(folder / "a.png")
    Image.fromarray(255 - np.rot90(pixels)).save(folder / "b.png")
    return [str(folder / "a.png"), str(folder / "b.png")]


@pytest.fixture
def show(browser, files, tmp_path):
    def open_page(**keys):
        prediction = {"id": MARKUP, "image": files, "report": "", "tags": TAGS, "warnings": [], **keys}
        preview = {"maps": MAPS, "thresholds": THRESHOLDS}
        write_study_page(tmp_path / "study.html", prediction, preview, "model", Identifiers("", "", ""))
        browser.get((tmp_path / "study.html").as_uri())
        one(browser, "canvas")

    yield open_page
    assert browser.get_log("browser") == []


def test_the_draft_comes_first_and_each_probability_has_its_threshold(browser, show):
    draft = "Heart: [Normal.]\nPleura: There is a [small] right pleural effusion."
    show(**CHECKED, draft=draft, draft_impression="Right effusion.", check_for=["nodule"], warnings=[MARKUP])
    assert one(browser, "#draft-text").text == draft and texts(browser, "#draft-text .bracket") == [
        "[Normal.]",
        "[small]",
    ]
    assert texts(browser, "#draft p:not(.warning), #priority, #report > *")[1:] == [
        "Priority 0.71",
        "Right effusion.",
        BRACKETS_EXPLAINED,
        "nodule 0.22 < 0.25",
        "There is a right pleural effusion. 0.71 ≥ 0.25",
        "No pneumothorax or consolidation. 0.040 < 0.050",
        "nodule 0.22 < 0.25",
        "bones, lines and tubes",
    ]
    assert texts(browser, "h1, .warning") == [f"Draft report: {MARKUP}", f"Warning: {MARKUP}"]
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_statement_leads_to_its_box_its_map_and_its_probability(browser, show):
    show(**CHECKED)
    heat, frame = find(browser, ".heat")[1], find(browser, ".film")[1]
    assert not heat.is_displayed() and not find(browser, ".region.chosen")
    one(browser, "#report .lead").send_keys(Keys.ENTER)
    (left, top, width, height), (x, y, w, h) = place(browser, frame), place(browser, one(browser, ".region.chosen"))
    assert np.subtract([x, y, x + w, y + h], [left, top] * 2) / ([width, height] * 2) == pytest.approx(BOX, abs=0.005)
    assert place(browser, heat) == place(browser, frame) and heat.get_attribute("src") == MAPS["pleural effusion"][1]
    until(browser, ".caption", "Probability of pleural effusion: 0.71, stated from 0.25, ruled out below 0.050.")
    press(browser, "bh")
    assert not find(browser, ".region") and not heat.is_displayed()
    press(browser, "bh")
    assert find(browser, ".region") and heat.is_displayed()
    find(browser, "#report .lead")[1].click()
    until(browser, ".caption", "Probability of consolidation: 0.04")
    one(browser, "#not-excluded .lead").click()
    assert heat.get_attribute("src") == MAPS["nodule"][1] and not find(browser, ".region.chosen")


def test_unchecked_text_is_in_brackets_and_its_flagged_findings_lead_to_their_maps(browser, show):
    show(report="A nodule. Clear otherwise.", flagged=["Lung Lesion"])
    assert texts(browser, "#draft-text .bracket, #flagged > *") == [
        "[A nodule. Clear otherwise.]",
        "nodule 0.22 < 0.25",
    ]
    assert texts(browser, ".view .name") == ["View 1", "View 2"] and not find(browser, "#impression, #not-assessed")
    press(browser, "h")
    assert one(browser, ".heat").get_attribute("src") == MAPS["nodule"][0]


def test_an_image_that_is_no_chest_film_has_its_reason_once_and_no_probabilities(browser, show):
    reason = "No image is a chest film."
    show(
        statements=[],
        priority=0.0,
        report=reason,
        impression=reason,
        warnings=[reason],
        views=[{**UPRIGHT, "projection": "other"}] * 2,
    )
    assert texts(browser, "#draft")[0].count(reason) == 1 and not find(browser, "#tags, .lead, #priority")


def test_films_stand_upright_side_by_side_at_their_own_resolution(browser, show):
    show(**CHECKED)
    assert [(c.get_property("height"), c.get_property("width")) for c in find(browser, "canvas")] == [SHAPE] * 2
    np.testing.assert_allclose(greys(browser, 1), greys(browser, 0), atol=6)
    assert texts(browser, ".view .name") == ["Lateral", "Frontal, turned upright, stored as a negative"]
    first, second = (place(browser, frame) for frame in find(browser, ".film"))
    assert first[1] == second[1] and first[0] + first[2] <= second[0]
    one(browser, ".alone").click()
    assert place(browser, one(browser, ".film"))[2] > 1.2 * first[2] and not find(browser, "canvas")[1].is_displayed()


def test_zoom_pan_window_level_invert_and_reset(browser, show):
    show(**CHECKED)
    stage, frame, start = one(browser, ".stage"), one(browser, ".film"), np.array(greys(browser))
    whole = place(browser, frame)
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(stage), 0, -100).perform()
    assert place(browser, frame)[2] > 1.05 * whole[2]
    press(browser, "+++")
    zoomed = place(browser, frame)
    assert zoomed[2] > 2.5 * whole[2]
    ActionChains(browser).drag_and_drop_by_offset(stage, 40, 0).perform()
    assert place(browser, frame)[0] == pytest.approx(zoomed[0] + 40, abs=1)
    press(browser, Keys.ARROW_RIGHT)
    assert place(browser, frame)[0] == pytest.approx(zoomed[0] - 20, abs=1)

    press(browser, "i")
    np.testing.assert_allclose(greys(browser), 255 - start, atol=1)
    press(browser, "i")
    ActionChains(browser).key_down(Keys.SHIFT).drag_and_drop_by_offset(stage, 100, 0).key_up(Keys.SHIFT).perform()
    assert np.std(greys(browser)) == pytest.approx(start.std() / 2, rel=0.05)
    press(browser, "r")
    one(browser, "[name=level]").send_keys(Keys.PAGE_UP)
    assert np.mean(greys(browser)) < start.mean() - 20
    press(browser, "r")
    assert greys(browser) == start.tolist() and place(browser, frame) == pytest.approx(whole)


def test_the_study_page_fits_a_phone_and_prints(browser, show):
    show(**CHECKED)
    with phone(browser):
        one(browser, "summary").click()
        assert cut_off(browser) == [] and texts(browser, "#tags td.number")[:2] == ["0.71", "0.25"]
        assert place(browser, one(browser, ".film"))[2] > 150
    with on_paper(browser):
        shown = [one(browser, part).is_displayed() for part in ("canvas", "#impression", "#not-assessed", ".tools")]
        assert shown == [True, True, True, False]
    assert len(re.findall(rb"/Type /Page\b", base64.b64decode(browser.print_page()))) == 1


def test_a_picture_gives_up_resolution_only_to_stay_small_and_says_so(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (1500, 1500), np.uint8)).save(tmp_path / "noise.bmp")
    picture = film_picture(str(tmp_path / "noise.bmp"), 0, None)
    content = base64.b64decode(picture["url"].partition(",")[2])
    assert PICTURE_BYTES / 2 < len(content) <= PICTURE_BYTES
    assert picture["name"] == f"View 1, at {Image.open(io.BytesIO(content)).width / 1500:.0%} of its size"


def test_a_served_film_keeps_every_grey_of_twelve_bits(tmp_path):
    ramp = np.random.default_rng(0).permutation(4096).astype(np.uint16).reshape(64, 64)
    Image.fromarray(ramp).save(tmp_path / "deep.png")
    values = read_film(str(tmp_path / "deep.png")).values
    assert np.array_equal(values.argsort(axis=None), ramp.argsort(axis=None)) and len(np.unique(values)) == 4096


@pytest.fixture
def reader_study(browser, cli, tmp_path, request):
    """Open in the browser, with reader A at the first of six cases."""
    write_image(tmp_path / "a.png")
    for name in ("ours", "theirs"):
        rows = [{"id": f"case{i}", "report": f"{name} {request.node.name}", "image": ["a.png"]} for i in range(6)]
        views = {"views": [{**UPRIGHT, "turned": 90}]} if name == "ours" else {}
        write_lines(tmp_path / f"{name}.jsonl", [row | views for row in rows])
    page, files = tmp_path / "study.html", [tmp_path / "ours.jsonl", tmp_path / "theirs.jsonl"]
    assert cli("hit-study", *files, "--out", page, "--key", tmp_path / "key.json")[0] == 0
    browser.get(page.as_uri())
    until(browser, "#status", "Case 1")
    one(browser, "#reader").send_keys("A", Keys.TAB)
    yield page.as_uri()
    assert browser.get_log("browser") == []


def stored_answers(browser):
    return json.loads(browser.execute_script("return localStorage.getItem(STORE)"))["answers"]


def test_two_tabs_of_a_reader_study_keep_all_answers(browser, reader_study):
    with second_tab(browser, reader_study) as (first, second):
        until(browser, "#status", "Case 1")
        browser.switch_to.window(first)
        press(browser, "13")
        browser.switch_to.window(second)
        until(browser, "#status", "Case 1 of 6; 2 answered")
        press(browser, "jjj2")
        one(browser, "#reader").send_keys("2", Keys.TAB)
        one(browser, "#right").click()
    press(browser, "1")
    answers = stored_answers(browser)
    assert answers["by A"] == ["left", "right", "left", "tie", None, None] and answers["by A2"][0] == "right"


def test_a_double_click_answers_one_case(browser, reader_study):
    ActionChains(browser).double_click(one(browser, "#left")).perform()
    until(browser, "#status", "Case 2 of 6; 1 answered")
    press(browser, "33")
    time.sleep(0.6)
    press(browser, "3")
    assert stored_answers(browser)["by A"] == ["left", "right", "right", None, None, None]


def test_a_reader_study_has_the_viewer_and_fits_a_phone(browser, reader_study):
    for _ in range(5):  # on whichever side the system stands that knows the turn
        assert one(browser, "canvas").get_property("width") == len(film())
        press(browser, "j")
    one(browser, "canvas")
    start = np.array(greys(browser))
    one(browser, "[name=invert]").click()
    np.testing.assert_allclose(greys(browser), 255 - start, atol=1)
    with phone(browser):
        assert cut_off(browser) == []


def load_answers(browser, path, reader, answers):
    path.write_text(json.dumps({"study": browser.execute_script("return STUDY"), "reader": reader, "answers": answers}))
    one(browser, "#load").send_keys(str(path))


def test_a_loaded_file_s_corrections_win_and_can_be_undone(browser, reader_study, tmp_path):
    press(browser, "132")
    load_answers(browser, tmp_path / "later.json", "a", ["right", "right", None, "left", None, None])
    until(browser, "#status", "replaced this browser's in 1 case")
    assert stored_answers(browser)["by A"] == ["right", "right", "tie", "left", None, None]
    one(browser, "#undo").click()
    assert stored_answers(browser)["by A"] == ["left", "right", "tie", "left", None, None]


def enter_name(browser, name):
    one(browser, "#reader").send_keys(Keys.CONTROL, "a", Keys.NULL, name, Keys.TAB)


def test_a_reader_is_known_in_any_case_and_keeps_their_tab(browser, reader_study):
    enter_name(browser, "Dr Lee")
    press(browser, "1")
    with second_tab(browser, reader_study):
        until(browser, "#status", "1 answered")
        enter_name(browser, "dr  lee")
        until(browser, "#status", "1 answered")
        enter_name(browser, "李医生")
        one(browser, "#tie").click()
        one(browser, "#save").click()
        wait_for((browser.downloads / "answers-李医生.json").exists, 30)
    browser.refresh()
    until(browser, "#status", "1 answered")
    assert one(browser, "#reader").get_property("value") == "Dr Lee"


def test_answers_are_there_after_a_reload_and_storage_is_not_opened_early(browser, reader_study):
    """Opened early, it is empty about one time in a hundred: too seldom for a test to wait for."""
    watch = """const steps = window.steps = [], listen = addEventListener, storage = Storage.prototype.getItem;
        indexedDB.databases = () => IDBFactory.prototype.databases.call(indexedDB).then(() => steps.push("ready"));
        window.addEventListener = (type, ...rest) => { type === "storage" && steps.push("listen"); listen(type, ...rest); };
        Storage.prototype.getItem = function (key) { steps.push("read"); return storage.call(this, key); };"""
    press(browser, "13")
    script = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": watch})
    browser.refresh()
    browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", script)
    until(browser, "#status", "Case 3 of 6; 2 answered")
    assert browser.execute_script("return window.steps") == ["ready", "listen", "read"]


def test_a_skipped_case_is_come_back_to(browser, reader_study):
    press(browser, "1j3j1n")
    until(browser, "#status", "Case 2 of 6")
    press(browser, "jjjj2")
    until(browser, "#status", "Case 2 of 6; 4 answered")


def shown_cases(cli, folder, ours, theirs):
    files = [
        write_lines(folder / f"{name}.jsonl", [{"id": str(i), **row} for i in range(6)])
        for name, row in [("ours", ours), ("theirs", theirs)]
    ]
    assert cli("hit-study", *files, "--out", folder / "study.html", "--key", folder / "key.json")[0] == 0
    return json.loads(re.search(r"CASES = (.*);", (folder / "study.html").read_text())[1])


def test_neither_images_nor_typography_give_a_system_away(cli, tmp_path):
    write_image(tmp_path / "a.png")
    ours = {"report": "No mass.", "draft": "1. No PTX\n2. [Effusions, L > R]", "image": ["moved.png"]}
    cases = shown_cases(cli, tmp_path, ours, {"report": "no ptx . effusions , l > r .", "image": ["a.png"]})
    assert {(len(case["pictures"]), case["left"], case["right"]) for case in cases} == {
        (1, "No PTX. Effusions, L > R.", "No PTX. Effusions, L > R.")
    }


@pytest.mark.parametrize("blocked", ["--out", "--key"])
def test_a_study_that_cannot_be_written_leaves_nothing_behind(cli, tmp_path, blocked):
    file = write_lines(tmp_path / "ours.jsonl", [{"id": "1", "report": "No mass.", "reference": "Normal."}])
    outputs = {"--out": tmp_path / "study.html", "--key": tmp_path / "key.json", blocked: file / "inside"}
    assert cli("hit-study", file, file, *(word for pair in outputs.items() for word in pair))[0] == 1
    assert list(tmp_path.iterdir()) == [file]
