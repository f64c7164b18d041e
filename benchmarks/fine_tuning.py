"""Fine-tune on a few mostly abnormal IU X-Ray studies, as the docs do, and count false positives on unseen normal ones.

    python benchmarks/fine_tuning.py IU OUT [--model M] [--abnormal 50] [--normal 10] [--options '{"tag_epochs": 10}']

It tunes on validation studies, on which the model was not trained, and scores on the test split.
"""

import argparse
import json
import random
from pathlib import Path

import monai.bundle

from monai_align.data import read_datasets
from monai_align.locations import packaged_bundle
from monai_align.networks import load_network
from monai_align.networks.model_folder import find_model, read_spec
from monai_align.pipeline import see_studies
from monai_align.records import Study
from monai_align.training.fitting import calibration_of, tag_logits


def given_a_finding(model: Path, studies: list[Study]) -> int:
    """How many get a flagged finding, or a statement of a disease."""
    network, spec = load_network(model), read_spec(model)
    logits, known = tag_logits(see_studies(network, spec, studies), truth_of=lambda _: ())
    return int(calibration_of(network.tag_head, spec).decide(logits, known.views).any_positive().sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--model")
    parser.add_argument("--abnormal", type=int, default=50)
    parser.add_argument("--normal", type=int, default=10)
    parser.add_argument("--scored", type=int, default=150, help="test studies of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--options", type=json.loads, default={}, help="of train.json")
    args = parser.parse_args()

    index, start = read_datasets(args.data, report_tags=True), find_model(args.model)

    def sample(split: str, normal: bool, count: int) -> list[Study]:
        """Normal by the radiologists' MeSH terms, or abnormal by a finding in the report."""
        wanted = {"normal"} if normal else {finding.lower() for finding in read_spec(start).tag_findings.values()}
        studies = [study for study in index.split(split) if wanted.intersection(study["tags"])]
        return random.Random(args.seed).sample(studies, min(count, len(studies)))

    args.out.mkdir(parents=True)
    table, chosen = args.out / "reports.jsonl", sample("val", False, args.abnormal) + sample("val", True, args.normal)
    table.write_text("".join(json.dumps({key: own[key] for key in ("id", "image", "report")}) + "\n" for own in chosen))
    options = {"init_from": str(start), "dataset_dir": str(table), "output_dir": str(args.out / "run"), "meteor": False}
    monai.bundle.run(
        "training", config_file=str(packaged_bundle() / "configs" / "train.json"), **options, **args.options
    )

    for name, normal in (("normal", True), ("abnormal", False)):
        studies = sample("test", normal, args.scored)
        before, after = (given_a_finding(model, studies) for model in (start, args.out / "run"))
        change = 100 * (after - before) / len(studies)
        print(f"Of {len(studies)} {name} test studies, with a finding: {before}, then {after} ({change:+.1f} points)")


if __name__ == "__main__":
    main()
