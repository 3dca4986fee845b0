"""Access to the files in `tests/data/format1`, which release 0.1.0 wrote."""

import tarfile
from pathlib import Path

FORMAT1_DIRECTORY = Path(__file__).parents[1] / "data" / "format1"


def extract_archive(name: str) -> None:
    """Extract `NAME.tar.xz` into the working directory."""
    with tarfile.open(FORMAT1_DIRECTORY / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")
