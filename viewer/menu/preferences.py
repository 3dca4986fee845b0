"""The menu's stored preferences: the default policy and the map."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from platformdirs import user_config_path

from ...core.air.scenario import ANY, VariantIndex
from ...core.common.files import write_atomically
from ...core.common.toml_file import load_toml
from ...core.common.validation import get_set_fields
from .assets import format_asset_name


def get_preferences_path() -> Path:
    return user_config_path("furball") / "menu.toml"


@dataclass
class Preferences:
    """The field names are the keys of menu.toml. A field that is None is not stored."""

    model: str | None = None
    map: str | None = None
    variant: VariantIndex | None = None

    @classmethod
    def load(cls) -> Self:
        path = get_preferences_path()
        return load_toml(path, cls) if path.exists() else cls()

    def save(self) -> None:
        # A JSON string or integer is also a valid TOML value.
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in get_set_fields(self).items()
        ]
        with write_atomically(get_preferences_path()) as temporary_path:
            temporary_path.write_text("".join(lines), encoding="utf-8")

    @property
    def map_options(self) -> dict[str, Any]:
        """The game options `map` and `variant`, where they are set."""
        return {name: value for name, value in get_set_fields(self).items() if name != "model"}

    @property
    def map_description(self) -> str:
        if self.map is None:
            name = "the default map"
        elif self.map == ANY:
            name = "any map"
        else:
            name = format_asset_name(self.map)
        return name if self.variant is None else f"{name}, variant {self.variant}"
