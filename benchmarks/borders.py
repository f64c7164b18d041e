"""How many images get other flagged findings once a frame is put around them.

python benchmarks/borders.py DATA [--images 40] [--skip 0]     the first view of each validation study
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import monai_align
from monai_align.data import read_dataset
from monai_align.imaging.reading import read_radiograph

#: The grey of each frame and the standard deviation of its noise, from 0 to 255.
FRAMES = {"noisy white frame": (250, 3), "noisy dark frame": (6, 3), "margin with letters": (0, 0)}


def framed(film: np.ndarray, frame: str, rng: np.random.Generator) -> Image.Image:
    """With a tenth of its height added on each side."""
    margin = len(film) // 10
    pixels = rng.normal(*FRAMES[frame], np.add(film.shape, 2 * margin)).round().clip(0, 255)
    pixels[margin:-margin, margin:-margin] = film
    image = Image.fromarray(pixels.astype(np.uint8))
    if frame == "margin with letters":
        draw, font = ImageDraw.Draw(image), ImageFont.load_default(margin // 2)
        draw.text((margin // 5, margin // 5), "PORTABLE AP ERECT 12:30", 255, font)
        draw.text((image.width - margin // 2, image.height // 3), "L", 255, font, anchor="mm")
        draw.text((image.width // 2, image.height - margin // 2), "W 2048 L 1024", 255, font, anchor="mm")
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a data set of 8-bit images")
    parser.add_argument("--images", type=int, default=40)
    parser.add_argument("--skip", type=int, default=0)
    args = parser.parse_args()
    studies = read_dataset(args.data, purpose="inference").split("val")[args.skip :][: args.images]
    files = [study["image"][0] for study in studies]
    model, rng = monai_align.load(beam_size=1), np.random.default_rng(0)
    bare = [prediction["flagged"] for prediction in model.stream(files)]
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch, f"{number}.png") for number in range(len(files))]
        for frame in FRAMES:
            for file, copy in zip(files, copies, strict=True):
                framed(read_radiograph(file).pixels, frame, rng).save(copy)
            changed = sum(new["flagged"] != old for new, old in zip(model.stream(copies), bare, strict=True))
            print(f"{frame}: {changed} of {len(files)} change")


if __name__ == "__main__":
    main()
