"""Two real processes, joined by gloo."""

import json

import pytest
import torch
from helpers import bundle_command, execute, read_lines, run_bundle, weights


def test_both_stages_keep_the_ranks_weights_equal_and_only_rank_0_writes(phantoms, tmp_path):
    keep = f"$torch.save(@network.state_dict(), '{tmp_path}/rank' + str(distributed.rank()))"
    spy = tmp_path / "spy.json"
    spy.write_text(json.dumps({"finalize": [keep, "$distributed.stop()"]}))
    options = {"max_epochs": 2, "architecture#tag_states": True, "decoding#samples": 2}
    command = bundle_command(
        "train",
        "multi_gpu_train",
        str(spy)[:-5],
        processes=2,
        dataset_dir=phantoms,
        output_dir=tmp_path / "run",
        **options,
    )
    done = execute(command)
    first, second = (torch.load(tmp_path / f"rank{rank}") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, weights(tmp_path / "run" / "model"), atol=0, rtol=0)
    assert done.stdout.count("The model is in") == done.stderr.count("report epoch 2/2") == 1
    assert len(list((tmp_path / "run" / "tensorboard" / "report").iterdir())) == 1


def test_scores_equal_one_process_s_when_the_studies_do_not_divide_evenly(phantoms, tiny_model, tmp_path):
    options = {"dataset_dir": phantoms, "model_dir": tiny_model, "batch_size": 3, "meteor": False, "device": "cpu"}
    run_bundle("evaluate", output_dir=tmp_path / "one", **options)
    execute(bundle_command("evaluate", "multi_gpu_evaluate", processes=2, output_dir=tmp_path / "two", **options))
    one, two = (json.loads((tmp_path / name / "scores.json").read_text()) for name in ("one", "two"))
    assert [line["id"] for line in read_lines(tmp_path / "two" / "predictions.jsonl")] == [
        f"test{i:04}" for i in range(7)
    ]
    numbers = [name for name, value in one.items() if isinstance(value, float)]
    assert "bleu_4" in numbers and [two[name] for name in numbers] == pytest.approx(
        [one[name] for name in numbers], abs=1e-5
    )
