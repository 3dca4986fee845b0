"""`ResolvedConfig`: the complete settings of a run, in the sections that its algorithm uses."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from ...core.game import Options, Task
from .fields import OFF_POLICY_ALGORITHMS, PPO_ALGORITHMS, AlgorithmName, ConfigSection, is_used_by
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


@dataclass(frozen=True, kw_only=True)
class ResolvedConfig:
    """What every algorithm has. `resolve_config` returns one of the three subclasses."""

    game: str
    options: Options
    tasks: tuple[Task, ...]  # the game's curriculum, or a single scenario
    rewards: Mapping[str, RewardFunction]
    run: RunConfig
    network: NetworkConfig
    optimizer: OptimizerConfig

    @classmethod
    def get_section_types(cls) -> dict[str, type[ConfigSection]]:
        """Return the type of each section, by the name of the attribute that holds it."""
        return {
            field.name: field.type
            for field in fields(cls)
            if isinstance(field.type, type) and issubclass(field.type, ConfigSection)
        }

    def get_settings(self) -> dict[str, Any]:
        """Return the settings that the algorithm uses, by their flat names."""
        values: dict[str, Any] = {}
        for attribute in self.get_section_types():
            values |= vars(getattr(self, attribute))
        return {name: values[name] for name in list_used_settings(self.run.algo)}

    def replace_settings(self, **settings: Any) -> Self:
        """Return a copy with `settings` changed, without validating them.

        Each keyword is a flat setting name, or an attribute such as `options` or `tasks`.
        """
        sections: dict[str, ConfigSection] = {}
        for attribute, section_type in self.get_section_types().items():
            names = settings.keys() & section_type.model_fields.keys()
            changes = {name: settings.pop(name) for name in names}
            sections[attribute] = getattr(self, attribute).model_copy(update=changes)
        return replace(self, **sections | settings)


@dataclass(frozen=True, kw_only=True)
class ResolvedPPOConfig(ResolvedConfig):
    ppo: PPOConfig
    league: LeagueConfig
    network_factory: NetworkFactory | None = None  # `TrainConfig.network`


@dataclass(frozen=True, kw_only=True)
class ResolvedDDPGConfig(ResolvedConfig):
    ddpg: DDPGConfig


@dataclass(frozen=True, kw_only=True)
class ResolvedDMCConfig(ResolvedConfig):
    dmc: DMCConfig


def get_resolved_config_type(algorithm: AlgorithmName) -> type[ResolvedConfig]:
    if algorithm in PPO_ALGORITHMS:
        return ResolvedPPOConfig
    if algorithm in OFF_POLICY_ALGORITHMS:
        return ResolvedDDPGConfig
    return ResolvedDMCConfig


def list_used_settings(algorithm: AlgorithmName) -> list[str]:
    """Return the flat names of the settings that have an effect with `algorithm`."""
    names = []
    for section_type in get_resolved_config_type(algorithm).get_section_types().values():
        for name, field in section_type.model_fields.items():
            if is_used_by(field, algorithm):
                names.append(name)
    return names
