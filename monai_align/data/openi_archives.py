"""Fetching and unpacking the two archives in which Open-i publishes IU X-Ray."""

from __future__ import annotations

import hashlib
import http.client
import logging
import os
import shutil
import tarfile
import urllib.request
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from monai_align.errors import InputError, describe
from monai_align.files import PathLike, atomic_file, atomic_folder

OPENI_URL = "https://openi.nlm.nih.gov/imgs/collections/"
REPORTS_ARCHIVE, IMAGES_ARCHIVE = "NLMCXR_reports.tgz", "NLMCXR_png.tgz"
_LARGEST_MEMBER = 256 * 2**20  # bytes

logger = logging.getLogger(__name__)


def download_openi(folder: PathLike, url: str = OPENI_URL) -> None:
    """Fetch those of the archives that `folder` lacks."""
    for name in (REPORTS_ARCHIVE, IMAGES_ARCHIVE):
        source, target = f"{url.rstrip('/')}/{name}", Path(folder) / name
        if target.exists():
            continue
        logger.info("Downloading %s (CC BY-NC-ND 4.0: for non-commercial use)", source)
        try:
            with urllib.request.urlopen(source, timeout=60) as response, atomic_file(target) as file:
                size = int(response.headers.get("Content-Length", 0))
                file.write(magic := response.read(2))
                if magic != b"\x1f\x8b":
                    raise ValueError("the server sent something other than the archive")
                with tqdm.wrapattr(response, "read", total=size or None, desc=name, disable=None) as stream:
                    shutil.copyfileobj(stream, file)
                if size and file.tell() != size:
                    raise ValueError(f"the connection ended after {file.tell()} of {size} bytes")
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = describe(error.__cause__ or error)
            raise InputError(f"{source}: download failed ({cause}); run again, or save it in {folder}") from error


def archive_members(archive: Path, suffix: str) -> Iterator[tuple[str, bytes]]:
    """The base name and content of each plain file with this suffix. Members' own paths are never used."""
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = PurePosixPath(member.name.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts or member.issym() or member.islnk():
                    raise InputError(f"{archive}: refused, as {member.name!r} in it is a link or points outside it")
                if member.size > _LARGEST_MEMBER:
                    raise InputError(f"{archive}: refused, as {member.name!r} in it is over 256 MB")
                if name.suffix == suffix and not name.name.startswith(".") and (file := tar.extractfile(member)):
                    yield name.name.replace(":", "_"), file.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise InputError(f"{archive}: damaged archive ({describe(error)}); delete it and fetch it again") from error


def unpack_images(archive: Path) -> Path:
    """The folder of the archive's images, made once: beside it, or in the user's cache if that place is read-only."""
    folder = archive.with_suffix("")
    if not os.access(archive.parent, os.W_OK) or folder.exists():
        stamp = hashlib.sha256(f"{archive}:{archive.stat().st_size}".encode()).hexdigest()[:12]
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "monai_align" / f"openi-{stamp}"
    if not folder.exists():
        logger.info("Unpacking %s to %s", archive, folder)
        with atomic_folder(folder) as draft:
            for name, content in archive_members(archive, ".png"):
                (draft / name).write_bytes(content)
    return folder
