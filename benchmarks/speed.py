"""Speed as ratios from one run, at the paper's size, with every report 60 words long.

    python benchmarks/speed.py [--device cuda] [PART ...]

`other_decoders` needs `pip install transformers`. On a GPU it also checks the results against the CPU's.
"""

import argparse
import copy
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gdcm
import numpy as np
import pydicom
import timm
import torch
from PIL import Image
from pydicom import uid
from torch.profiler import profile
from torch.utils.flop_counter import FlopCounterMode

import monai_align
from monai_align import pipeline
from monai_align.data import read_dataset, write_phantoms
from monai_align.engines import ReportLoss
from monai_align.inferers import ReportInferer, beam_search
from monai_align.networks import AlignTransformer

WORDS, VOCABULARY, TAGS, STUDIES, BEAMS = 60, 760, 42, 16, 3
PRODUCTS = re.compile(r"aten::(?:add|badd)?b?mm$|linear|convolution|attention")  # the kernels whose FLOPs are counted


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The best of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def ideal_seconds(work: Callable[[], Any], device: torch.device) -> float:
    """The counted FLOPs at the rate of large matrix products."""
    # The counter doesn't know oneDNN's linear layer.
    with FlopCounterMode(display=False) as counter, torch.backends.mkldnn.flags(enabled=False):
        work()
    square = torch.randn(size := 2048 if device.type == "cpu" else 8192, size, device=device)
    return counter.get_total_flops() / (2 * size**3 / seconds(lambda: square @ square, 8))


def show(work: str, ours: float, beside: str, theirs: float) -> None:
    print(
        f"{work}: {ours:.2f} s; {beside}: {theirs:.2f} s; ratio {ours / theirs:.2f} (1/{theirs / ours:.1f})", flush=True
    )


def show_kernels(work: Callable[[], Any], ideal: float) -> None:
    """What bounds the ratio to the FLOPs on a CPU: the matrix kernels' own time, and the costliest of the rest."""
    with profile() as profiler:
        work()
    times = {event.key: event.self_cpu_time_total / 1e6 for event in profiler.key_averages()}
    products = sum(time for name, time in times.items() if PRODUCTS.search(name))
    rest = sorted((name for name in times if not PRODUCTS.search(name)), key=times.get, reverse=True)[:4]
    print(f"  in matrix kernels alone: {products:.2f} s, ratio {products / ideal:.2f}")
    print(f"  next: {', '.join(f'{name} {times[name]:.2f} s' for name in rest)}", flush=True)


def paper_network(device: torch.device) -> AlignTransformer:
    torch.manual_seed(0)
    return AlignTransformer(VOCABULARY, TAGS).to(device)


@torch.no_grad()
def decoding(device: torch.device) -> None:
    decoder, grains = paper_network(device).decoder.eval(), torch.randn(STUDIES, 3, 10, 512, device=device)

    def search() -> None:
        beam_search(decoder, grains, None, BEAMS, WORDS, WORDS)

    ideal = ideal_seconds(search, device)
    show(f"Decoding {STUDIES} studies", seconds(search), "its FLOPs", ideal)
    if device.type == "cpu":
        show_kernels(search, ideal)


@torch.no_grad()
def other_decoders(device: torch.device) -> None:
    from transformers import GPT2Config, GPT2LMHeadModel

    decoder, grains, found = paper_network(device).decoder.eval(), torch.randn(STUDIES, 3, 10, 512, device=device), {}

    def search(using: Any, studies: int = STUDIES) -> None:
        found[type(using)] = beam_search(using, grains[:studies], None, BEAMS, WORDS, WORDS)[0]

    cached, work = seconds(lambda: search(decoder)), f"Decoding {STUDIES} studies"
    show(work, cached, "recomputing the prefix", seconds(lambda: search(decoder.forward), 1))
    print(f"  the same words: {torch.equal(*found.values())}")

    size = sum(parameter.numel() for parameter in decoder.parameters())
    layers = (size - (VOCABULARY + 128) * 512) // (12 * 512**2)
    config = GPT2Config(
        vocab_size=VOCABULARY, n_positions=128, n_embd=512, n_layer=layers, n_head=8, bos_token_id=1, eos_token_id=2
    )
    gpt = GPT2LMHeadModel(config).to(device).eval()
    print(f"  parameters: ours {size / 1e6:.1f} million, GPT-2 {gpt.num_parameters() / 1e6:.1f} million")
    for studies in (STUDIES, 1):
        start = torch.ones(studies, 1, dtype=torch.long, device=device)
        options = {"num_beams": BEAMS, "min_new_tokens": WORDS, "max_new_tokens": WORDS, "pad_token_id": 0}
        theirs = seconds(lambda start=start, options=options: gpt.generate(start, attention_mask=start, **options))
        show(f"Decoding {studies} study(ies)", seconds(lambda n=studies: search(decoder, n)), "transformers", theirs)


def training(device: torch.device) -> None:
    network = paper_network(device).train()
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    image = torch.rand(STUDIES, 2, 224, 224, device=device)
    tokens = torch.randint(3, VOCABULARY, (STUDIES, WORDS), device=device)

    def step() -> None:
        optimizer.zero_grad()
        ReportLoss()(network(image, tokens), {"words": tokens, "tags": image.new_zeros(STUDIES, TAGS)}).backward()
        optimizer.step()

    ideal = ideal_seconds(step, device)
    show(f"A training step of {STUDIES}", seconds(step, 2), "its FLOPs", ideal)
    if device.type == "cpu":
        show_kernels(step, ideal)


def films(folder: Path, count: int) -> list[Path]:
    """Phantoms as JPEG files of a detector's size."""
    sources = sorted(write_phantoms(folder / "phantoms", count, 0, 0).rglob("*frontal.png"))
    (folder / "films").mkdir()
    for source in sources:
        Image.open(source).resize((2500, 3000)).save(folder / "films" / f"{source.stem}.jpg", quality=95)
    return sorted((folder / "films").iterdir())


def show_steps(model: pipeline.Pipeline, studies: list[Any], theirs: float) -> None:
    """What bounds a folder: each step alone, as a fraction of the ResNet's time. Reading has one thread here."""
    dataset, infer = pipeline.StudyDataset(studies, pipeline.preprocessing(model.spec)), pipeline.inferer(model.spec)
    batch = pipeline.collate_studies([dataset[number] for number in range(STUDIES)])["image"].to(model.device)
    reading = seconds(lambda: [dataset[number] for number in range(STUDIES)])
    backbone = seconds(lambda: model.network.feature_maps(batch))
    steps = {"reading": reading, "backbone": backbone}
    steps["image check and decoder"] = seconds(lambda: infer(batch, model.network)) - backbone
    print("  " + ", ".join(f"{name} {time * len(studies) / STUDIES / theirs:.2f}" for name, time in steps.items()))


@torch.no_grad()
def folder(device: torch.device) -> None:
    model = monai_align.load(device=str(device))
    resnet = timm.create_model("resnet50").to(device).eval()
    with tempfile.TemporaryDirectory() as scratch:
        files = films(Path(scratch), 4 * STUDIES)
        batches = torch.rand(4, STUDIES, 3, 224, 224, device=device)
        theirs = seconds(lambda: [resnet(batch) for batch in batches])
        single = read_dataset(files[0].parent, purpose="inference").studies
        paired = [{"id": a.stem, "image": [a, b]} for a, b in zip(files[::2], files[1::2], strict=True)]
        for views, studies in [(2, paired), (1, single)]:
            ours = seconds(lambda studies=studies: list(model.stream(studies)), 2)
            show(f"Reports for {len(files)} images, {views} to a study", ours, "ResNet-50 forward", theirs)
            show_steps(model, studies, theirs)


def write_dicom(file: Path, source: Path, syntax: int) -> Path:
    """An image of 12 bits, with a detector's noise, in one of GDCM's transfer syntaxes."""
    greys = np.asarray(Image.open(source)) * 15.0
    noisy = (greys + 100 + np.random.default_rng(0).normal(0, 12, greys.shape)).clip(0, 4095).astype(np.uint16)
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.set_pixel_data(noisy, "MONOCHROME2", 12)
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    dataset.save_as(file, enforce_file_format=True)
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(file))
    reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(syntax))
    change.SetInput(reader.GetImage())
    change.Change()
    writer.SetFileName(str(file))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    writer.Write()
    return file


def dicom(device: torch.device) -> None:
    """Decoding alone is pydicom's `pixel_array` of each file in turn, with the decoder that the reports use."""
    model, count = monai_align.load(device=str(device)), 2 * STUDIES
    kinds = {
        "JPEG 2000": (gdcm.TransferSyntax.JPEG2000Lossless, "pillow"),
        "lossless JPEG": (gdcm.TransferSyntax.JPEGLosslessProcess14_1, "gdcm"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        (source,) = films(Path(scratch), 1)
        loaded = pipeline.StudyDataset([{"id": "", "image": [source]}], pipeline.preprocessing(model.spec))[0]
        steps = model.network, pipeline.inferer(model.spec), pipeline.postprocessing(model.spec), device
        alone = seconds(lambda: pipeline.predict(pipeline.collate_studies([loaded] * STUDIES), *steps)) * 2
        for name, (syntax, plugin) in kinds.items():
            file = write_dicom(Path(scratch, "film.dcm"), source, syntax)
            decoding = count * seconds(partial(pydicom.pixels.pixel_array, file, decoding_plugin=plugin))
            list(model.stream([file] * 4))  # the first ones start the decoders' processes
            ours = seconds(lambda file=file: list(model.stream([file] * count)), 1)
            slower = "decoding alone" if decoding > alone else "the model alone"
            show(f"Reports for {count} images in {name}", ours, slower, max(decoding, alone))


def start_up(device: torch.device) -> None:
    def python(*arguments: Any) -> float:
        return seconds(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True))

    with tempfile.TemporaryDirectory() as scratch:
        ours = python("-m", "monai_align", "report", *films(Path(scratch), 2), "--device", str(device))
    theirs = python("-c", "import monai")
    print(f"One study, cold: {ours:.1f} s; import monai: {theirs:.1f} s; {ours - theirs:.1f} s more")


def agreement(device: torch.device) -> None:
    """Both ways of decoding, on the device and on the CPU."""
    network = monai_align.load(device="cpu").network
    image, moved = torch.rand(STUDIES, 2, 224, 224), copy.deepcopy(network).to(device)
    for infer in (ReportInferer(), ReportInferer(samples=4)):
        ours, cpu = infer(image.to(device), moved), infer(image, network)
        same = (ours["tokens"].cpu() == cpu["tokens"]).all(-1).float().mean()
        print(
            f"{device} against the CPU: {same:.0%} the same reports; "
            f"tags within {(ours['tags'].cpu() - cpu['tags']).abs().max():.1e}"
        )


def main() -> None:
    parts = {part.__name__: part for part in (decoding, other_decoders, training, folder, dicom, start_up, agreement)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    print(f"torch {torch.__version__} on {args.device}, {torch.get_num_threads()} threads")
    for name in args.parts or [name for name in parts if name != "agreement" or args.device.type != "cpu"]:
        parts[name](args.device)


if __name__ == "__main__":
    main()
