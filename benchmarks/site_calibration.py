"""Run `monai-align calibrate` on some of ChestX-ray14's patients, and score both models on others.

    python benchmarks/site_calibration.py NIH OUT [--model M] [--images 600]

Both samples come from the test list, whose images are harder than those that the shipped model was calibrated on.
"""

import argparse
import json
import random
import time
from pathlib import Path

from monai_align.apps.calibration_studies import truth_reader
from monai_align.apps.calibration_text import format_rates
from monai_align.apps.cli import main as monai_align
from monai_align.data import read_datasets
from monai_align.data.splits import patient_draw
from monai_align.networks import load_network
from monai_align.networks.model_folder import find_model, read_spec
from monai_align.pipeline import see_studies
from monai_align.training.fitting import calibration_of, tag_logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--model")
    parser.add_argument("--images", type=int, default=600, help="in each sample")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    index = read_datasets(args.data)
    studies = index.split("test")
    random.Random(args.seed).shuffle(studies)
    halves: dict[bool, list] = {True: [], False: []}
    for study in studies:
        halves[patient_draw(study["patient_id"], args.seed + 100) < 0.5].append(study)
    site, others = halves[True][: args.images], halves[False][: args.images]

    args.out.mkdir(parents=True)
    table, start, calibrated = args.out / "site.jsonl", find_model(args.model), args.out / "model"
    rows = [{key: study[key] for key in ("id", "patient_id", "image", "view", "tags")} for study in site]
    table.write_text("".join(json.dumps(row) + "\n" for row in rows))
    began = time.process_time()
    if status := monai_align(["calibrate", str(table), "--out", str(calibrated), "--model", str(start)]):
        raise SystemExit(status)
    calibrating = time.process_time() - began

    network, spec = load_network(start), read_spec(start)
    began = time.process_time()
    logits, known = tag_logits(see_studies(network, spec, others), truth_reader(index, spec))
    one_pass = time.process_time() - began
    before = calibration_of(network.tag_head, spec).decide(logits, known.views)
    after = calibration_of(load_network(calibrated).tag_head, read_spec(calibrated)).decide(logits, known.views)
    print(f"\nOn {len(logits)} images of other patients:\n")
    print(format_rates(before, after, known, read_spec(calibrated)))
    print(f"\nCPU time: {calibrating:.0f} s to calibrate, {one_pass:.0f} s for one pass of the tags alone")


if __name__ == "__main__":
    main()
