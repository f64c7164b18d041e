"""How fast the review page opens a PACS export of 2,000 two-view studies, and moves on to the next study.

    python benchmarks/review_page.py

It needs MONAI Label, Chromium and the "test" extra. The images are phantoms. Most studies have no draft yet, so the
server is drafting in the background throughout.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from monai_align.data import write_phantoms

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from helpers import open_browser, running, write_dicom

STUDIES, TIMES, READING_SECONDS = 2000, 5, 5
# Milliseconds from the start of the page's loading, or from a key, until the selector finds something.
WAIT = """const [selector, key, done] = arguments, start = key ? performance.now() : 0;
if (key) dispatchEvent(new KeyboardEvent("keydown", {key}));
const look = () => document.querySelector(selector) ? done(performance.now() - start) : setTimeout(look, 5);
look();"""


def write_export(folder: Path) -> Path:
    phantoms = sorted((write_phantoms(folder / "phantoms", 0, 0, 8) / "images").glob("*_frontal.png"))
    films = [np.asarray(Image.open(file).convert("L")) for file in phantoms]
    for number in range(2 * STUDIES):
        file = folder / "export" / f"S{number // 2}" / f"IM{number}"
        write_dicom(file, films[number % len(films)], StudyInstanceUID=f"1.2.{number // 2}")
    return folder / "export"


def show(name: str, milliseconds: list[float]) -> None:
    print(f"{name}: median {statistics.median(milliseconds) / 1000:.2f} s, at most {max(milliseconds) / 1000:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["-m", "monai_align", "serve", write_export(folder)]
        with running(command, folder / "log") as client, open_browser(folder) as browser:
            opened, moved = [], []
            for _ in range(TIMES):
                browser.get(str(client.base_url))
                opened.append(browser.execute_async_script(WAIT, "#studies a", ""))
                browser.execute_async_script(WAIT, "canvas", "")
            for _ in range(TIMES):
                time.sleep(READING_SECONDS)
                moved.append(browser.execute_async_script(WAIT, "canvas", "j"))
    show(f"The list of {STUDIES:,} studies opens", opened)
    show(f"The next study shows, after {READING_SECONDS} s on the last", moved)


if __name__ == "__main__":
    main()
