"""Invented predictions of a known accuracy."""

import random

NORMAL = "The lungs are clear. No pneumothorax."
SENTENCES = ["The heart is enlarged.", "There is a left effusion.", "A 1.5 cm nodule is seen.", "Mild pulmonary edema."]


def system(accuracy, studies=120, seed=0):
    """Predictions that copy each of the reference's findings with this probability, and otherwise guess."""
    truth, rng, rows = random.Random(0), random.Random(seed + 1), []
    for i in range(studies):
        true = [truth.random() < 0.25 for _ in SENTENCES]
        stated = [has if rng.random() < accuracy else rng.random() < 0.25 for has in true]
        texts = [
            " ".join([*(s for s, on in zip(SENTENCES, side, strict=True) if on), NORMAL]) for side in (stated, true)
        ]
        rows.append({"id": f"{i:03}", "report": texts[0], "reference": texts[1]})
    return rows
