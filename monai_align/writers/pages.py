"""Self-contained HTML pages. All extend one base template, and all text in them is escaped."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2

import monai_align
from monai_align.files import PathLike, write_text
from monai_align.records import NOTICE, Prediction


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("monai_align.writers")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def render(template: str, **context: Any) -> str:
    """One of the pages in `templates`."""
    return _environment().get_template(template).render(notice=NOTICE, version=monai_align.__version__, **context)


def write_report_page(path: PathLike, prediction: Prediction, preview: Mapping[str, Any]) -> None:
    """One study: its views, its report, its tags and their heat maps."""
    shown = {key: prediction[key] for key in ("tags", "flagged", "warnings")}
    write_text(path, render("report.html", id=prediction["id"], result={**shown, "preview": preview}))


def file_stem(id: str) -> str:
    """A study's id as a file name: no path, and no other id's, even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,99}", id):
        return id
    readable = re.sub(r"[^\w.-]+", "_", id, flags=re.ASCII).strip("._-")[:80]
    return f"{readable}-{hashlib.sha256(id.encode(errors='backslashreplace')).hexdigest()[:8]}".lstrip("-")
