"""Arguments of the commands that take a model and write another folder."""

from __future__ import annotations

import argparse

from monai_align.apps.arguments.common import SECTIONS, add_dataset, add_device, add_model


def _share(text: str) -> float:
    """Also as "90%" or "0,9"."""
    try:
        share = float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError(f"must be a share from 0 to 1, such as 0.9 or 90%, got {text!r}")
    return share


def _sensitivity(text: str) -> float:
    if not 0.5 <= _share(text) < 1:
        raise argparse.ArgumentTypeError(f"must be from 0.5 to under 1, got {text!r}")
    return _share(text)


def calibrate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATA", help="a folder or table of studies with reports or labels")
    parser.add_argument("--out", required=True, metavar="MODEL", help="a new or empty folder")
    add_model(parser)
    text = "the share of each finding's true cases that may never be denied (default: 0.9)"
    parser.add_argument("--sensitivity", type=_sensitivity, default=0.9, metavar="S", help=text)
    text = "the greatest share of normal studies that may be given a finding (default: 0.2)"
    parser.add_argument("--false-alarms", type=_share, default=0.2, metavar="F", help=text)
    parser.add_argument("--split", choices=["train", "val", "test", "all"], default="all", help="(default: all)")
    text = "the part of the reports that is read (default: the findings and the impression)"
    parser.add_argument("--section", choices=SECTIONS, default="both", help=text)
    add_device(parser)
    add_dataset(parser)


def folder_and_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a new or empty folder")
    add_model(parser)
