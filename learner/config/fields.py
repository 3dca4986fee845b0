"""How a setting is declared: the base class of the sections, and the algorithms that use it."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

AlgorithmName = Literal["ppo", "mappo", "maddpg", "ddpg", "dmc"]
PPO_ALGORITHMS: tuple[AlgorithmName, ...] = ("ppo", "mappo")
OFF_POLICY_ALGORITHMS: tuple[AlgorithmName, ...] = ("maddpg", "ddpg")
DMC_ALGORITHMS: tuple[AlgorithmName, ...] = ("dmc",)


class ConfigSection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    help_title: ClassVar[str] = "Algorithm"  # of its group of flags in `--help`


def define_setting(
    default: Any, description: str, *, algorithms: tuple[AlgorithmName, ...] = ()
) -> Any:
    """Declare a field of a section, with `description` as its help text.

    `algorithms` restricts a setting that only some of the section's algorithms use.
    """
    extra: dict[str, Any] | None = {"algorithms": list(algorithms)} if algorithms else None
    return Field(default=default, description=description, json_schema_extra=extra)


def is_used_by(field: FieldInfo, algorithm: AlgorithmName) -> bool:
    """Return whether `algorithm` uses `field`, given that it has the field's section."""
    extra: Any = field.json_schema_extra
    return extra is None or algorithm in extra["algorithms"]
