"""The paper's Table 2, then our additions one by one, under one budget. It prints a Markdown table.

    python benchmarks/paper_tables.py IU_FOLDER TAG_MODEL OUTPUT_FOLDER [--epochs N]

TAG_MODEL is the tag stage of the small overlay, whose frozen backbone and tag head every row shares. Each row trains
the rest through the bundle, keeps its best epoch on validation, and is scored once on the test split. Run it again to
go on after an interruption.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from monai_align.data import read_dataset
from monai_align.data.score_files import read_predictions
from monai_align.metrics import score_predictions

CONFIGS = Path(__file__).resolve().parent.parent / "bundle" / "configs"
PLAIN: dict[str, object] = {
    f"architecture#{name}": False for name in ("region_positions", "tag_states", "known_phrases")
}
PLAIN |= {"decoding#samples": 0, "decoding#min_length": 1}
AHA = {**PLAIN, "architecture#multi_grained": False}
#: For each row: the run that it needs, that run's options, and the evaluation's.
ROWS = {
    "Baseline": ("baseline", {**PLAIN, "architecture#num_rounds": 0}, {}),
    **{f"AHA, N = {n}": (f"aha{n}", {**AHA, "architecture#num_rounds": n}, {}) for n in (1, 2, 3, 4)},
    "AHA + MGT": ("mgt", PLAIN, {}),
    "+ tag states, positions, 32 words at least": ("ours", {}, {"beam_size": 3}),
    "+ known phrases, choice among samples": ("ours", {}, {}),
}
COLUMNS = {"bleu_1": "BLEU-1", "bleu_4": "BLEU-4", "meteor": "METEOR", "rouge_l": "ROUGE-L", "micro_f1": "Finding F1"}


def bundle(verb: str, configs: list[str], **options: object) -> None:
    files = json.dumps([str(CONFIGS / f"{name}.json") for name in configs])
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    command = [sys.executable, "-m", "monai.bundle", "run", verb, "--config_file", files, "--resume", "true", *flags]
    subprocess.run([*command, "--meteor", "false"], check=True, stdout=sys.stderr)


def cells(scores: dict, sign: str = "") -> list[str]:
    def cell(name: str) -> str:
        if scores[name] is None:
            return "n/a"
        low, high = scores["intervals"][name]
        return f"{scores[name]:{sign}.3f}" + f" ({low:.3f} to {high:.3f})" * (name in ("bleu_4", "micro_f1"))

    return list(map(cell, COLUMNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("tag_model")
    parser.add_argument("output", type=Path)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()
    shared = {"dataset_dir": args.dataset, "init_from": args.tag_model, "cache_dir": args.output / "cache"}
    shared |= {"tag_epochs": 0, "max_epochs": args.epochs, "val_interval": 1, "architecture#input_check": False}
    files = {}
    for number, (name, (run, training, evaluation)) in enumerate(ROWS.items()):
        if not (args.output / run / "model").exists():
            bundle("training", ["train", "small"], output_dir=args.output / run, **shared, **training)
        files[name] = (folder := args.output / run / f"test{number}") / "predictions.jsonl"
        if not (folder / "scores.json").exists():
            options = {"dataset_dir": args.dataset, "model_dir": args.output / run, "html": "false", **evaluation}
            bundle("evaluating", ["evaluate"], output_dir=folder, **options)

    reports = [study["report"] for study in read_dataset(args.dataset).split("train")]
    rows, baseline = [], read_predictions(files["Baseline"])
    for name, file in files.items():
        result = score_predictions(read_predictions(file), training_reports=reports, protocol="r2gen", against=baseline)
        gain = cells(result["against"]["gain"], "+")[1]
        rows.append(
            [name, *cells(result), result["distinct_reports"], "yes" if result["beats_blind_baselines"] else "no", gain]
        )
    rows += [[f"Blind: {name.replace('_', ' ')}", *cells(own), "", "", ""] for name, own in result["baselines"].items()]
    header = ["", *COLUMNS.values(), "Distinct", "Beats blind", "BLEU-4 minus Baseline's"]
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
