"""Files of predictions, from this or any other system."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from monai_align.data.layouts.common import resolve
from monai_align.data.tables import Row, read_table
from monai_align.errors import InputError
from monai_align.files import PathLike
from monai_align.text.markup import plain_text

_TEXTS = ("report", "draft", "reference", "prior_report", "image_report")
_PROBABILITIES = ("tags", "image_tags")
_LISTS = ("image", "reference_tags", "uncertain_tags", "annotated_tags", "reference_view", "prior_tags")
COLUMNS = {
    "id": ["id", "study_id", "image_id", "uid"],
    "report": ["report", "prediction", "generated", "generated_report", "hypothesis", "pred"],
    "reference": ["reference", "reference_report", "ground_truth", "target", "gt"],
    "patient_id": ["patient_id", "subject_id", "deid_patient_id", "patient", "mrn", "patient_group"],
    **{name: [name] for name in ("draft", "prior_report", "image_report", "status", "error", "views", "source")},
    **{name: [name] for name in ("reference_boxes", *_PROBABILITIES, *_LISTS)},
}


def _structured(cell: Any, kind: type, where: str) -> Any:
    """An object or list, as JSON Lines holds it or as JSON in a CSV cell."""
    try:
        value = json.loads(cell) if isinstance(cell, str) else cell
    except json.JSONDecodeError:
        listed = re.findall(r"'([^']*)'", cell) if cell.startswith("[") else cell.split(";")  # as pandas writes a list
        value = [item.strip() for item in listed] if kind is list else None
    if not isinstance(value, kind):
        raise InputError(f"{where} must be a JSON {'list' if kind is list else 'object'}")
    return value


def _is_box(item: Any) -> bool:
    if not (isinstance(item, dict) and isinstance(item.get("tag"), str) and isinstance(item.get("view", 0), int)):
        return False
    corners = item.get("box")
    if not isinstance(corners, list) or len(corners) != 4:
        return False
    return all(isinstance(share, int | float) and 0 <= share <= 1 for share in corners)


def _is_view(view: Any) -> bool:
    match view:
        case {"projection": str(), "turned": 0 | 90 | 180 | 270, "inverted": bool()}:
            return True
    return False


def _number(cell: Any, where: str) -> float:
    try:
        if math.isfinite(value := float(str(cell).replace("\u2212", "-").replace(",", "."))):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} must be a number, got {str(cell)[:30]!r}")


def _prediction(row: dict[str, Any], path: Path, line: int, numbers: Sequence[str]) -> dict[str, Any]:
    where = f"{path}: line {line}"
    prediction = {name: cell for name, cell in row.items() if cell != ""}
    texts = ("id", "patient_id", *_TEXTS)
    if wrong := [name for name in texts if not isinstance(prediction.get(name, ""), str)]:
        raise InputError(f"{where}: the {wrong[0]} must be text")
    prediction |= {side: plain_text(prediction[side]) for side in _TEXTS if side in prediction}
    prediction |= {name: _number(prediction[name], f"{where}: {name}") for name in numbers if name in prediction}
    if not (isinstance(views := prediction.get("views"), list) and all(map(_is_view, views))):
        prediction.pop("views", None)  # only those that `report` wrote say which way up an image is
    if isinstance(image := prediction.get("image"), str) and not image.startswith("["):
        prediction["image"] = [name.strip() for name in image.split(";")]
    for name in prediction.keys() & _LISTS:
        prediction[name] = [str(item) for item in _structured(prediction[name], list, f"{where}: {name}")]
    if "image" in prediction:
        prediction["image"] = [resolve(path.parent, name) for name in prediction["image"]]
    for name in prediction.keys() & _PROBABILITIES:
        prediction[name] = _structured(prediction[name], dict, f"{where}: {name}")
        if not all(isinstance(p, int | float) and 0 <= p <= 1 for p in prediction[name].values()):
            raise InputError(f"{where}: {name} must hold probabilities from 0 to 1")
    if "reference_boxes" in prediction:
        boxes = _structured(prediction["reference_boxes"], list, f"{where}: reference_boxes")
        if not all(map(_is_box, boxes)):
            raise InputError(f"{where}: each of reference_boxes needs a tag, and a box of four fractions from 0 to 1")
        prediction["reference_boxes"] = boxes
    if not prediction.get("id", "").startswith(f"{prediction.get('source')}/"):
        prediction.pop("source", None)  # other systems' files mean other things by it
    return prediction


def _rows(path: Path, columns: Mapping[str, str]) -> Iterator[Row]:
    """Rows under our names. Which of two columns holds a text is never guessed: one may be the other side's."""
    names = {**COLUMNS, **{name: [header] for name, header in columns.items()}}
    if "report" in columns and "draft" not in columns:  # the chosen text is scored, whatever draft stands beside it
        del names["draft"]
    sides = [side for side in ("report", "reference") if side not in columns]
    named = {header.lower() for header in columns.values()}
    names |= {side: [alias for alias in names[side] if alias not in named] for side in sides}
    # Each alias is also read under a name of its own, to see whether the table has two of them.
    aliases = {f"{side}/{alias}": [alias] for side in sides for alias in names[side]}
    for line, row in read_table(path, names | aliases, [["report", "error"], *([name] for name in columns)]):
        for side in sides:
            found = [repr(alias) for alias in names[side] if f"{side}/{alias}" in row]
            if len(found) > 1:
                raise InputError(
                    f"{path}: both {found[0]} and {found[1]} could be the {side}; say --column {side}=NAME"
                )
        yield line, {name: cell for name, cell in row.items() if name not in aliases}


def read_predictions(
    path: PathLike, columns: Mapping[str, str] | None = None, joined: bool = False, numbers: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """The rows of a JSON Lines, CSV or xlsx file. Where no row has an id, they are numbered from 1.

    Args:
        path: the file.
        columns: its own names for our columns.
        joined: the rows will be matched with another file's, so they must have ids.
        numbers: further columns, each with a number for a study.
    """
    path, columns = Path(path), columns or {}
    if unknown := sorted(columns.keys() - COLUMNS.keys()):
        raise InputError(f"columns: {unknown[0]!r} is not one of {', '.join(COLUMNS)}")
    if taken := [name for name in numbers if name in COLUMNS]:
        raise InputError(f"{path}: {taken[0]!r} can't name a score, as it is taken; rename it")
    columns = {**columns, **{name: name for name in numbers}}
    rows = {line: _prediction(row, path, line, numbers) for line, row in _rows(path, columns)}
    if not rows:
        raise InputError(f"{path}: holds no reports")
    if not any("id" in row for row in rows.values()):
        if joined:
            raise InputError(f"{path}: has no column named 'id', by which to match its rows with another file's")
        return [{"id": str(number), **row} for number, row in enumerate(rows.values(), 1)]
    first_lines: dict[str, int] = {}
    for line, row in rows.items():
        if "id" not in row:
            raise InputError(f"{path}: line {line} has no id")
        if (first := first_lines.setdefault(row["id"], line)) != line:
            raise InputError(f"{path}: the id {row['id']!r} is repeated, on lines {first} and {line}")
    return list(rows.values())
