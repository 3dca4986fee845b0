"""The options of the air game, and how they override a stage or a scenario file."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated

from pydantic import Field

from ..common.errors import UserError, normalize_name
from ..common.validation import Fraction, TimeLimit, get_set_fields, validate_value
from .assets import is_file_path
from .scenario import (
    STAGES,
    RewardCoefficient,
    RewardCoefficients,
    Scenario,
    TeamConfig,
    VariantIndex,
    load_scenario_file,
    parse_aircraft_types,
)

DEFAULT_STAGE = 4  # the duel
LAST_STAGE = 7


@dataclass(frozen=True)
class AirOptions:
    """An option that is None keeps the value of the stage or scenario."""

    stage: Annotated[int, Field(ge=0, le=LAST_STAGE)] | None = None
    """Built-in scenario, 0 to 7. The default is 4, the duel."""
    scenario: str | None = None
    """Path of a scenario TOML file, used instead of a stage."""
    map: str | None = None
    """Name of a built-in map, path of a map TOML file or grayscale heightmap, or "any"."""
    variant: VariantIndex | None = None
    """Variant of the map, 0 to 15. By default each episode samples one of the first few."""
    red: str | None = None
    """Red team's aircraft, such as "2x standard, jet". A type may be a TOML file or "any"."""
    blue: str | None = None
    """Blue team's aircraft, in the same form as --red."""
    aircraft: str | None = None
    """One type for every aircraft of both teams, or "any" to sample from the ten built-in types."""
    red_formation: str | None = None
    """Red team's starting formation, or "any"."""
    blue_formation: str | None = None
    """Blue team's starting formation, or "any"."""
    aggression: Fraction | None = None
    """From 0, which doubles the penalty for damage taken, to 1, which removes it. Default 0.5."""
    red_aggression: Fraction | None = None
    """Red team's aggression; overrides --aggression."""
    blue_aggression: Fraction | None = None
    """Blue team's aggression; overrides --aggression."""
    vary_aggression: bool | None = None
    """Sample any unset aggression uniformly for each episode. On by default in training."""
    time_limit: TimeLimit | None = None
    """Maximum episode length in steps, at 10 steps per second."""
    reward: dict[str, RewardCoefficient] | None = None
    """Coefficients of the reward terms, such as --reward.kill 1."""


def resolve_scenario(options: AirOptions) -> Scenario:
    """Return the stage or scenario that `options` selects, with the other options applied."""
    base_scenario = _load_base_scenario(options)
    red, blue = base_scenario.teams
    reward_coefs = asdict(base_scenario.reward)
    for term, coefficient in (options.reward or {}).items():
        reward_coefs[normalize_name(term)] = coefficient
    scenario = replace(
        base_scenario,
        red=_apply_team_options(red, "red", options),
        blue=_apply_team_options(blue, "blue", options),
        maps=base_scenario.maps if options.map is None else (options.map,),
        variant=base_scenario.variant if options.variant is None else options.variant,
        time_limit=options.time_limit or base_scenario.time_limit,
        reward=validate_value(reward_coefs, RewardCoefficients, "reward"),
    )
    _check_scenario(scenario)
    return scenario


def _load_base_scenario(options: AirOptions) -> Scenario:
    if options.scenario is None:
        return STAGES[str(DEFAULT_STAGE if options.stage is None else options.stage)]
    if options.stage is not None:
        raise UserError("give a stage or a scenario, not both")
    if not is_file_path(options.scenario):
        raise UserError(f"scenario must be a .toml file, not {options.scenario!r}")
    return load_scenario_file(options.scenario)


def _apply_team_options(team: TeamConfig, team_name: str, options: AirOptions) -> TeamConfig:
    provided_options = get_set_fields(options)
    if team_name in provided_options:
        team = replace(team, aircraft=(provided_options[team_name],), fewest=None)
    if options.aircraft is not None:
        type_names = parse_aircraft_types((options.aircraft,))
        if len(type_names) != 1:
            raise UserError(
                f"aircraft must be one type, not {options.aircraft!r}; list several in red and blue"
            )
        team = replace(team, aircraft=tuple(type_names * len(team.aircraft_types)))
    formation = provided_options.get(f"{team_name}_formation")
    if formation is not None:
        team = replace(team, formations=(formation,))
    aggression = provided_options.get(f"{team_name}_aggression", options.aggression)
    if aggression is not None:
        return replace(team, aggression=(aggression, aggression))
    if options.vary_aggression and team.aggression is None:
        return replace(team, aggression=(0.0, 1.0))
    return team


def _check_scenario(scenario: Scenario) -> None:
    red, blue = scenario.teams
    if not red.aircraft_types:
        raise UserError("red needs at least one aircraft")
    if not blue.aircraft_types and ("destroy" in scenario.goals or not blue.has_objectives):
        raise UserError("blue needs an aircraft, or else an objective and the goal strike or find")
    if set(scenario.goals) != {"destroy"} and not (red.has_objectives or blue.has_objectives):
        raise UserError("the goals strike and find need a ground unit with objective = true")
    for team in scenario.teams:
        aircraft_count = len(team.aircraft_types)
        if (team.fewest or 0) > aircraft_count:
            raise UserError(
                f"fewest must be at most the team's {aircraft_count} aircraft, not {team.fewest}"
            )
