"""Every option of a training run, with its type, its range and its default."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from monai_align.errors import InputError
from monai_align.imaging.limits import MIN_SIDE
from monai_align.networks.backbones import LAST_STAGE

# A description completes the sentence "--NAME must be ...".
Switch = Annotated[bool, Field(description="true or false")]
Count = Annotated[int, Field(ge=0, lt=2**63, description="a whole number, 0 or more")]
PositiveCount = Annotated[int, Field(ge=1, description="a whole number, 1 or more")]
Stages = Annotated[int, Field(ge=0, le=LAST_STAGE, description=f"a whole number from 0 to {LAST_STAGE}")]
Number = Annotated[float, Field(ge=0, description="a number, 0 or more")]
Weight = Annotated[float, Field(gt=0, description="a number above 0")]
Fraction = Annotated[float, Field(ge=0, le=1, description="a fraction from 0 to 1")]
Factor = Annotated[float, Field(gt=0, le=1, description="a number above 0 and up to 1")]
BelowOne = Annotated[float, Field(ge=0, lt=1, description="a fraction from 0 to under 1")]
Side = Annotated[int, Field(ge=MIN_SIDE, description=f"a whole number of pixels, {MIN_SIDE} or more")]

#: The options that a model folder stores, under these entries of `model.json`.
MODEL_OPTIONS = {
    "architecture": (
        *("backbone", "backbone_stage", "backbone_args", "backbone_config", "hidden_size", "num_heads", "num_rounds"),
        *("num_layers", "top_tags", "multi_grained", "memory_slots", "dropout", "tag_pooling", "region_positions"),
        *("tag_states", "input_check", "known_phrases", "film_check"),
    ),
    "preprocessing": ("size", "equalize"),
    "decoding": ("beam_size", "max_length", "min_length", "length_penalty", "samples", "least_share", "drop_repeats"),
}

Checked = TypeVar("Checked", bound="Options")


class Options(BaseModel):
    """Values that are taken as they are typed: "2" is no number, and 1 is no switch."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


def _flag(name: str) -> str:
    return "--" + next((f"{part}#{name}" for part, names in MODEL_OPTIONS.items() if name in names), name)


def checked(kind: type[Checked], values: Mapping[str, Any]) -> Checked:
    """The options with these values, or one line about the first that is wrong."""
    try:
        return kind(**values)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    if field := kind.model_fields.get(name):
        raise InputError(f"{_flag(name)} must be {field.description}, got {values[name]!r}")
    close = get_close_matches(name, kind.model_fields, n=1)
    raise InputError(f"{name!r} is not an option of training" + (f"; did you mean {close[0]!r}?" if close else ""))


class TrainingOptions(Options):
    """docs/training.md says what each does. A default may depend on the options above it, which it gets as `o`."""

    # What kind of run this is. `GivenOptions` finds it out.
    start_from: str | None = Field(None, description="a path")
    fine_tuning: Switch = False
    few_studies: Switch = False
    phantoms: Switch = False
    corrections: Switch = False

    # Arguments of `AlignTransformer`
    backbone: str | dict[str, Any] = Field("resnet50.a1_in1k", description="a name, or an object with a _target_")
    backbone_stage: PositiveCount = LAST_STAGE
    backbone_args: dict[str, Any] | None = Field(None, description="an object of names and values")
    backbone_config: dict[str, Any] | None = Field(None, description="an object of names and values")
    hidden_size: PositiveCount = 512
    num_heads: PositiveCount = 8
    num_rounds: Count = 3
    num_layers: PositiveCount = 3
    top_tags: PositiveCount = 10
    multi_grained: Switch = True
    memory_slots: Count = 3
    dropout: BelowOne = 0.1
    tag_pooling: str = Field("mean", description="the name of a pooling")
    region_positions: Switch = True
    tag_states: Switch = Field(default_factory=lambda o: o["num_rounds"] > 0)
    known_phrases: Switch = Field(default_factory=lambda o: o["tag_states"])
    film_check: Switch = False
    input_check: Switch = Field(default_factory=lambda o: not o["film_check"])

    # Arguments of `LoadRadiograph`
    size: Side = 224
    equalize: Switch = True

    # Arguments of `ReportInferer`
    beam_size: PositiveCount = 3
    max_length: PositiveCount = 100
    min_length: PositiveCount = 1
    length_penalty: Number = 0.0
    samples: Count = Field(default_factory=lambda o: 16 if o["tag_states"] else 0)
    least_share: Factor | None = Field(None, description="a number above 0 and up to 1")
    drop_repeats: Switch = True

    # What is learnt
    report_tags: Switch = True
    clean_targets: Switch = True
    min_word_count: PositiveCount = 1
    min_word_patients: PositiveCount = 3
    min_tag_count: Count | None = Field(None, description="a whole number, 0 or more")
    source_weights: Any = None  # `weights_by_name` checks them against the sources
    teachers: list[str] | None = Field(None, strict=False, description="a list, such as \"['a','b']\"")

    # Which weights train, and for how long
    pretrained: Switch = True
    backbone_weights: str | None = Field(None, min_length=1, description="a path")
    frozen_stages: Stages = 0
    max_epochs: Count = 100
    tag_epochs: Count = Field(default_factory=lambda o: 0 if o["few_studies"] and _frozen(o) else 20)
    freeze_after_tags: Switch = True
    report_frozen_stages: Stages = Field(
        default_factory=lambda o: LAST_STAGE if o["tag_epochs"] and o["freeze_after_tags"] else o["frozen_stages"]
    )
    fit_head: Switch = Field(default_factory=lambda o: o["few_studies"] and not o["tag_epochs"])
    standardize: Switch = Field(default_factory=lambda o: not o["fine_tuning"])
    film_check_steps: Count = 1500
    patience: Count = 10
    val_interval: PositiveCount = 1

    # The optimizers
    batch_size: PositiveCount = 16
    learning_rate: Number = Field(default_factory=lambda o: 2e-4 * 512 / o["hidden_size"])
    aha_learning_rate: Number | None = Field(  # None puts AHA in one group with the rest
        default_factory=lambda o: min(o["learning_rate"], 0.02 / o["hidden_size"]), description="a number, 0 or more"
    )
    lr_decay: Factor = 1.0
    linear_probe: Switch = Field(default_factory=lambda o: _frozen(o) and not o["start_from"])
    tag_learning_rate: Number = Field(default_factory=lambda o: 1e-2 if o["linear_probe"] else o["learning_rate"])
    tag_lr_decay: Factor = Field(default_factory=lambda o: 0.8 if o["linear_probe"] else o["lr_decay"])
    betas: list[BelowOne] = Field(
        [0.8, 0.999], strict=False, min_length=2, max_length=2, description='two numbers under 1, as in "[0.9,0.999]"'
    )

    # Regularisation
    augment: Switch = Field(default_factory=lambda o: not _frozen(o))
    view_dropout: Fraction = 0.3
    state_dropout: Fraction = 0.3

    # What tags.json adds
    cosine_schedule: Switch = False
    head_learning_rate: Number = 1e-3
    layer_decay: Factor = 1.0
    weight_decay: Number = 0.05
    positive_weight: Weight = 1.0
    augment_strength: Number = 1.0
    rising_sizes: list[Side] = Field(
        [], strict=False, description=f'a list of sides from {MIN_SIDE} on, as "[128,224]"'
    )
    resolution_offsets: Switch = True
    ema_decay: BelowOne = 0.0

    # The stored model
    false_alarms: Fraction | dict[str, Fraction] = Field(
        0.2, description="a fraction from 0 to 1, or one for each source"
    )
    sensitivity: float = Field(0.9, ge=0.5, lt=1, description="a fraction from 0.5 to under 1")
    half_precision: Switch = False

    # The machine
    seed: Count = 0
    amp: Switch = True
    cpu_amp: Switch = False
    compile: Switch = False
    checkpoint_minutes: Number = 15
    meteor: Switch = True


def _frozen(options: Mapping[str, Any]) -> bool:
    return options["frozen_stages"] >= LAST_STAGE
