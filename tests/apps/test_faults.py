"""Real processes are killed, starved of disk and given damaged files."""

import json
import resource
import shutil
import signal
import sys

import pytest
from helpers import bundle_command, execute, interrupt, read_lines, same_weights, train, write_lines

from monai_align import InputError
from monai_align.files import previous_version
from monai_align.networks.model_folder import find_model, read_tensors

LONG = {
    "max_epochs": 5,
    "augment": True,
    "view_dropout": 0.3,
    "lr_decay": 0.9,
    "resume": "true",
    "checkpoint_minutes": 0,
}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def last_line(done):
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


def test_a_run_that_is_killed_in_each_stage_ends_with_the_weights_of_an_unbroken_one(phantoms, tmp_path):
    execute(bundle_command("train", dataset_dir=phantoms, output_dir=tmp_path / "whole", **LONG))
    command, checkpoints = (
        bundle_command("train", dataset_dir=phantoms, output_dir=tmp_path / "broken", **LONG),
        tmp_path / "broken" / "checkpoints",
    )

    log, status = interrupt(command, (checkpoints / "tag_best.pt").exists, signal.SIGKILL)
    assert status == -signal.SIGKILL and "Resumed from" not in log
    log, status = interrupt(command, (checkpoints / "report_last.pt").exists, signal.SIGTERM)
    assert status == 143 and "Resumed from the tag stage, step" in log
    step = read_tensors(checkpoints / "report_last.pt")["step"]
    assert f"Stopped by SIGTERM at step {step}" in log
    log, status = interrupt(
        command, lambda: read_tensors(checkpoints / "report_last.pt")["step"] > step + 6, signal.SIGKILL
    )
    assert status == -signal.SIGKILL and f"Resumed from the report stage, step {step}" in log

    assert "Resumed from the report stage" in execute(command).stderr
    assert same_weights(tmp_path / "whole" / "model", tmp_path / "broken" / "model")


def test_a_full_disk_costs_no_checkpoint(tiny_run, phantoms, tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    run = shutil.copytree(tiny_run, tmp_path / "run")
    before = contents(run / "checkpoints"), contents(run / "model")
    command = bundle_command("train", dataset_dir=phantoms, output_dir=run, max_epochs=3, resume="true")
    message = last_line(execute(command, status=1, preexec_fn=small_disk))
    assert message.startswith(f"error: {run / 'checkpoints'}") and message.endswith("File too large")
    assert (contents(run / "checkpoints"), contents(run / "model")) == before


def test_a_nan_loss_stops_the_run_and_spoils_no_checkpoint(phantoms, tmp_path):
    command = bundle_command(
        "train", dataset_dir=phantoms, output_dir=tmp_path, learning_rate=1e30, tag_learning_rate=1e-3
    )
    assert "the loss became nan" in last_line(execute(command, status=1))
    assert all(tensor.isfinite().all() for tensor in read_tensors(tmp_path / "checkpoints" / "tag_best.pt").values())
    assert not (tmp_path / "model").exists()


def test_a_folder_that_holds_another_run_is_left_alone(tiny_run, phantoms):
    before = contents(tiny_run)
    assert "holds another run" in last_line(
        execute(bundle_command("train", dataset_dir=phantoms, output_dir=tiny_run), 1)
    )
    with pytest.raises(InputError, match="has batch_size 4, and can't resume with 2"):
        train(phantoms, tiny_run, resume=True, batch_size=2)
    with pytest.raises(InputError, match="on other studies"):
        train(phantoms, tiny_run, resume=True, unit="image")
    assert contents(tiny_run) == before


def flip_a_byte(model):
    content = bytearray((model / "model.pt").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 256] = b"\xaa" * 256
    (model / "model.pt").write_bytes(content)


def edit(**changes):
    def apply(model):
        (model / "model.json").write_text(json.dumps(json.loads((model / "model.json").read_text()) | changes))

    return apply


DAMAGE = {
    "model.pt: damaged": flip_a_byte,
    "model.pt: missing": lambda model: (model / "model.pt").unlink(),
    "model.pt: doesn't match model.json": edit(tags=["one"]),
    "model.json: not valid JSON": lambda model: (model / "model.json").write_text("{"),
    "model.json: written in format 99": edit(format_version=99),
    "model.json: can't be built": edit(architecture={"_target_": "os.system", "command": "true"}),
    "model.json: damaged": edit(decoding={"beams": 2}),
    "holds no model.json; to train one": lambda model: (model / "model.json").unlink(),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_folder_gets_one_line(message, tiny_model, phantoms, tmp_path, cli):
    DAMAGE[message](model := shutil.copytree(tiny_model, tmp_path / "model"))
    arguments = ["report", phantoms / "images" / "test0000_frontal.png", "--model", model]
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1) and message in err
    if DAMAGE[message] is flip_a_byte:
        assert execute([sys.executable, "-m", "monai_align", *arguments], status=1).stderr == err


def test_a_model_is_found_if_its_swap_was_cut_short(tiny_model, tmp_path):
    shutil.copytree(tiny_model, previous_version(tmp_path / "model"))
    assert find_model(tmp_path / "model") == previous_version(tmp_path / "model")


def test_batch_inference_streams_and_resumes(tiny_model, phantoms, tmp_path, cli):
    image = str(phantoms / "images" / "test0000_frontal.png")
    table, out = (
        write_lines(tmp_path / "t.jsonl", [{"id": i, "image": image} for i in range(120)]),
        tmp_path / "out.jsonl",
    )
    arguments = ["report", str(table), "--out", str(out), "--model", str(tiny_model), "--batch-size", "2"]
    interrupt(
        [sys.executable, "-m", "monai_align", *arguments], lambda: out.exists() and out.stat().st_size, signal.SIGKILL
    )
    assert 0 < out.read_text().count("\n") < 120
    with open(out, "a") as file:
        file.write('{"id": "half a li')
    assert "already exists" in cli(*arguments)[2] and "another model" in cli(*arguments, "--resume", "--beam", 2)[2]
    other = write_lines(tmp_path / "u.jsonl", [{"id": i, "image": image.replace("0000", "0001")} for i in range(120)])
    assert "data set; can't resume" in cli("report", other, *arguments[2:], "--resume")[2]
    assert cli(*arguments, "--resume")[0] == 0
    assert [line["id"] for line in read_lines(out)] == list(map(str, range(120)))
