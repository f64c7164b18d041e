"""What `monai-align inspect` and the start of training show of a data set."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from monai_align.data.splits import SPLITS
from monai_align.data.study import StudyIndex


def summarize(index: StudyIndex) -> dict[str, Any]:
    """The summary as JSON."""
    lengths = sorted(len(study["report"].split()) for study in index.studies if "report" in study)
    shares = {"min": 0, "median": 0.5, "p95": 0.95, "max": 1}
    splits = {name: studies for name in SPLITS if (studies := index.split(name))}
    return {
        "layout": index.layout,
        "section": index.section,
        "studies": len(index.studies),
        "split_origin": index.split_origin,
        "splits": {
            name: {"studies": len(s), "views": sum(len(study["image"]) for study in s)} for name, s in splits.items()
        },
        "tag_origin": index.tag_origin,
        "tags": dict(Counter(tag for study in index.studies for tag in study.get("tags", ())).most_common()),
        "untagged": sum("tags" not in study for study in index.studies),
        "report_words": {name: lengths[round(q * (len(lengths) - 1))] for name, q in shares.items()}
        if lengths
        else None,
        "passed_over": dict(index.passed_over),
        "dropped": [{"id": dropped.id, "cause": dropped.cause, "reason": dropped.reason} for dropped in index.dropped],
        "warnings": index.warnings,
    }


def format_summary(summary: dict[str, Any], most: int | None = None) -> str:
    """The summary as text, naming at `most` so many dropped studies for each cause."""
    lines = [f"Layout: {summary['layout']}", f"Studies: {summary['studies']} (split: {summary['split_origin']})"]
    lines += [f"  {name:5} {s['studies']:7} studies {s['views']:7} views" for name, s in summary["splits"].items()]
    if words := summary["report_words"]:
        lines.append(f"Reports ({summary['section']}), in words: " + ", ".join(f"{k} {n}" for k, n in words.items()))
    else:
        lines.append("Reports: none (a table holds them in its column 'report', unless another is named)")
    if tags := [f"{tag} {count}" for tag, count in summary["tags"].items()]:
        more = [f"and {len(tags) - 20} rarer"] if len(tags) > 20 else []
        lines.append(
            f"Tags ({summary['tag_origin']}; {summary['untagged']} studies untagged): " + "; ".join(tags[:20] + more)
        )
    if summary["passed_over"]:
        lines.append("Files passed over: " + "; ".join(f"{kind} {n}" for kind, n in summary["passed_over"].items()))
    lines.append(f"Dropped: {len(summary['dropped'])} (images are decoded, and damaged ones named, when they are used)")
    causes = defaultdict(list)
    for dropped in summary["dropped"]:
        causes[dropped["cause"]].append(f"  {dropped['id']}: {dropped['reason']}")
    for cause, named in causes.items():
        lines += named[:most]
        if most is not None and len(named) > most:
            lines.append(f"  ... and {len(named) - most} more: {cause}")
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in summary["warnings"])])
