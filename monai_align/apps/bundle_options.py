"""Making `python -m monai.bundle run` as strict as a command line should be.

MONAI takes any override without a word, and fire, which it runs on, reads each value as Python: `false` arrives as a
true string, `2024_01` as a number and `a#1` as `a`. A config is told neither its own path nor its overrides, so they
are taken from the workflow that is evaluating it.
"""

from __future__ import annotations

import inspect
import json
import logging
import math
import os
import pydoc
import re
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from types import TracebackType
from typing import Any

from monai.bundle import ConfigWorkflow

from monai_align import distributed
from monai_align.engines.planning import DEFERRED_TARGET
from monai_align.errors import InputError, describe, user_error
from monai_align.files import read_json
from monai_align.locations import packaged_bundle

_PATHS = "bundle_root model_dir dataset_dir output_dir init_from backbone_weights cache_dir images_dir reports_dir"
_FLAGS = "resume download amp compile pretrained augment clean_targets report_tags meteor html half_precision"
#: The least value of each option that is a whole number, and of each that is any number.
_WHOLE = dict.fromkeys(["max_epochs", "tag_epochs", "patience", "num_workers", "seed", "split_seed"], 0)
_WHOLE |= dict.fromkeys(["frozen_stages", "report_frozen_stages"], 0)
_WHOLE |= dict.fromkeys(["batch_size", "val_interval", "min_word_count"], 1)
_REAL = dict.fromkeys(
    [
        "learning_rate",
        "tag_learning_rate",
        "lr_decay",
        "tag_lr_decay",
        "checkpoint_minutes",
        "view_dropout",
        "state_dropout",
        "false_alarms",
    ],
    0,
)
_WORDS = {"true": True, "false": False, "null": None}
_TRACKING = ("tracking_uri", "experiment_name", "run_name", "save_execute_config")  # added by MONAI's --tracking


def _callers() -> Iterator[dict[str, Any]]:
    """The local variables of each call under way in MONAI's bundle package, innermost first."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("monai.bundle"):
            yield frame.f_locals


def _workflow() -> ConfigWorkflow | None:
    return next((names["self"] for names in _callers() if isinstance(names.get("self"), ConfigWorkflow)), None)


def find_root() -> str:
    """The bundle whose config is being evaluated, or failing that the installed one."""
    if workflow := _workflow():
        return str(workflow.config_root_path.absolute().parent)
    if config := next((names["config_file_"] for names in _callers() if "config_file_" in names), None):
        return str(Path(config if isinstance(config, str | Path) else config[0]).absolute().parent.parent)
    return str(packaged_bundle())


def _from_command_line() -> bool:
    return getattr(sys.modules["__main__"], "__package__", None) == "monai.bundle"


def _report_briefly(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if cause := user_error(error):
        print(f"error: {describe(cause)}", file=sys.__stderr__)
    elif isinstance(error, KeyboardInterrupt):
        print("interrupted; --resume true goes on from what was saved", file=sys.__stderr__)
    else:
        sys.__excepthook__(kind, error, traceback)


def _paths_as_typed(config: dict[str, Any]) -> dict[str, str]:
    typed = {}
    for flag, following in zip(sys.argv, [*sys.argv[1:], None], strict=True):
        name, equals, value = flag.removeprefix("--").partition("=")
        text, name = value if equals else following, name.replace("-", "_")
        if flag.startswith("--") and name in _PATHS.split() and name in config and text is not None:
            if text[:1] in ("$", "@") and os.path.exists(text):
                typed[name] = os.path.join(os.curdir, text)
            elif text[:2] != "--" and text[:1] not in ("'", '"') and (name, text) != ("cache_dir", "null"):
                typed[name] = text
    return typed


def _with_json_words(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_json_words(item) for key, item in value.items()}
    return _WORDS.get(value.lower(), value) if isinstance(value, str) else value


def _protected(value: Any) -> Any:
    """Paths as MONAI will leave them alone: it turns "#" into "::" in every text of a config."""
    if isinstance(value, dict):
        return {key: _protected(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_protected, value))
    if isinstance(value, str) and "#" in value and _is_literal(value):
        return f"$bytes.fromhex('{value.encode(errors='surrogateescape').hex()}').decode(errors='surrogateescape')"
    return value


def _deferred(architecture: Any) -> Any:
    """With its `_target_`s imported and renamed, so that MONAI builds nothing: they are for model.json."""
    if not isinstance(architecture, dict):
        return architecture
    if "." in (target := str(architecture.get("_target_", ""))) and pydoc.locate(target) is None:
        raise InputError(f"architecture: the class {target} can't be imported")
    return {DEFERRED_TARGET if key == "_target_" else key: _deferred(item) for key, item in architecture.items()}


def _is_literal(value: Any) -> bool:
    return not (isinstance(value, str) and value[:1] in ("$", "@", "%"))


def _check(name: str, value: Any) -> None:
    if name in _PATHS.split() and not (value is None or (isinstance(value, str | Path) and str(value))):
        raise InputError(f"--{name} must be a path, got {value!r}")
    if name in _FLAGS.split() and value not in (True, False):
        raise InputError(f"--{name} must be true or false, got {value!r}")
    for kinds, noun, least in [((int,), "a whole number", _WHOLE), ((int, float), "a number", _REAL)]:
        if name in least and not (type(value) in kinds and least[name] <= value < math.inf):
            raise InputError(f"--{name} must be {noun}, {least[name]} or more, got {value!r}")


def check_options(config_name: str) -> None:
    """Repair what fire misread, refuse unknown and ill-typed options, and report a user's mistake in one line.

    Args:
        config_name: the installed config whose ids are the known options. So is any id that the config refers to.
    """
    if _from_command_line():
        sys.excepthook = _report_briefly
    if not (workflow := _workflow()):
        return
    config: Any = workflow.parser.config
    config.update({name: _with_json_words(value) for name, value in config.items() if name != "_meta_"})
    config.update(_paths_as_typed(config) if _from_command_line() else {})
    known, text = read_json(packaged_bundle() / "configs" / config_name), json.dumps(config, default=str)
    for name, value in config.items():
        if not _is_literal(value) or name.startswith("_"):
            continue
        _check(name, value)
        unread = name not in (*known, *_TRACKING) and not re.search(rf"[@%]{re.escape(name)}\b", text)
        if unread and not isinstance(value, dict | list):
            close = get_close_matches(name, known, n=1)
            raise InputError(
                f"--{name} is not an option of {config_name}" + (f"; did you mean --{close[0]}?" if close else "")
            )
    config.update({name: _protected(config[name]) for name in _PATHS.split() if name in config})
    if "architecture" in config:
        config["architecture"] = _deferred(config["architecture"])
        for stage in ("train", "validate"):
            config[stage]["dataset"]["data"] = _protected(config[stage]["dataset"]["data"])
    workflow.parser.parse(reset=True)


def join_processes(device: Any) -> None:
    """Start the process group, and leave the talking to rank 0."""
    distributed.start(device)
    if distributed.rank():
        logging.getLogger("monai_align").setLevel(logging.ERROR)
    if _from_command_line():
        sys.excepthook = _report_briefly  # torch has just wrapped it
