"""Fine-tuning from the review page."""

import pytest
from browsing import one, texts, until
from helpers import same_weights
from review_server import (
    CORRECTION,
    click,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_worse_weights_wait_for_the_reader_who_is_told_of_too_few_corrections(browser, serve, model, monkeypatch):
    from monailabel.utils.async_tasks import utils

    def tune_here(task, method, callback):
        server.app.train({**task["request"], "max_epochs": 1})
        task["status"] = "DONE"

    rows = [{"measure": "Sensitivity", "before": 0.4, "after": 0.1}, {"measure": "F1", "before": None, "after": 1}]
    comparison = {"worse": True, "summary": "Sensitivity fell.", "rows": rows}
    monkeypatch.setattr("monai_align.training.fine_tuning.compare", lambda *_: comparison)
    monkeypatch.setattr(utils, "_task_func", tune_here)
    server = serve()
    in_use = server.app.weights.bundle / "models"
    for id, report in {"a": CORRECTION, "b": "The heart is normal in size. [No pneumothorax.]"}.items():
        server.put_label(id, report)
    one(browser, "#open-tuning").click()
    until(browser, "#cases", "too few corrections to change a finding")
    assert "cardiomegaly, with 1 and 1" in texts(browser, "#cases")[0]
    until(browser, "#train", "Fine-tune on 2 saved reports")
    one(browser, "#train").click()
    until(browser, "#tuning-status", "Weights 2 did worse", 300)
    assert texts(browser, "#weights .heading b") == ["Weights 2", "Weights 1, in use"] and same_weights(in_use, model)
    assert texts(browser, "#weights .error") == ["Worse than weights 1. Sensitivity fell."]
    assert texts(browser, "#weights tr")[1:] == ["Sensitivity 0.40 0.10", "F1 n/a 1.00"]
    assert "zzyzx" in texts(browser, "#weights")[0]

    click(browser, "Use these")
    until(browser, "#open-tuning", "Weights 2, worse than before")
    assert not same_weights(in_use, model)
    click(browser, "Go back to these")
    until(browser, "#weights", "Weights 1, in use")
    assert same_weights(in_use, model)


def test_the_tuning_dialog_shows_no_progress_once_the_server_is_gone(browser, serve, monkeypatch):
    run = {"status": "RUNNING", "stage": "training", "epoch": 1, "epochs": 9, "share": 0.1, "seconds_left": 60}
    monkeypatch.setattr("monai_align.apps.label.review.tuning_state", lambda _: run)
    server = serve()
    one(browser, "#open-tuning").click()
    until(browser, "#tuning-status", "Epoch 1 of 9")
    server.stop()
    until(browser, "#tuning-status", "can't be reached")
    assert not one(browser, "#progress").is_displayed() and "%" not in texts(browser, "#open-tuning")[0]
    run = {}
    server.start()
    until(browser, "#tuning-status", "didn't go on")
