"""The exception for invalid user input, and tolerant matching of names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from importlib.util import find_spec


class UserError(ValueError):
    """Invalid input from a user. The message is one line that names the cause and the fix."""


def normalize_name(name: str) -> str:
    """Return `name` in NFKC form and lower case, with spaces and hyphens as underscores."""
    lower_case_name = unicodedata.normalize("NFKC", name).strip().lower()
    return re.sub(r"[\s_-]+", "_", lower_case_name)


def match_choice(name: object, choices: Iterable[str], description: str) -> str:
    """Return the element of `choices` that equals `name` after `normalize_name`.

    Otherwise raise a `UserError` that suggests the closest choice. `description` says in that
    message what kind of name was expected, such as "game".
    """
    choices_by_key = {normalize_name(choice): choice for choice in choices}
    key = normalize_name(str(name))
    if key in choices_by_key:
        return choices_by_key[key]
    closest_keys = difflib.get_close_matches(key, choices_by_key, n=1)
    if closest_keys:
        suggestion = f"did you mean {choices_by_key[closest_keys[0]]!r}?"
    elif choices_by_key:
        suggestion = f"choose from {', '.join(choices_by_key.values())}"
    else:
        suggestion = "none is accepted here"
    raise UserError(f"unknown {description} {name!r}; {suggestion}")


def require_extra(extra: str, *modules: str) -> None:
    """Raise a `UserError` unless all `modules` of the optional dependency `extra` are installed."""
    missing_modules = [module for module in modules if not find_spec(module)]
    if missing_modules:
        raise UserError(
            f"this needs the extra `{extra}`; run `pip install {' '.join(missing_modules)}`"
        )
