"""Where the bundle that came with this package lies."""

from __future__ import annotations

from pathlib import Path


def packaged_bundle() -> Path:
    """The bundle inside an installed package, or beside the package in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "bundle" if (package / "bundle").is_dir() else package.parent / "bundle"
