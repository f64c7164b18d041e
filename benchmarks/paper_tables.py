"""The paper's Table 2, then our additions one by one, under one budget. It prints two Markdown tables.

    python benchmarks/paper_tables.py IU_FOLDER TAG_MODEL OUTPUT_FOLDER [--epochs N]

TAG_MODEL is the tag stage of the small overlay, whose frozen backbone and tag head every row shares. Each row trains
the rest through the bundle, keeps its last epoch, and is scored once on the test split. Run it again to go on after an
interruption.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from monai_align.data import read_dataset
from monai_align.data.score_files import read_predictions
from monai_align.metrics import score_predictions
from monai_align.networks.model_folder import load_network, read_spec, save_model

CONFIGS = Path(__file__).resolve().parent.parent / "bundle" / "configs"
PLAIN: dict[str, object] = {
    f"architecture#{name}": False for name in ("region_positions", "tag_states", "known_phrases")
}
PLAIN |= {"decoding#samples": 0, "decoding#compose": False, "decoding#min_length": 1}
#: Each run's options, over those of the small overlay.
RUNS: dict[str, dict[str, object]] = {
    "baseline": {**PLAIN, "architecture#num_rounds": 0},
    **{f"aha{n}": {**PLAIN, "architecture#multi_grained": False, "architecture#num_rounds": n} for n in (1, 2, 3, 4)},
    "mgt": PLAIN,
    "mgt_again": {**PLAIN, "seed": 1},
    "ours": {},
}


class Row(NamedTuple):
    name: str
    run: str
    rival: int | None  # the number of the row that it is compared with
    published: float | None = None  # the paper's BLEU-4
    decoding: dict[str, object] | None = None  # changes to the run's own


ROWS = [
    Row("Baseline", "baseline", None, 0.138),
    Row("AHA, N = 1", "aha1", 0, 0.159),
    Row("AHA, N = 2", "aha2", 1, 0.163),
    Row("AHA, N = 3", "aha3", 2, 0.164),
    Row("AHA, N = 4", "aha4", 3, 0.160),
    Row("AHA + MGT", "mgt", 3, 0.173),
    Row("AHA + MGT, another seed", "mgt_again", 5),
    Row("+ 32 words at least", "mgt", 5, decoding={"min_length": 32}),
    Row("+ tag states, positions", "ours", 7, decoding={"samples": 0, "compose": False}),
    Row("+ 16 drafts in known phrases", "ours", 8, decoding={"compose": False}),
    Row("+ composing", "ours", 9),
]
COLUMNS = {f"bleu_{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)}
COLUMNS |= {"meteor": "METEOR", "rouge_l": "ROUGE-L", "micro_f1": "Finding F1"}


def bundle(verb: str, configs: list[str], **options: object) -> None:
    files = json.dumps([str(CONFIGS / f"{name}.json") for name in configs])
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    command = [sys.executable, "-m", "monai.bundle", "run", verb, "--config_file", files, "--resume", "true", *flags]
    subprocess.run([*command, "--meteor", "false"], check=True, stdout=sys.stderr)


def predictions(number: int, args: argparse.Namespace) -> list[dict[str, Any]]:
    """A row's reports for the test split, after whatever training it still needs."""
    row = ROWS[number]
    model, folder = args.output / row.run / "model", args.output / row.run / f"test{number}"
    if not model.exists():
        shared = {"dataset_dir": args.dataset, "init_from": args.tag_model, "cache_dir": args.output / "cache"}
        shared |= {"tag_epochs": 0, "max_epochs": args.epochs, "architecture#input_check": False}
        bundle("training", ["train", "small"], output_dir=model.parent, **shared, **RUNS[row.run])
    if not (folder / "scores.json").exists():
        if row.decoding:
            spec, weights = read_spec(model), load_network(model).state_dict()
            save_model(
                model := model.with_name(f"model{number}"),
                replace(spec, decoding=spec.decoding | row.decoding),
                weights,
            )
        bundle("evaluating", ["evaluate"], dataset_dir=args.dataset, model_dir=model, output_dir=folder, html="false")
    return read_predictions(folder / "predictions.jsonl")


def cell(scores: dict[str, Any], name: str, sign: str = "") -> str:
    if scores[name] is None:
        return "n/a"
    low, high = scores["intervals"][name]
    return f"{scores[name]:{sign}.3f}" + f" ({low:.3f} to {high:.3f})" * (name in ("bleu_4", "micro_f1"))


def show(header: list[str], rows: list[list[Any]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("tag_model")
    parser.add_argument("output", type=Path)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args()
    written = [predictions(number, args) for number in range(len(ROWS))]
    reports = [study["report"] for study in read_dataset(args.dataset).split("train")]
    scores, gains = [], []
    for row, own in zip(ROWS, written, strict=True):
        against = None if row.rival is None else written[row.rival]
        result = score_predictions(own, training_reports=reports, protocol="r2gen", against=against)
        sees = "yes" if result["beats_blind_baselines"] else "no"
        scores.append([row.name, *(cell(result, name) for name in COLUMNS), result["distinct_reports"], sees])
        if row.rival is not None:
            rival, gain = ROWS[row.rival], result["against"]["gain"]
            theirs = f"{row.published - rival.published:+.3f}" if row.published and rival.published else ""
            gains.append([row.name, rival.name, theirs, cell(gain, "bleu_4", "+"), cell(gain, "micro_f1", "+")])
    for name, blind in result["baselines"].items():
        scores.append([f"Blind: {name.replace('_', ' ')}", *(cell(blind, name) for name in COLUMNS), "", ""])
    show(["", *COLUMNS.values(), "Distinct", "Beats blind"], scores)
    show(["This", "minus this", "The paper's BLEU-4", "Our BLEU-4", "Our finding F1"], gains)


if __name__ == "__main__":
    main()
