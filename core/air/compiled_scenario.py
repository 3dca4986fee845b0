"""Converts a scenario to the arrays from which the kernels sample episodes."""

from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ...kernels.air import rules
from ...kernels.air.spawn import START_LATERAL_RANGE
from ...kernels.air.static_data import EpisodeConfig, GroundSite, StaticData
from ...kernels.air.terrain import compute_visibility
from ...kernels.records import make_scalar_dtype
from ..common.errors import UserError, match_choice, normalize_name
from ..common.files import expand_path
from .assets import resolve_asset_path
from .formations import FORMATIONS, compute_formation_offsets
from .maps import MAPS, MapSpec
from .scenario import ANY, GOALS, GroundUnitConfig, Scenario, TeamConfig
from .terrain import TERRAIN_CACHE_SIZE, Terrain, compute_cell_centers, generate_terrain
from .units import AIRCRAFT_TYPES, GROUND_TYPES, AircraftType, GroundType, build_unit_specs

DEFAULT_AGGRESSION_RANGE = (0.5, 0.5)
PLACEMENT_COUNT = 32  # random placements of the ground units on each map variant
# The area in which red gets the ground units that the map itself lists.
MAP_UNIT_CENTER_X = -800
MAP_UNIT_SCATTER = (300, 1000)
# A ground unit takes the cell of least cost, in meters from its target position.
INVALID_CELL_COST = 10 * rules.MAP_HALF_SIZE
RELAY_HEIGHT_BONUS = 700  # on the highest peak


class MapVariant(NamedTuple):
    name: str
    spec: MapSpec
    variant: int

    @property
    def terrain(self) -> Terrain:
        return generate_terrain(self.spec, self.variant)


class UnitSlots(NamedTuple):
    """Where each unit is in `State.units`, by unit id: first the agents, then the ground units."""

    team_indices: np.ndarray
    slot_indices: np.ndarray
    is_aircraft: np.ndarray


class CompiledScenario:
    """A scenario's unit types and map variants, and the `static_data` that indexes them."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.unit_types: list[AircraftType | GroundType] = []
        self.type_names: list[str] = []
        self._type_indices: dict[tuple[str, bool], int] = {}
        # The built-in aircraft come first, so that "any" is one range of type indices.
        for name in AIRCRAFT_TYPES.list_names():
            self._register_type(name, is_aircraft=True)
        self.map_variants = _list_map_variants(scenario)

        episode_config = self._build_episode_config()
        ground_counts = self._count_ground_units()
        ground_sites = self._build_ground_sites(max(ground_counts))
        aircraft_counts = np.array([len(team.aircraft_types) for team in scenario.teams], np.int64)
        self.static_data = StaticData(
            aircraft_counts=aircraft_counts,
            unit_counts=aircraft_counts + np.array(ground_counts, np.int64),
            episode_config=episode_config,
            unit_specs=build_unit_specs(self.unit_types),
            ground_sites=ground_sites,
            heights=np.stack([variant.terrain.obstacles for variant in self.map_variants]),
            visibility=np.stack([_compute_visibility(variant) for variant in self.map_variants]),
        )
        self.unit_slots = _list_unit_slots(self.static_data)

    @cached_property
    def outlines(self) -> np.ndarray:
        """Each type's left half as `[type, vertex, (ahead, left)]`, padded with its last vertex."""
        outlines = [getattr(unit_type, "outline", ((0, 0),)) for unit_type in self.unit_types]
        vertex_count = max(map(len, outlines))
        padded = [outline + outline[-1:] * (vertex_count - len(outline)) for outline in outlines]
        return np.array(padded, np.float32)

    def _register_type(self, name: str, is_aircraft: bool) -> int:
        """Return the index of the type `name`, and load the type if it is new."""
        key = (name, is_aircraft)
        if key not in self._type_indices:
            registry = AIRCRAFT_TYPES if is_aircraft else GROUND_TYPES
            self._type_indices[key] = len(self.unit_types)
            self.unit_types.append(registry[name])
            self.type_names.append(registry.get_label(name))
        return self._type_indices[key]

    def _build_episode_config(self) -> np.ndarray:
        scenario = self.scenario
        records = np.zeros(1, make_scalar_dtype(EpisodeConfig))
        config = records[0]
        config["time_limit"] = scenario.time_limit
        config["timeout_winner"] = rules.NO_WINNER if scenario.timeout == "draw" else rules.BLUE
        config["is_mirrored"] = scenario.is_mirrored
        config["goal_count"] = len(scenario.goals)
        for index, goal in enumerate(scenario.goals):
            config["goals"]["goal"][index] = GOALS.index(goal)
        for term, coefficient in asdict(scenario.reward).items():
            config["reward_coefs"][term] = coefficient
        for spawn_config, team in zip(config["teams"], scenario.teams, strict=True):
            self._fill_spawn_config(spawn_config, team)
        return records

    def _fill_spawn_config(self, config: np.void, team: TeamConfig) -> None:
        config["min_aircraft_count"] = team.fewest or len(team.aircraft_types)
        config["has_objectives"] = team.has_objectives
        config["is_armed"] = team.armed
        aggression_range = team.aggression or DEFAULT_AGGRESSION_RANGE
        config["min_aggression"], config["max_aggression"] = aggression_range
        for slot, name in zip(config["slots"], team.aircraft_types, strict=False):
            if name == ANY:
                slot["first_type_index"] = 0
                slot["type_count"] = len(AIRCRAFT_TYPES.list_names())
            else:
                slot["first_type_index"] = self._register_type(name, is_aircraft=True)
                slot["type_count"] = 1
        _fill_formations(config, team)

    def _count_ground_units(self) -> list[int]:
        """Return each team's number of ground slots, including those for the maps' units."""
        map_unit_count = max(len(variant.spec.ground) for variant in self.map_variants)
        counts = [len(team.ground) + map_unit_count for team in self.scenario.teams]
        if max(counts) > rules.MAX_GROUND_UNIT_COUNT:
            raise UserError(
                f"a team has {max(counts)} ground units including the map's, "
                f"and the limit is {rules.MAX_GROUND_UNIT_COUNT}"
            )
        return counts

    def _build_ground_sites(self, slot_count: int) -> np.ndarray:
        shape = (rules.TEAM_COUNT, slot_count, len(self.map_variants), PLACEMENT_COUNT)
        sites = np.zeros(shape, make_scalar_dtype(GroundSite))
        sites["type_index"] = rules.NO_TYPE
        for variant_index, map_variant in enumerate(self.map_variants):
            for team_index, team in enumerate(self.scenario.teams):
                rotation = 1 if team_index == rules.RED else -1
                targets = _sample_target_positions(team, map_variant)
                for slot_index, (unit, positions) in enumerate(targets):
                    unit_sites = sites[team_index, slot_index, variant_index]
                    self._fill_sites(unit_sites, unit, positions * rotation, map_variant.terrain)
        return sites

    def _fill_sites(
        self,
        sites: np.ndarray,
        unit: GroundUnitConfig,
        target_positions: np.ndarray,
        terrain: Terrain,
    ) -> None:
        """Choose the nearest cells on land inside the turn-back boundary. Relays prefer height."""
        type_index = self._register_type(unit.type, is_aircraft=False)
        centers = compute_cell_centers(rules.GRID_SIZE).ravel()
        x, y = np.real(centers), np.imag(centers)
        is_invalid = terrain.water.ravel() | (np.maximum(abs(x), abs(y)) > rules.TURN_BACK_DISTANCE)
        costs = np.abs(target_positions[:, None] - centers) + INVALID_CELL_COST * is_invalid
        if getattr(self.unit_types[type_index], "relays", False):
            costs -= RELAY_HEIGHT_BONUS * terrain.ground.ravel()
        cell_indices = costs.argmin(axis=1)
        sites["type_index"] = type_index
        sites["is_objective"] = unit.objective
        sites["x"], sites["y"] = x[cell_indices], y[cell_indices]
        sites["height"] = terrain.ground.ravel()[cell_indices]
        sites["has_cover"] = terrain.cover.ravel()[cell_indices] | unit.hidden


def _expand_any(names: tuple[str, ...], builtin_names: list[str]) -> list[str]:
    expanded_names = []
    for name in names:
        expanded_names += builtin_names if normalize_name(name) == ANY else [name]
    return expanded_names


def _list_map_variants(scenario: Scenario) -> list[MapVariant]:
    variants = range(scenario.variants) if scenario.variant is None else [scenario.variant]
    map_variants = []
    for name in _expand_any(scenario.maps, MAPS.list_names()):
        label = MAPS.get_label(name)
        map_spec = MAPS[name]
        directory = expand_path(name).parent
        ground = tuple(resolve_asset_path(type_name, directory) for type_name in map_spec.ground)
        map_spec = replace(map_spec, ground=ground)
        map_variants += [MapVariant(label, map_spec, variant) for variant in variants]
    return map_variants


def _fill_formations(config: np.void, team: TeamConfig) -> None:
    raw_names = _expand_any(team.formations, list(FORMATIONS))
    names = dict.fromkeys(match_choice(name, FORMATIONS, "formation") for name in raw_names)
    config["formation_count"] = len(names)
    aircraft_count = len(team.aircraft_types)
    if aircraft_count:
        rows = config["offsets"].reshape(-1, rules.MAX_AIRCRAFT_COUNT)
        for row, name in zip(rows, names, strict=False):
            row[:aircraft_count] = list(map(tuple, compute_formation_offsets(name, aircraft_count)))
    half_width = np.abs(config["offsets"]["left"]).max()
    available_range = rules.TURN_BACK_DISTANCE - half_width
    config["lateral_range_fraction"] = min(available_range / START_LATERAL_RANGE, 1)


def _sample_target_positions(
    team: TeamConfig, map_variant: MapVariant
) -> list[tuple[GroundUnitConfig, np.ndarray]]:
    """Return each ground unit with its positions `[placement]` as x + iy, as if it were red's."""
    # Both teams use the same seed, so their bases are symmetric on a symmetric map.
    rng = np.random.default_rng([map_variant.variant, 1])

    def sample_displacements(scatter: tuple[float, float]) -> np.ndarray:
        return (rng.uniform(-1, 1, (PLACEMENT_COUNT, 2)) * scatter) @ [1, 1j]

    bases = complex(*team.base) + sample_displacements(team.scatter)
    targets = [(unit, bases + complex(*unit.at)) for unit in team.ground]
    for type_name in map_variant.spec.ground:
        positions = sample_displacements(MAP_UNIT_SCATTER) + MAP_UNIT_CENTER_X
        targets.append((GroundUnitConfig(type_name), positions))
    return targets


@lru_cache(maxsize=TERRAIN_CACHE_SIZE)
def _compute_visibility(map_variant: MapVariant) -> np.ndarray:
    terrain = map_variant.terrain
    visibility = np.zeros((rules.CELL_COUNT, rules.GRID_SIZE), np.int32)
    compute_visibility(terrain.obstacles, terrain.ground, visibility)
    return visibility


def _list_unit_slots(static_data: StaticData) -> UnitSlots:
    team_indices = np.repeat(np.arange(rules.TEAM_COUNT), static_data.unit_counts)
    slot_indices = np.concatenate([np.arange(count) for count in static_data.unit_counts])
    is_aircraft = slot_indices < static_data.aircraft_counts[team_indices]
    order = np.argsort(~is_aircraft, kind="stable")
    return UnitSlots(team_indices[order], slot_indices[order], is_aircraft[order])
