"""What makes predictions unfit to be scored, and what a reader of their scores must be told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from monai_align.errors import InputError, name_ids
from monai_align.metrics.diversity import collapse_warning
from monai_align.metrics.groups import Predictions
from monai_align.metrics.protocol import clean_for_scoring
from monai_align.metrics.references import has_reference, is_unlabelled, labels_of
from monai_align.text.labeler import unlabelled_warning
from monai_align.text.language import is_english
from monai_align.text.sections import has_sections

MAX_WORDS = 2000  # METEOR takes time by the square of a report's length


def _is_too_long(text: str) -> bool:
    return len(text) > MAX_WORDS and len(clean_for_scoring(text).replace(" .", "").split()) > MAX_WORDS


def check_predictions(predictions: Predictions) -> None:
    if repeated := [id for id, count in Counter(p["id"] for p in predictions).items() if count > 1]:
        raise InputError(f"ids stand more than once: {name_ids(repeated)}")
    texts = ("report", "draft", "reference")
    if long := [p["id"] for p in predictions if any(_is_too_long(p.get(text, "")) for text in texts)]:
        raise InputError(f"reports of over {MAX_WORDS} words can't be scored: {name_ids(long)}")


def check_complete(predictions: Predictions, other: Predictions) -> None:
    """An unfinished file would quietly narrow a comparison to its own studies."""
    ours = {prediction["id"] for prediction in predictions}
    if further := [prediction["id"] for prediction in other if prediction["id"] not in ours]:
        raise InputError(f"has studies for which the scored system has no line: {name_ids(further)}")


def aligned(studies: Predictions, other: Predictions) -> list[Mapping[str, Any]]:
    """Another system's predictions for the same studies."""
    check_predictions(other)
    by_id = {prediction["id"]: prediction for prediction in other}
    if missing := [study["id"] for study in studies if study["id"] not in by_id]:
        raise InputError(f"has no line for {name_ids(missing)}")
    pairs = {p["id"]: (p, by_id[p["id"]]) for p in studies if has_reference(p) and has_reference(by_id[p["id"]])}
    if differ := [id for id, pair in pairs.items() if len({clean_for_scoring(p["reference"]) for p in pair}) > 1]:
        raise InputError(f"has different references for {name_ids(differ)}")
    return [by_id[study["id"]] for study in studies]


def lacking(predictions: Predictions, scored: Predictions) -> dict[str, list[str]]:
    """The ids of the studies that lack something, by what they lack."""
    ids, has_tags = {p["id"] for p in scored}, any(p.get("tags") for p in scored)
    return {
        "no_reference": [p["id"] for p in predictions if p["id"] not in ids],
        "no_report": [p["id"] for p in scored if not p["wording"].strip()],
        "no_labels": [p["id"] for p in scored if has_reference(p) and is_unlabelled(p)],
        "no_tags": [p["id"] for p in scored if has_tags and not p.get("tags")],
    }


def warnings_of(scored: Predictions, lacks: dict[str, list[str]], tags_only: bool) -> list[str]:
    """For predictions from `scored_texts`, and what `lacking` says of them."""
    meanings = {
        "no_reference": "have no reference and are left out",
        "no_report": "have no report and count as empty",
        "no_tags": "have no tags, as when an image is rejected, and are left out of the tags' scores",
    }
    kinds = [kind for kind in meanings if lacks[kind] and not (tags_only and kind == "no_report")]
    found = [f"{len(lacks[kind])} study(ies) {meanings[kind]}: {name_ids(lacks[kind])}" for kind in kinds]
    if tags_only:
        return found
    undrafted = [p["id"] for p in scored if p["report"] and not p.get("draft")]
    if undrafted and any(p["wording"] != p["report"] for p in scored):
        found.append(f"{len(undrafted)} study(ies) have no draft, so their report stands in: {name_ids(undrafted)}")
    unread = [p for p in scored if "findings" not in p and not labels_of(p["report"])]
    if foreign := [p["id"] for p in unread if not is_english(p["report"])]:
        found.append(f"{len(foreign)} report(s) aren't English, and count as stating nothing: {name_ids(foreign)}")
    if not has_reference(scored[0]):
        return found
    if lacks["no_labels"]:
        found.append(f"of the references, {unlabelled_warning(lacks['no_labels'], len(scored))}")
    if whole := [p["id"] for p in scored if has_sections(p["reference"])]:
        found.append(f"references with section headers are scored whole (see --section): {name_ids(whole)}")
    collapse = collapse_warning([p["wording"] for p in scored], [p["reference"] for p in scored])
    return [*found, *filter(None, [collapse])]
