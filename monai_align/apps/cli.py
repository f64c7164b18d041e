"""The `monai-align` command. It parses only: each command imports what it needs when it runs."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import monai_align
from monai_align.apps.arguments import models, node, reporting, review, scoring
from monai_align.errors import describe, user_error


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


#: For each command: its help, its arguments, and the module of `monai_align.apps` with the function `run_<command>`.
_COMMANDS = {
    "report": (
        "draft a report for a study, or for each study of a folder or table",
        reporting.report,
        "reporting",
    ),
    "inspect": ("show what a data set holds, and what is dropped and why", scoring.inspect, "text_commands"),
    "findings": ("label each report with CheXpert's findings", scoring.findings, "text_commands"),
    "score": ("score any system's reports beside blind baselines", scoring.score, "scoring"),
    "hit-study": ("make a blind side-by-side page for radiologists", scoring.hit_study, "text_commands"),
    "hit-tally": ("tally the radiologists' answers", scoring.hit_tally, "text_commands"),
    "calibrate": ("fit a model's probabilities and thresholds to your own studies", models.calibrate, "calibrate"),
    "bundle": ("copy the MONAI Bundle into a folder", models.folder_and_model, "bundle_copy"),
    "export": ("write a model's tags and heat maps as an ONNX file", models.folder_and_model, "export"),
    "serve": ("run MONAI Label, with a review page, on a folder of images", review.serve, "label.serve"),
    "listen": ("run a DICOM node that drafts the studies that a PACS sends it", node.listen, "node.listen"),
    "install-label": ("install MONAI Label with pip, leaving the core packages as they are", None, "label.serve"),
}


def _parser() -> argparse.ArgumentParser:
    description = "Chest X-ray report generation. Its outputs are research drafts, not diagnoses."
    parser = _Parser(prog="monai-align", description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=monai_align.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (text, add_arguments, _) in _COMMANDS.items():
        command = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        if add_arguments:
            add_arguments(command)
    return parser


def _collect_garbage_rarely() -> None:
    """Importing MONAI makes a million objects that last. Python would search them for cycles again and again."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = _parser().parse_args(argv)
    if argv is None:  # the process is ours
        _collect_garbage_rarely()
    logger, handler = logging.getLogger("monai_align"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        module = importlib.import_module(f"monai_align.apps.{_COMMANDS[args.command][2]}")
        getattr(module, f"run_{args.command.replace('-', '_')}")(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        resumable = args.command == "report" and args.out
        print("interrupted; --resume goes on from there" if resumable else "interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if (cause := user_error(error)) is None:
            raise
        print(f"error: {describe(cause)}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0
