"""`TrainConfig`: the user's request, with the settings of all sections as flat keywords."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ...core.common.validation import get_field_types, validate_fields
from ...core.storage.migrations import reject_renamed_setting
from .fields import ConfigSection
from .sections import (
    DDPGConfig,
    DMCConfig,
    LeagueConfig,
    NetworkConfig,
    NetworkFactory,
    OptimizerConfig,
    PPOConfig,
    RewardFunction,
    RunConfig,
)

SECTIONS: tuple[type[ConfigSection], ...] = (
    RunConfig,
    NetworkConfig,
    OptimizerConfig,
    PPOConfig,
    DDPGConfig,
    DMCConfig,
    LeagueConfig,
)
# Every setting that is also a flag and a TOML key.
SETTING_FIELDS = {
    name: field for section in SECTIONS for name, field in section.model_fields.items()
}


class TrainConfig(
    RunConfig, NetworkConfig, OptimizerConfig, LeagueConfig, PPOConfig, DDPGConfig, DMCConfig
):
    """The game to train on, and the settings that override its defaults.

    The default of a setting depends on the game and the algorithm, so giving a value differs from
    omitting it even where the value equals the section's default. Equality, `repr` and
    `model_dump` therefore cover only the settings that were given. `resolve_config` fills in the
    others.
    """

    game: str = Field(default="air", description="The name of the game.")
    options: dict[str, Any] = Field(
        default_factory=dict, description="The game's options, as for `make`."
    )
    rewards: dict[str, RewardFunction] = Field(
        default_factory=dict,
        description="Custom reward terms by name. Each function maps `env.frame()` to an array "
        "of shape `[env, agent]`.",
    )
    network: NetworkFactory | None = Field(
        default=None,
        description="A function that builds a custom actor, an `nn.Module`, from the number of "
        "input features and the number of logits.",
    )

    def __init__(
        self, game: str = "air", options: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        """Raise a `UserError` for an unknown or renamed setting, or for an invalid value."""
        for name in settings:
            reject_renamed_setting(name)
        values = {"game": game, "options": {} if options is None else options} | settings
        super().__init__(**validate_fields(values, type(self)))

    def get_explicit_settings(self) -> dict[str, Any]:
        """Return the keywords that rebuild this config. None and {} count as not given."""
        settings = {"game": self.game}
        for name, value in vars(self).items():
            if name in self.model_fields_set and value is not None and value != {}:
                settings[name] = value
        return settings

    def replace_settings(self, **settings: Any) -> Self:
        """Return a validated copy with `settings` changed."""
        return type(self)(**self.get_explicit_settings() | settings)

    @model_serializer(mode="wrap")
    def _serialize_explicit_settings(self, serialize: SerializerFunctionWrapHandler) -> Any:
        explicit_settings = self.get_explicit_settings()
        return {name: value for name, value in serialize(self).items() if name in explicit_settings}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TrainConfig):
            return NotImplemented
        return self.get_explicit_settings() == other.get_explicit_settings()

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        return self.get_explicit_settings().items()


def get_setting_types() -> dict[str, Any]:
    """Return the annotation, with its constraints, of each of `SETTING_FIELDS`."""
    field_types = get_field_types(TrainConfig)
    return {name: field_types[name] for name in SETTING_FIELDS}
