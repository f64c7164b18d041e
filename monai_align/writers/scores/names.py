"""What the scores are called, and how they are read."""

from __future__ import annotations

SCORE_NAMES = {
    "micro_f1": "Finding F1, micro",
    "micro_precision": "  precision",
    "micro_recall": "  recall",
    "micro_f1_with_possible": "  with possible findings",
    "macro_f1": "Finding F1, macro",
    "example_f1": "Finding F1, per example",
    "micro_f1_5": "Usual five, micro F1",
    "macro_f1_5": "Usual five, macro F1",
    "example_f1_5": "Usual five, per example",
    "normal_given_finding": "False positives on normals",
    "abnormal_called_normal": "Abnormal called normal",
    "true_denied": "True findings denied",
    "true_denied_by_name": "  by name",
    "true_denied_in_draft": "  with the draft's brackets",
    "side_correct": "Named sides correct",
    "side_named": "Boxed, stated, given a side",
    "bleu_1": "BLEU-1",
    "bleu_2": "BLEU-2",
    "bleu_3": "BLEU-3",
    "bleu_4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
BASELINE_NAMES = {
    "fixed_text": "Fixed text",
    "fixed_findings": "Fixed findings",
    "copied_prior": "Copied prior",
    "shuffled": "Shuffled",
}
CONTEXT_NAMES = {
    "finding_auroc": "Mean AUROC of the findings",
    "micro_f1": "Finding F1, micro",
    "micro_f1_with_possible": "  with possible findings",
    "new_sensitivity": "New findings stated or possible",
    "known_sensitivity": "Known findings stated or possible",
    "normal_given_finding": "False positives on normals",
    "true_denied": "True findings denied",
}
TAG_NAMES = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "brier": "Brier",
    "calibration_error": "Calibration error",
}
TAG_MEANS = {"finding_auroc": "Mean of the findings", "normal_auroc": "Normal against abnormal"}
CLASS_NAMES = {"by_resolution": "resolution", "by_view": "view"}
PAIRED_TEST = "a paired t-test, with the variance of the bootstrap and of any seeds"
#: For a result's "text".
TEXT_READ = {
    "both": "overlap is of the whole draft, brackets included, and findings are of what the report states",
    "draft": "every score is of the draft, as if each bracket were confirmed",
    "report": "every score is of the report",
}
LOWER_IS_BETTER = {
    *("normal_given_finding", "abnormal_called_normal", "true_denied", "true_denied_by_name", "true_denied_in_draft"),
    *("tag_brier", "tag_calibration_error", "radcliq_v1_mean"),
}
#: For a score that stands alone, where SCORE_NAMES has no name for it or one that leans on the row above.
_OWN_NAMES = {
    "micro_f1": "Finding F1",
    "micro_f1_with_possible": "Finding F1, with possible ones",
    "micro_precision": "Finding precision",
    "micro_recall": "Finding recall",
    "true_denied_by_name": "True findings denied by name",
    "true_denied_in_draft": "True findings denied in the draft",
    "tag_auroc": "Tag AUROC",
    "bertscore": "BERTScore",
    "radeval_bertscore": "RadEval BERTScore",
    **{f"radgraph_{level}": f"RadGraph F1, {level}" for level in ("simple", "partial", "complete")},
    **{
        f"f1chexbert_{key}_{average}_f1": f"CheXbert-{count} {average} F1"
        for key, count in (("5", 5), ("all", 14))
        for average in ("micro", "macro", "weighted")
    },
    "radcliq_v1_mean": "RadCliQ-v1",
    "radcliq_v1": "1/RadCliQ-v1",
    "ratescore": "RaTEScore",
    "green": "GREEN",
}


def score_name(key: str) -> str:
    """A user's own score is called by its key."""
    return _OWN_NAMES.get(key) or SCORE_NAMES.get(key, key)
