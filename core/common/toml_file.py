"""Reads users' TOML files."""

import re
import tomllib
import unicodedata
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, TypeVar

from .errors import UserError
from .files import open_input_file
from .validation import validate_value

T = TypeVar("T")
MAX_TOML_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Parse `path`, which may start with a byte order mark. Any failure is a `UserError`."""
    try:
        with open_input_file(path) as file:
            contents = file.read(MAX_TOML_BYTES + 1)
        if len(contents) > MAX_TOML_BYTES:
            raise UserError(f"it is over the limit of {MAX_TOML_BYTES >> 20} MB")
        return _parse_toml(TextIOWrapper(BytesIO(contents), encoding="utf-8-sig").read())
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"cannot read {path}: save it as UTF-8") from None
    except ValueError as error:
        raise UserError(f"cannot read {path}: {error}") from None


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{error}{_explain_syntax_error(text, str(error))}") from None


def _explain_syntax_error(text: str, message: str) -> str:
    """Name a cause that tomllib's `message` omits and that an editor does not show, if any."""
    position = re.search(r"at line (\d+), column (\d+)", message)
    lines = text.split("\n")
    line = lines[int(position[1]) - 1] if position else lines[-1]
    character = line[int(position[2]) - 1 :][:1] if position else ""
    if "\\" in line and re.search(r"Unescaped|hex value|Unicode scalar", message):
        return "; write a path with / or in single quotes"
    # A typographic closing quote leaves the string open, so that error is after the character.
    is_suspect = not character.isascii() or (character and not character.isprintable())
    suspects = character if is_suspect else re.findall("[\u2018-\u201f]", line)
    if not suspects:
        return ""
    name = unicodedata.name(suspects[0], "control character").lower()
    return f"; found U+{ord(suspects[0]):04X} ({name}), so retype it in ASCII or quote the text"


def load_toml(path: Path, schema: type[T]) -> T:
    """Parse `path` and validate it as `schema`, a dataclass or a pydantic model."""
    values = read_toml(path)
    try:
        return validate_value(values, schema)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
