"""The image check's own stage of training."""

from __future__ import annotations

import logging

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from monai_align import distributed
from monai_align.calibration.studies import FEWEST_STUDIES
from monai_align.errors import InputError
from monai_align.networks import AlignTransformer
from monai_align.networks.film_check import LATERAL, FilmCheck, Look
from monai_align.networks.model_folder import read_tensors, write_tensors
from monai_align.training.dataset import TrainingDataset
from monai_align.training.image_check.examples import ExampleMaker, Examples
from monai_align.training.image_check.limits import fit_limits
from monai_align.training.image_check.sample import UNKNOWN, sample_radiographs
from monai_align.training.run_folder import RunFolder

_MOST_TRAINING_IMAGES, _MOST_VALIDATION_IMAGES = 8000, 2500  # 26 kB each
_LEARNING_RATE = 2e-3
_SMOOTHING = 0.01  # a few images in any data set are misnamed, turned or mirrored

logger = logging.getLogger(__name__)


def _loss(look: Look, examples: Examples) -> Tensor:
    """The sum over the labels, each averaged over the examples for which it is known."""
    losses = []
    for name in ("other", "lateral", "turns", "inverted", "mirrored"):
        logits, labels = getattr(look, name), getattr(examples, name)
        if logits.ndim == 1:
            logits = torch.stack([torch.zeros_like(logits), logits], 1)
        each = F.cross_entropy(logits, labels, ignore_index=UNKNOWN, reduction="none", label_smoothing=_SMOOTHING)
        losses.append(each.sum() / (labels != UNKNOWN).sum().clamp(min=1))
    return torch.stack(losses).sum()


def _optimize(check: FilmCheck, maker: ExampleMaker, steps: int, batch_size: int, bfloat16: bool) -> None:
    parameters = [parameter for parameter in check.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, _LEARNING_RATE, weight_decay=0.01, fused=True)
    # The rate rises for the first eleventh of the steps, and then falls to 0.
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(10 * (step + 1), steps - step) / steps)
    check.train()
    for _ in trange(steps, desc="Image check", leave=False, disable=None):
        examples = maker.batch(batch_size)
        with torch.autocast(examples.images.device.type, torch.bfloat16, enabled=bfloat16):
            look = check.look(examples.images)
        optimizer.zero_grad()
        _loss(look, examples).backward()
        optimizer.step()
        schedule.step()
    check.eval()


def _untrained(seed: int, pretrained: bool | str) -> FilmCheck:
    """With those of its parameters free that are to be trained."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        check = FilmCheck()
        if pretrained:
            try:
                check.backbone.load_pretrained(None if pretrained is True else pretrained)
            except InputError as error:
                cause = str(error).partition("; offline")[0]
                raise InputError(f"the image check's backbone: {cause}; see docs/image-check.md") from error
    check.backbone.freeze(1 if pretrained else 0)
    check.head.requires_grad_(True)
    return check


def train_film_check(
    network: AlignTransformer,
    training: TrainingDataset,
    validation: TrainingDataset,
    steps: int = 1500,
    seed: int = 0,
    *,
    batch_size: int = 48,
    pretrained: bool | str = True,
    amp: bool = True,
    cpu_amp: bool = False,
    run_folder: RunFolder | None = None,
) -> None:
    """Train the network's `FilmCheck` on its device, unless it has none or a trained one. Every rank must call this.

    Args:
        network: an `AlignTransformer`.
        training: its images are taken to be whole upright chests. At most 8,000 are used.
        validation: the limits are set so that nearly all of its images pass.
        steps: of the optimizer. 0 leaves the check untrained.
        seed: the same one gives the same weights on the same machine.
        batch_size: examples in a step, at least 16.
        pretrained: start from timm's ResNet-18 weights, or from this file of them.
        amp: bfloat16 on a GPU that has it.
        cpu_amp: bfloat16 on a CPU.
        run_folder: the result is kept there, so that a resumed run doesn't train it again.
    """
    if network.film_check is None or network.film_check.trained or steps == 0:
        return
    if not isinstance(steps, int) or steps < 0 or batch_size < 16:
        raise InputError(f"the image check needs 0 or more steps of 16 or more examples, got {steps!r} of {batch_size}")
    device = network.film_check.centres.device
    bfloat16 = amp and torch.cuda.is_bf16_supported(False) if device.type == "cuda" else cpu_amp
    kept = run_folder.path / "checkpoints" / "film_check.pt" if run_folder else None

    def trained_weights() -> dict[str, Tensor] | None:
        if run_folder and run_folder.resume and kept and kept.is_file():
            return read_tensors(kept)
        sample = sample_radiographs(training, _MOST_TRAINING_IMAGES, seed)
        held_out = sample_radiographs(validation, _MOST_VALIDATION_IMAGES, seed)
        if min(len(sample.images), len(held_out.images)) < FEWEST_STUDIES:
            logger.warning("The image check stays off: it needs %d training and validation images each", FEWEST_STUDIES)
            return None
        laterals = int((sample.projections == LATERAL).sum())
        logger.info("The image check: %d images (%d known laterals), %d steps", len(sample.images), laterals, steps)
        if not laterals:
            logger.warning("The training studies have no lateral view, so the image check won't know one")
        check = _untrained(seed, pretrained).to(device)
        maker = ExampleMaker(sample, torch.Generator(device).manual_seed(seed))
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            _optimize(check, maker, steps, batch_size, bfloat16)
            fit_limits(check, maker, held_out)
        check.trained.fill_(True)
        weights = dict(check.cpu().state_dict())
        if kept:
            write_tensors(kept, weights)
        return weights

    if weights := distributed.on_first_rank(trained_weights):
        network.film_check.load_state_dict(weights)
