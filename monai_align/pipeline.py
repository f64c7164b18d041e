"""The one path from image files to a prediction, and the one pass that gives a data set's logits."""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice, zip_longest
from numbers import Real
from typing import Any, NamedTuple, TypeVar, cast

import torch
from monai.data import Dataset, MetaTensor
from monai.inferers import Inferer
from monai.transforms import Compose
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from monai_align.errors import InputError, describe, user_error
from monai_align.files import PathLike, checksum, read_json
from monai_align.findings.finding import INCIDENTAL
from monai_align.inferers import FilmInferer, ReportInferer, TagInferer
from monai_align.networks import AlignTransformer
from monai_align.networks.model_folder import checksums, find_model, load_network, read_spec
from monai_align.records import CONTEXT_KEYS, Prediction, Study
from monai_align.reporting.display import Thresholds
from monai_align.reporting.template import read_template
from monai_align.spec import ModelSpec
from monai_align.text.tags import finding_for, leading_tags
from monai_align.transforms import DecodeReportd, DescribeFilmsd, LoadRadiograph, LoadRadiographd
from monai_align.transforms.heat_maps import Explanation, HeatMapd, read_film
from monai_align.transforms.radiograph import image_paths
from monai_align.transforms.reports import check_style
from monai_align.transforms.views import StudyViews

T = TypeVar("T")
#: Padded tensors under "image", "tokens" and "tag_targets", and under "studies" the list of studies as they were given.
Batch = dict[str, Any]
#: What a study knows that its prediction repeats, and under which name.
_KNOWN = {
    "report": "reference",
    "tags": "reference_tags",
    "uncertain_tags": "uncertain_tags",
    "annotated_tags": "annotated_tags",
    "boxes": "reference_boxes",
    "view": "reference_view",
    "source": "source",
    "patient_group": "patient_group",
    "checksums": "checksums",
}
#: What loading a study adds to it, for the postprocessing.
_LOADED = ("warnings", "image_frames", "checksums", "context")
_MOST_READERS = 4  # threads, each of which holds one image at its full size
_DRAFT_SAMPLES = 4  # they supply only the draft's wording, so more would change little


def preprocessing(spec: ModelSpec) -> Compose:
    """From a study to its image tensor."""
    return Compose([LoadRadiographd("image", **spec.preprocessing)])


def _is_checked(spec: ModelSpec, style: str) -> bool:
    check_style(style)
    return style == "checked" and bool(spec.evidence)


def _thresholds(spec: ModelSpec, threshold: float, checked: bool) -> dict[int, float]:
    """The user's threshold, by the number of each tag that decides a finding."""
    if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
        raise InputError(f"the threshold must be a probability between 0 and 1, got {threshold!r}")
    if not checked and not spec.architecture.get("tag_states"):
        raise InputError("the threshold can't change this model's reports, as it was trained without tag_states")
    tags = set(leading_tags(spec.tag_findings))
    if spec.evidence:
        tags &= set(spec.evidence.uppers)
        tags |= {tag for tag in spec.evidence.findings if (term := finding_for(tag)) and term.urgency > INCIDENTAL}
    return {spec.tags.index(tag): float(threshold) for tag in tags}


def inferer(
    spec: ModelSpec,
    beam_size: int | None = None,
    threshold: float | None = None,
    heat_maps: bool = False,
    style: str = "checked",
) -> Inferer:
    """From image tensors to token ids and tag probabilities. `monai_align.load` describes the options."""
    checked = _is_checked(spec, style)
    thresholds = {} if threshold is None else _thresholds(spec, threshold, checked)
    settings = {name: value for name, value in spec.decoding.items() if name != "drop_repeats"}
    if beam_size is not None:
        settings |= {"beam_size": beam_size, "samples": 0}
    elif checked and settings.get("samples"):
        settings["samples"] = min(settings["samples"], _DRAFT_SAMPLES)
    infer: Inferer = ReportInferer(**settings, thresholds=thresholds, heat_maps=heat_maps, region_scores=checked)
    if not spec.words:
        infer = TagInferer(thresholds, heat_maps, region_scores=True) if checked else TagInferer()
    return FilmInferer(infer) if spec.architecture.get("film_check") else infer


def postprocessing(spec: ModelSpec, style: str = "checked", template: PathLike | None = None) -> Compose:
    """From the inferer's output for one study to its prediction."""
    decode = DecodeReportd(
        spec.words,
        spec.tags,
        spec.decoding["drop_repeats"],
        spec.tag_findings,
        follow_tags=bool(spec.architecture.get("tag_states")),
        evidence=spec.evidence,
        style=style,
        template=None if template is None else read_template(template),
        context_term=spec.context,
    )
    return Compose([DescribeFilmsd(), decode, HeatMapd(spec.tag_findings)])


def fingerprint(
    model_dir: PathLike | None,
    beam_size: int | None = None,
    threshold: float | None = None,
    style: str = "checked",
    template: PathLike | None = None,
) -> str:
    """A short name for these weights with these settings."""
    folder = find_model(model_dir)
    read_spec(folder)  # a damaged one is refused
    stored = read_json(folder / "model.json")  # as it was written, so that every release gives a model the same name
    parts = [stored[name] for name in ("words", "tags", "preprocessing", "decoding")]
    parts += [stored.get("wording", {}), beam_size, threshold, checksums(folder / "model.pt")]
    if stored.get("evidence"):
        parts += [stored["evidence"], style]
    elif style == "free":
        parts.append(style)
    if template is not None:
        parts.append(read_template(template))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, once it is known to work; by default the GPU where there is one."""
    try:
        device = torch.device(name if name is not None else "cuda" if torch.cuda.is_available() else "cpu")
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise InputError(f"the device {name!r} can't be used ({describe(error)[:100]}); try cpu") from error
    return device


class StudyDataset(Dataset):
    """A MONAI `Dataset` of studies in which an unreadable study is an item with an "error", so that a batch goes on."""

    def _load(self, study: Study) -> dict[str, Any]:
        checksums = [checksum(file) for file in image_paths(study["image"])]  # first, so that no later change is missed
        return {**self.transform(study), "checksums": checksums}

    def _transform(self, index: int) -> dict[str, Any]:
        study = self.data[index]
        if "unusable" in study:
            return {"error": study["unusable"], "study": study}
        try:
            return {**self._load(study), "study": study}
        except (InputError, RuntimeError) as error:
            if not isinstance(cause := user_error(error), InputError):
                raise
            return {"error": describe(cause), "study": study}


def collate_studies(items: Sequence[dict[str, Any]]) -> Batch:
    """Pad with zeros at the end. MONAI's own collation pads on both sides, and mixes up samples that hold lists."""
    loaded = [item for item in items if "error" not in item]
    batch: Batch = {
        "studies": [
            {**item["study"], **{key: item[key] for key in ("error", *_LOADED) if key in item}} for item in items
        ]
    }
    for key in ("image", "tokens", "tag_targets"):
        if loaded and key in loaded[0]:
            tensors = [item[key].as_tensor() if isinstance(item[key], MetaTensor) else item[key] for item in loaded]
            batch[key] = pad_sequence(tensors, batch_first=True)
    return batch


def predict(
    batch: Batch, network: torch.nn.Module, infer: Inferer, finish: Callable, device: torch.device
) -> list[Prediction]:
    """A prediction, or an error, for each study of a batch."""
    output = infer(batch["image"].to(device, non_blocking=True), network) if "image" in batch else {}
    rows = zip(*(tensor.cpu() for tensor in output.values()), strict=True)
    predictions = []
    for study in batch["studies"]:
        result: dict[str, Any]
        if "error" in study:
            result = {"status": "failed", "error": study["error"]}
        else:
            row = dict(zip(output, next(rows), strict=True))
            result = finish({"pred": row, **{key: study[key] for key in _LOADED if key in study}})["result"]
        known = {name: study[key] for key, name in _KNOWN.items() if key in study}
        files = [os.path.abspath(file) for file in image_paths(study["image"])]
        predictions.append(cast(Prediction, {"id": study["id"], **result, **known, "image": files}))
    return predictions


def _as_study(given: Study | PathLike | Sequence[PathLike]) -> Study:
    study: Mapping[str, Any] = given if isinstance(given, dict) else {"image": given}
    paths = image_paths(study.get("image", ()))
    return cast(Study, {"id": min(map(os.path.basename, paths), default=""), **study, "image": paths})


@contextmanager
def _reader_threads() -> Iterator[ThreadPoolExecutor]:
    """Threads whose work is done when the block ends.

    The readers silence their libraries' warnings, but Python has one filter for all threads. So all are silenced for
    the block, which no thread outlives.
    """
    with warnings.catch_warnings(action="ignore"):
        readers = ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_READERS))
        try:
            yield readers
            readers.shutdown()
        finally:
            readers.shutdown(cancel_futures=True)


def _in_batches(
    function: Callable[[Batch], list[T]],
    studies: Iterable[Study | PathLike | Sequence[PathLike]],
    prepare: Callable,
    batch_size: int,
) -> Iterator[T]:
    """What `function` gives for each batch, while threads read the next."""

    def load(study: Study | PathLike | Sequence[PathLike]) -> dict[str, Any]:
        return StudyDataset([_as_study(study)], prepare)[0]

    waiting = iter(studies)
    read_ahead = isinstance(studies, Sequence)  # any other source may wait for a result before it gives more
    started: list[Future] = []
    while (unread := list(islice(waiting, batch_size))) or started:
        with _reader_threads() as readers:
            previous, started = started, [readers.submit(load, study) for study in unread]
            if not read_ahead:
                previous, started = started, []
            results = function(collate_studies([loading.result() for loading in previous]))
        yield from results


class Seen(NamedTuple):
    """One study as the tag head saw it, on the CPU."""

    study: Study
    views: StudyViews
    image: Tensor  # (V, H, W), reoriented. An all-zero view is padding, or was rejected.
    regions: Tensor  # (R, C), of the other views
    region_scores: Tensor  # (V, h, w, tags)
    logits: Tensor  # (tags,), uncalibrated


class _TagHeadInferer(Inferer):
    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        maps, mask = network.feature_maps(inputs)
        regions = maps.flatten(1, 3)
        logits, scores = network.tag_head(regions, mask), network.tag_head.region_scores(maps)
        return {"image": inputs, "regions": regions, "mask": mask, "region_scores": scores, "logits": logits}


def see_batch(batch: Batch, network: AlignTransformer, skip: Callable[[str], Any] = lambda _: None) -> list[Seen]:
    """The studies of a batch that can be read, and show a chest. `skip` is given the cause for each of the others."""
    device = network.tag_head.scale.device
    output = FilmInferer(_TagHeadInferer())(batch["image"].to(device), network) if "image" in batch else {}
    rows, seen = zip(*(tensor.cpu() for tensor in output.values()), strict=True), []
    for study in batch["studies"]:
        if "error" in study:
            skip(study["error"])
            continue
        row = dict(zip(output, next(rows), strict=True))
        described = DescribeFilmsd()({**study, "pred": row})
        if "refusal" in described:
            skip(f"{study['image'][0]}: does not look like a whole chest radiograph")
            continue
        regions = row["regions"][row["mask"]].float()
        seen.append(Seen(study, StudyViews(described), row["image"], regions, row["region_scores"], row["logits"]))
    return seen


def see_studies(
    network: AlignTransformer, spec: ModelSpec, studies: Sequence[Study], skip: Callable[[str], Any] = lambda _: None
) -> Iterator[Seen]:
    """`see_batch` over a data set, whose images are read as they are for a report. `network` is in evaluation mode."""
    seen = _in_batches(partial(see_batch, network=network, skip=skip), studies, preprocessing(spec), batch_size=16)
    yield from tqdm(seen, desc="Reading studies", total=len(studies), leave=False, disable=None)


class Pipeline:
    """A model folder, ready to write reports. `monai_align.load` makes one."""

    def __init__(
        self,
        model_dir: PathLike | None = None,
        device: str | None = None,
        beam_size: int | None = None,
        threshold: float | None = None,
        style: str = "checked",
        template: PathLike | None = None,
    ) -> None:
        self.model_dir = find_model(model_dir)
        self.device = choose_device(device)
        self.spec = read_spec(self.model_dir)
        self.network = load_network(self.model_dir).to(self.device)
        infer = inferer(self.spec, beam_size, threshold, style=style)
        self._steps = preprocessing(self.spec), infer, postprocessing(self.spec, style, template)
        self.name = fingerprint(self.model_dir, beam_size, threshold, style, template)
        self.thresholds = self._operating_points(threshold, _is_checked(self.spec, style))

    def _operating_points(self, threshold: float | None, checked: bool) -> dict[str, Thresholds]:
        """Of the tags by which findings are stated; in unchecked text, of those by which they are flagged."""
        uppers = dict(enumerate(self.network.tag_head.thresholds.tolist()))
        if threshold is not None:
            uppers |= _thresholds(self.spec, threshold, checked)
        lowers = {tag: own.lower for tag, own in self.spec.evidence.findings.items() if checked}
        deciding = lowers or leading_tags(self.spec.tag_findings)
        return {tag: Thresholds(uppers[self.spec.tags.index(tag)], lowers.get(tag, 0.0)) for tag in deciding}

    def stream(
        self, studies: Iterable[Study | PathLike | Sequence[PathLike]], batch_size: int = 16
    ) -> Iterator[Prediction]:
        """The prediction of each study, in order. A study that can't be read has "error" in place of "report"."""
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, got {batch_size}")
        prepare, infer, finish = self._steps
        write = partial(predict, network=self.network, infer=infer, finish=finish, device=self.device)
        yield from _in_batches(write, studies, prepare, batch_size)

    def __call__(
        self,
        image: Study | PathLike | Sequence[PathLike],
        *,
        indication: str | None = None,
        prior_report: str | None = None,
        prior_tags: Sequence[str] | None = None,
        prior_image: PathLike | Sequence[PathLike] | None = None,
    ) -> Prediction:
        """The prediction for one study. Raises `InputError`.

        Args:
            image: one image file, or the study's several views.
            indication: why the study was ordered.
            prior_report: the text of the patient's previous report.
            prior_tags: or that study's findings by name. An empty list is a normal study.
            prior_image: that study's files, which a page shows beside the current ones.
        """
        given = zip(CONTEXT_KEYS, (indication, prior_report, prior_tags, prior_image), strict=True)
        context = {key: value for key, value in given if value is not None}
        (prediction,) = self.stream([cast(Study, {**_as_study(image), **context})])
        if "error" in prediction:
            raise InputError(prediction["error"])
        return prediction

    @torch.no_grad()
    def explain(self, study: PathLike | Sequence[PathLike] | Prediction, method: str = "class") -> Explanation:
        """A study's prediction with each tag's heat map.

        Args:
            study: its image files, or a prediction that has been made already.
            method: "class" for the tag head's activation maps, or "attention" for AHA's.
        """
        prediction = study if isinstance(study, dict) and "warnings" in study else self(cast(Study, study))
        if "error" in prediction:
            raise InputError(prediction["error"])
        loader, views = LoadRadiograph(**self.spec.preprocessing), prediction.get("views", [])
        films = [read_film(file, loader, view) for file, view in zip_longest(prediction["image"], views)]
        images = torch.stack([film.image for film in films])
        left_out = [view["projection"] == "other" for view in views]
        read = [number for number, out in enumerate(left_out) if not out] or list(range(len(films)))
        maps, _ = self.network.feature_maps(images[None, read].to(self.device))
        try:
            heat = self.network.heat_maps(maps, method)[0].cpu()
        except ValueError as error:
            raise InputError(str(error)) from error
        grids = heat.new_zeros(len(heat), len(films), *heat.shape[2:])
        grids[:, read] = heat
        return Explanation._of(prediction, films, grids.numpy(), self.spec.tag_findings, self.thresholds)
