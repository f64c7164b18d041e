"""The `monai-align` command. It parses only: each command imports what it needs when it runs."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import monai_align
from monai_align.errors import describe, user_error

_SECTIONS = ("findings", "impression", "both", "any")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, got {text!r}")
    return int(text)


def _column(text: str) -> tuple[str, str]:
    name, _, header = text.partition("=")
    if not header:
        raise argparse.ArgumentTypeError(f"must be OURS=YOURS, such as report=Befund, got {text!r}")
    return name, header


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_column(parser: argparse._ActionsContainer, flag: str = "--column") -> None:
    text = "the table's own name for a column; may be repeated"
    parser.add_argument(flag, type=_column, action="append", default=[], metavar="OURS=YOURS", help=text)


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a model folder, or a run or bundle that holds one (default: the shipped one)")


def _add_dataset(parser: argparse._ActionsContainer, column_flag: str = "--column") -> None:
    _add_column(parser, column_flag)
    parser.add_argument("--images-dir", metavar="DIR", help="where the images or the PACS export lie, if elsewhere")
    parser.add_argument("--reports-dir", metavar="DIR", help="where MIMIC-CXR's reports lie, if elsewhere")
    parser.add_argument("--unit", choices=["study", "image"], default="study", help="what counts as a study")
    parser.add_argument("--split-seed", type=int, default=0, metavar="N", help="for a data set that gives no split")


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="PATH", help="the views of one study; or one folder or table")
    _add_json(parser)
    parser.add_argument("--out", metavar="FILE.jsonl", help="write a line for each study here, not to standard output")
    parser.add_argument("--resume", action="store_true", help="go on with an unfinished --out file")
    parser.add_argument("--html", metavar="PATH", help="a page with heat maps; for a data set, a folder of pages")
    parser.add_argument("--sr", metavar="PATH", help="a DICOM Structured Report; for a data set, a folder of them")
    parser.add_argument("--split", choices=["train", "val", "test", "all"], default="all", help="of a data set")
    _add_model(parser)
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the GPU where there is one)")
    parser.add_argument("--threshold", type=float, metavar="P", help="state findings from this probability on")
    parser.add_argument("--beam", type=_count, metavar="N", help="decode by a beam search of this width")
    parser.add_argument("--batch-size", type=_count, default=16, metavar="N", help="studies at a time (default: 16)")
    _add_dataset(parser)


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="FOLDER_OR_TABLE")
    _add_json(parser)
    parser.add_argument("--section", choices=_SECTIONS, default="findings", help="the part of the reports to use")
    _add_dataset(parser)


def _findings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help='JSON Lines, CSV or xlsx with a "report" column')
    _add_column(parser)


def _score(parser: argparse.ArgumentParser) -> None:
    text = 'JSON Lines, CSV or xlsx with "id", "report" and "reference"; several runs of one system give mean and SD'
    parser.add_argument("file", nargs="+", metavar="FILE", help=text)
    _add_json(parser)
    parser.add_argument("--html", metavar="FILE", help="also write a page with charts and the studies")
    parser.add_argument("--train", metavar="DATASET", help="its training split gives the baselines and the vocabulary")
    parser.add_argument("--protocol", choices=["whole", "r2gen", "r2gen-mimic"], default="whole")
    parser.add_argument("--against", metavar="FILE", help="a second system's predictions, compared pair by pair")
    parser.add_argument("--references", metavar="DATASET", help="take references and images from here, by id")
    parser.add_argument("--split", choices=["train", "val", "test", "all"], default="test", help="of --references")
    parser.add_argument("--section", choices=_SECTIONS, help="the part of the reports that is scored")
    parser.add_argument("--labels", metavar="FILE", help="another labeler's labels for the predictions")
    parser.add_argument("--reference-labels", metavar="FILE", help="its labels for the references")
    parser.add_argument("--labeler", metavar="NAME", help="its name, for the record")
    parser.add_argument("--no-meteor", action="store_true", help="don't start Java")
    _add_column(parser)
    _add_dataset(parser.add_argument_group("for --train and --references"), "--dataset-column")


def _hit_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="FIRST", help="one system's predictions")
    parser.add_argument("second", metavar="SECOND", help="the other's")
    parser.add_argument("--out", required=True, metavar="FILE.html", help="the page for the readers")
    parser.add_argument("--key", required=True, metavar="FILE.json", help="which report is whose; keep it from them")
    parser.add_argument("--studies", type=_count, default=200, metavar="N", help="how many to draw (default: 200)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for the draw and the sides")


def _hit_tally(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("key", metavar="KEY")
    parser.add_argument("answers", nargs="+", metavar="ANSWERS", help="the file that each reader saved")
    _add_json(parser)


def _bundle(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a new or empty folder")
    _add_model(parser)


def _serve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="of images; corrections and tuned weights are kept in it")
    _add_model(parser)
    parser.add_argument("--port", type=_count, default=8000, metavar="P", help="on 127.0.0.1 (default: 8000)")


#: For each command: its help, its arguments, and the module of `monai_align.apps` with the function `run_<command>`.
_COMMANDS = {
    "report": ("write a draft report for a study, or for each study of a folder or table", _report, "reporting"),
    "inspect": ("show what a data set holds, and what is dropped and why", _inspect, "text_commands"),
    "findings": ("label each report with CheXpert's findings", _findings, "text_commands"),
    "score": ("score any system's reports beside blind baselines", _score, "scoring"),
    "hit-study": ("make a blind side-by-side page for radiologists", _hit_study, "text_commands"),
    "hit-tally": ("tally the radiologists' answers", _hit_tally, "text_commands"),
    "bundle": ("copy the MONAI Bundle into a folder", _bundle, "bundle_copy"),
    "serve": ("run MONAI Label, with a review page, on a folder of images", _serve, "label.serve"),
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


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = _parser().parse_args(argv)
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
        print("interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if (cause := user_error(error)) is None:
            raise
        print(f"error: {describe(cause)}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0
