"""The DICOM node under load: the real command, fed by DCMTK's storescu, and sending to a receiver in this process.

python benchmarks/node.py [--data DATA] [--studies 500] [--senders 4] [--sc] [--model M]

The load is of small images, made from DATA or drawn, with a second view in every other study. The time from the
end of the wait to the result is then taken on the idle node, for small ones and for two views of a detector's size.
Linux only.
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pynetdicom import AE, evt

from monai_align.data import read_dataset, write_phantoms

HOST, WAIT, IDLE_TRIALS = "127.0.0.1", 2, 5
SMALL, LARGE = (256, 256), (2500, 3000)
STORESCU = shutil.which("storescu", path=os.defpath)  # not pynetdicom's script of the same name


class Archive:
    """Notes the time and the UID of each object, by its study."""

    def __init__(self) -> None:
        self.arrivals: dict[str, list[tuple[float, str]]] = defaultdict(list)
        self.entity = AE()
        for sop_class in (uid.EnhancedSRStorage, uid.SecondaryCaptureImageStorage):
            self.entity.add_supported_context(sop_class)
        server = self.entity.start_server((HOST, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        self.address = f"ARCHIVE@{HOST}:{server.server_address[1]}"

    def _store(self, event: evt.Event) -> int:
        self.arrivals[event.dataset.StudyInstanceUID].append((time.time(), event.dataset.SOPInstanceUID))
        return 0


def write_study(folder: Path, pictures: list[str], size: tuple[int, int]) -> tuple[str, list[Path]]:
    study, files = uid.generate_uid(), []
    for picture in pictures:
        film = Dataset()
        pixels = np.asarray(Image.open(picture).convert("L").resize(size)).astype(np.uint16) * 16
        film.set_pixel_data(pixels, "MONOCHROME2", 12)
        film.SOPClassUID, film.Modality, film.PatientID = uid.ComputedRadiographyImageStorage, "CR", "1"
        film.StudyInstanceUID, film.SeriesInstanceUID = study, uid.generate_uid()
        files.append(folder / f"{film.SOPInstanceUID}.dcm")
        film.save_as(files[-1], enforce_file_format=True)
    return study, files


def send(port: int, files: list[Path]) -> subprocess.Popen:
    return subprocess.Popen([STORESCU, "-R", HOST, str(port), *files], env={**os.environ, "TCP_NODELAY": "1"})


def wait_until(condition: Callable[[], object], node: subprocess.Popen) -> None:
    while not condition():
        if node.poll() is not None:
            raise SystemExit("the node has stopped")
        time.sleep(0.05)


def megabytes(node: subprocess.Popen) -> float:
    resident_pages = int(Path(f"/proc/{node.pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def is_empty(spool: Path) -> bool:
    return not any(any((spool / stage).iterdir()) for stage in ("incoming", "drafting", "outgoing"))


def load(args: argparse.Namespace, node: subprocess.Popen, archive: Archive, pairs: list[list[str]]) -> None:
    studies, shares = [], [[] for _ in range(args.senders)]
    for number in range(args.studies):
        study, files = write_study(args.folder, pairs[number % len(pairs)][: 1 + number % 2], SMALL)
        studies.append(study)
        shares[number * args.senders // args.studies] += files
    start, memory = time.time(), {}
    senders = [send(args.port, files) for files in shares]
    statuses = [sender.wait() for sender in senders]
    print(f"{sum(map(len, shares))} images accepted in {time.time() - start:.0f} s; the senders' statuses: {statuses}")

    def done() -> bool:
        memory[min(4, len(archive.arrivals) * 5 // args.studies)] = megabytes(node)
        return is_empty(args.folder / "spool")

    wait_until(done, node)
    counts = [len(archive.arrivals.get(study, ())) for study in studies]
    lost, repeated = counts.count(0), sum(count > 1 + args.sc for count in counts)
    print(f"{args.studies} studies in {time.time() - start:.0f} s: {lost} lost, {repeated} reported more than once")
    print("resident MB after each fifth:", ", ".join(f"{size:.0f}" for size in memory.values()))


def idle(args: argparse.Namespace, node: subprocess.Popen, archive: Archive, views: list[str], size: tuple) -> None:
    seconds = []
    for _ in range(IDLE_TRIALS):
        study, files = write_study(args.folder, views, size)
        send(args.port, files).wait()
        end_of_wait = WAIT + max(film.stat().st_mtime for film in args.folder.glob("spool/incoming/*/films/*"))
        wait_until(lambda: is_empty(args.folder / "spool"), node)
        seconds.append(archive.arrivals[study][-1][0] - end_of_wait)
    timing = f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"
    print(f"idle, two views of {size[0]} x {size[1]}: {timing} from the end of the wait to the last result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a data set whose studies have two views as PNG or JPEG")
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--senders", type=int, default=4)
    parser.add_argument("--sc", action="store_true")
    parser.add_argument("--model")
    args, archive = parser.parse_args(), Archive()
    with socket.create_server((HOST, 0)) as probe:
        args.port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        args.folder, log = Path(folder), Path(folder) / "log"
        index = read_dataset(args.data or write_phantoms(args.folder / "phantoms", 40, 0, 0), purpose="inference")
        pairs = [study["image"] for study in index.studies if len(study["image"]) == 2]
        command = [sys.executable, "-m", "monai_align", "listen", args.folder / "spool", "--port", args.port]
        command += ["--send-to", archive.address, "--wait", WAIT]
        command += (["--sc"] if args.sc else []) + (["--model", args.model] if args.model else [])
        with open(log, "w") as output, subprocess.Popen(list(map(str, command)), stderr=output) as node:
            try:
                wait_until(lambda: "listening" in log.read_text(), node)
                load(args, node, archive, pairs)
                for size in (SMALL, LARGE):
                    idle(args, node, archive, pairs[0], size)
            finally:
                node.terminate()
                archive.entity.shutdown()
        print((args.folder / "spool" / "status.json").read_text())


if __name__ == "__main__":
    main()
