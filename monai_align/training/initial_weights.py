"""The network as training finds it: random, pretrained, or grown from another model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from monai_align import distributed
from monai_align.errors import InputError, describe
from monai_align.networks import AlignTransformer, TagHead, load_network
from monai_align.networks.building import build_network
from monai_align.networks.contracts import check_blocks
from monai_align.networks.model_folder import read_spec
from monai_align.networks.phrases import CountedSentence, KnownPhrases
from monai_align.pipeline import choose_device
from monai_align.records import Study
from monai_align.reporting.claims import stated_findings
from monai_align.spec import ModelSpec
from monai_align.text import Vocabulary, clean_target, detokenize, tokenize
from monai_align.text.tokenizer import group_sentences
from monai_align.training.dataset import as_studies
from monai_align.training.head_tuning import frequency_logits, grown_head, known_tags
from monai_align.training.options import TrainingOptions
from monai_align.training.run_folder import RunFolder
from monai_align.transforms import EncodeTagsd

_COMMON = 3  # reports that must hold a known phrase; fewer in a small data set
_SHORT = 7  # tokens; longer rare sentences splice into nonsense


def learn_phrases(phrases: KnownPhrases, reports: Sequence[str], vocabulary: Vocabulary) -> None:
    """Findings are worded in so many ways that few of their sentences are common, so every short one is wanted."""
    counts = Counter(sentence for report in reports for sentence in group_sentences(tokenize(report)))
    sentences = []
    for tokens, times in counts.items():
        wanted = len(tokens) <= _SHORT and bool(stated_findings([detokenize(tokens)]))
        sentences.append(CountedSentence(vocabulary.encode(tokens)[1:-1], times, wanted))
    phrases.learn(sentences, full_stop=vocabulary.encode(["."])[1], fewest=min(_COMMON, 1 + len(reports) // 500))


def _grow_from(network: AlignTransformer, tags: list[str], model_dir: str) -> None:
    """Copy every weight. New words and tags come after the old ones, so their embeddings keep their random start."""
    base, base_tags, target = load_network(model_dir), read_spec(model_dir).tags, network.state_dict()
    head, new = grown_head(base.tag_head, base_tags, tags), ~known_tags(base_tags, tags)
    head.classifier.bias[new] = network.tag_head.classifier.bias[new]
    base.tag_head = head
    for name, tensor in base.state_dict().items():
        target[name][tuple(map(slice, tensor.shape))] = tensor


def _take_tags(head: TagHead, tags: list[str], source: TagHead, source_tags: list[str]) -> None:
    """The whole head if the tags are the same. Otherwise each tag that the source has starts from its classifier."""
    if tags == source_tags:
        head.load_state_dict(source.state_dict())
        return
    grown, known = grown_head(source, source_tags, tags), known_tags(source_tags, tags)
    for ours, theirs in zip(head.parameters(), grown.parameters(), strict=True):
        ours[known] = theirs[known].to(ours)


def _take_backbone(network: AlignTransformer, spec: ModelSpec, model_dir: str) -> None:
    source = load_network(model_dir)
    theirs, ours = source.backbone, network.backbone
    try:
        if theirs.stage == ours.stage:
            _take_tags(network.tag_head, spec.tags, source.tag_head, read_spec(model_dir).tags)
        ours.load_state_dict({name: t for name, t in theirs.state_dict().items() if name in ours.state_dict()})
    except RuntimeError as error:
        raise InputError(
            f"{model_dir}: its backbone is {theirs.name} to stage {theirs.stage}, "
            f"and can't start {ours.name} to stage {ours.stage}"
        ) from error


@torch.no_grad()
def initial_network(
    spec: ModelSpec,
    studies: Sequence[Study],
    run_folder: RunFolder,
    device: torch.device | str,
    options: TrainingOptions,
) -> AlignTransformer:
    """The network as training finds it.

    Args:
        spec: from `plan_model`.
        studies: the training studies. Each tag's bias starts at its frequency among those where it is known.
        run_folder: if it has a checkpoint, that will supply every weight, and nothing is loaded here.
        device: where to put it.
        options: of which `start_from`, else `backbone_weights`, else `pretrained` decides the weights.
    """
    device = choose_device(device)
    init_from, backbone_weights = options.start_from, options.backbone_weights
    torch.manual_seed(options.seed)
    try:
        network = build_network(spec)
    except (AssertionError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"architecture: {describe(error)}") from error
    check_blocks(network, spec.preprocessing["size"], len(Vocabulary(spec.words)))
    encode: Any = EncodeTagsd(spec.tags, spec.tag_findings)
    targets = torch.stack([encode(study)["tag_targets"] for study in as_studies(studies)])
    network.tag_head.classifier.bias.copy_(frequency_logits(targets))
    if run_folder.has_checkpoint():
        return network.to(device)
    if init_from and options.fine_tuning:
        _grow_from(network, spec.tags, init_from)
    elif init_from:
        _take_backbone(network, spec, init_from)
    elif backbone_weights and Path(backbone_weights).is_dir():
        _take_backbone(network, spec, backbone_weights)
    elif backbone_weights or options.pretrained:
        # Rank 0 alone downloads; the trainer hands its weights to the others.
        distributed.on_first_rank(lambda: network.backbone.load_pretrained(backbone_weights))
    if network.known_phrases is not None and spec.words:
        words = Vocabulary(spec.words)
        reports = [clean_target(study.get("report", ""), words, options.clean_targets) for study in as_studies(studies)]
        learn_phrases(network.known_phrases, reports, words)
    return network.to(device)
