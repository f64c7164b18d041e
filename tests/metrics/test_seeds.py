import json

import numpy as np
import pytest
from helpers import write_lines

REFERENCES = ["The heart is enlarged.", "There is a pleural effusion.", "The lungs are clear."] * 8


def run_file(path, right, references=REFERENCES):
    rows = [
        {"id": str(i), "report": text if i < right else "Normal.", "reference": text}
        for i, text in enumerate(references)
    ]
    return write_lines(path, rows)


@pytest.fixture
def runs(tmp_path):
    return [run_file(tmp_path / f"seed{right}.jsonl", right) for right in (24, 18, 3)]


def test_several_files_give_the_mean_and_sample_deviation_of_each_score(runs, cli):
    alone = [json.loads(cli("score", file, "--json", "--no-meteor")[1]) for file in runs]
    summary = json.loads(cli("score", *runs, "--json", "--no-meteor", "--against", runs[2])[1])
    for name in ("micro_f1", "bleu_4", "rouge_l"):
        values = [result[name] for result in alone]
        assert summary["mean"][name] == pytest.approx(np.mean(values))
        assert summary["std"][name] == pytest.approx(np.std(values, ddof=1))
        assert summary["gain"]["mean"][name] == pytest.approx(np.mean(values) - values[2])
    assert summary["mean"]["meteor"] is None and list(summary["runs"]) == list(map(str, runs))
    text = cli("score", *runs, "--no-meteor")[1]
    assert f"{summary['mean']['micro_f1']:.3f} ± {summary['std']['micro_f1']:.3f}" in text
    assert text.splitlines()[-1].startswith("2 of 3 runs beat the blind baselines")


def test_runs_that_can_t_be_averaged_are_refused(runs, tmp_path, cli):
    other = run_file(tmp_path / "other.jsonl", 5, REFERENCES[:-1])
    assert "other.jsonl: has other studies" in cli("score", runs[0], other, "--no-meteor")[2]
    assert "given twice" in cli("score", *runs, runs[0])[2]
    assert "for one file" in cli("score", *runs, "--html", tmp_path / "a.html")[2]
