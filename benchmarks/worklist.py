"""How long a worklist of invented studies takes to write, and its page to open, sort and filter in Chromium.

python benchmarks/worklist.py [--studies 5000]
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from selenium import webdriver

from monai_align.records import Prediction, Study
from monai_align.writers.worklist.file import WorklistFile
from monai_align.writers.worklist.page import INDEX, write_worklist_page
from monai_align.writers.worklist.rows import Worklist

TAGS = [f"finding {number}" for number in range(54)]
ACTIONS = {
    "Sort by patient": "document.querySelector('[data-key=patient] button').click()",
    "Search": "const box = byId('search'); box.value = box.value ? '' : 'p1'; box.dispatchEvent(new Event('input'))",
}
# The time runs until the next frame has been drawn.
TIMED = "const start = performance.now(); {}; requestAnimationFrame(() => setTimeout(() => arguments[0]({})))"


def invented(count: int) -> Worklist:
    rng = random.Random(0)
    studies: list[Study] = [
        {"id": str(number), "image": [], "accession": f"{number:010}", "patient_id": f"P{rng.randrange(count)}"}
        for number in range(count)
    ]
    worklist = Worklist(studies, TAGS)
    for study in studies:
        prediction: Prediction = {
            "id": study["id"],
            "report": "There is a sentence about the image. " * 6,
            "impression": "There is a sentence about the image. " * 2,
            "not_excluded": rng.sample(TAGS, 3),
            "statements": [
                {"text": "A sentence.", "findings": [tag], "state": "present", "probability": 0.7, "origin": "fixed"}
                for tag in rng.sample(TAGS, rng.randrange(3))
            ],
            "priority": rng.random(),
            "tags": {tag: rng.random() for tag in TAGS},
            "warnings": [],
        }
        worklist.add(prediction)
    return worklist


def time_page(page: Path) -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-background-networking", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        openings = []
        for _ in range(5):
            browser.get("about:blank")
            browser.get(page.as_uri())
            openings.append(browser.execute_async_script(TIMED.format("", "performance.now()")))
        print(f"Open the page: {statistics.median(openings):.0f} ms")
        for name, action in ACTIONS.items():
            script = TIMED.format(action, "performance.now() - start")
            print(f"{name}: {statistics.median(browser.execute_async_script(script) for _ in range(5)):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=5000)
    worklist = invented(parser.parse_args().studies)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        savers = {name: WorklistFile(folder / name, "model").save for name in ("list.csv", "list.xlsx")}
        for name, save in {**savers, INDEX: partial(write_worklist_page, folder)}.items():
            start = time.process_time()
            save(worklist)
            seconds, megabytes = time.process_time() - start, (folder / name).stat().st_size / 1e6
            print(f"Write {name}: {seconds:.1f} s of CPU, {megabytes:.1f} MB")
        time_page(folder / INDEX)


if __name__ == "__main__":
    main()
