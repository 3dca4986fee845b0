"""Loads aircraft, ground units, maps and stages: built-in ones by name, and a user's by path."""

from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from ..common.errors import match_choice
from ..common.files import expand_path
from ..common.toml_file import load_toml

AssetT = TypeVar("AssetT")

DATA_DIRECTORY = Path(__file__).parent / "data"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm")

_load_builtin_toml = cache(load_toml)


def is_file_path(name: str) -> bool:
    return name.lower().endswith((".toml", *IMAGE_SUFFIXES))


def resolve_asset_path(name: str, base_directory: Path = Path()) -> str:
    """Return a built-in `name` unchanged, and a path relative to `base_directory` as absolute."""
    if not is_file_path(name):
        return name
    return str((base_directory / expand_path(name)).absolute())


class AssetRegistry(Generic[AssetT]):
    """The TOML files of one `schema`. `description` names the kind of asset in error messages."""

    def __init__(self, directory_name: str, schema: type[AssetT], description: str) -> None:
        self._directory = DATA_DIRECTORY / directory_name
        self._schema = schema
        self._description = description

    def __getitem__(self, name: str) -> AssetT:
        if is_file_path(name):
            return load_toml(expand_path(name), self._schema)
        return _load_builtin_toml(self._directory / f"{self.get_label(name)}.toml", self._schema)

    def list_names(self) -> list[str]:
        """Return the names of the built-in assets."""
        return sorted(path.stem for path in self._directory.glob("*.toml"))

    def get_label(self, name: str) -> str:
        """Return the stem of a path, or the canonical spelling of a built-in name."""
        if is_file_path(name):
            return Path(name).stem
        return match_choice(name, self.list_names(), self._description)
