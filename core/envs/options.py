"""The base class of game options that declare their defaults."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ..common.validation import validate_value


class GameOptions(BaseModel):
    """Each field is a keyword of `make` and a command-line flag; its description is the help text.

    Run configs and curricula see only the options that the user set, through `get_set_fields`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def parse_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Validate the keywords of `make`. A value of None selects the option's default."""
        provided_options = {
            name: value
            for name, value in keywords.items()
            if value is not None or name not in cls.model_fields
        }
        return validate_value(provided_options, cls)
