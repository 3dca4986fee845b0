"""The reset and the step of a unit battle."""

from typing import NamedTuple

from ..blocks import compute_squared_distance
from ..episodes import NO_WINNER, Transition, assign_reward, load_choice
from ..jit import jit_function, jit_inline
from ..lanes import (
    any_lane,
    clear_record,
    mask_writes,
    slice_table,
    sqrt,
    to_floats,
    to_ints,
    view_table,
    where,
)
from ..records import Array, Bools, Floats, Ints, Table
from ..rng import derive_key, sample_signed, sample_uniform
from .state import (
    ATTACK,
    EAST,
    FIELD_SIZE,
    LAST_STEP_INDEX,
    NORTH,
    SOUTH,
    SPAWN_RANGE,
    TICK_DURATION,
    TICKS_PER_STEP,
    WEST,
    Unit,
    UnitSpec,
)

RED_SPAWN_X = FIELD_SIZE * 0.25
BLUE_SPAWN_X = FIELD_SIZE * 0.75
DISTANCE_EPSILON = 1e-6
FIRST_TICK_COUNTER = 1000  # keeps the random counters of ticks distinct from those of the reset


class Rules(NamedTuple):
    unit_specs: Array  # UnitSpec [unit]
    red_count: int
    is_zero_sum: bool


@jit_inline
def can_attack(unit: Unit, spec: UnitSpec, target: Unit) -> Bools:
    is_in_range = compute_squared_distance(unit, target) < spec.attack_range * spec.attack_range
    return is_in_range & (unit.health > 0) & (target.health > 0)


@jit_function
def _resolve_overlaps(units: Table[Unit], specs: Table[UnitSpec], is_selected: Bools) -> None:
    """Separate overlapping living units: each of a pair moves by half of the overlap."""
    for unit_index, unit in enumerate(units):
        unit.push_x, unit.push_y = 0, 0
        for other_index, other in enumerate(slice_table(units, 0, unit_index)):
            squared_distance = compute_squared_distance(unit, other)
            radius_sum = specs[unit_index].radius + specs[other_index].radius
            are_alive = min(unit.health, other.health) > 0
            is_overlapping = (squared_distance < radius_sum * radius_sum) & are_alive
            if any_lane(is_overlapping):
                distance = sqrt(squared_distance) + DISTANCE_EPSILON
                push_scale = where(is_overlapping, max(radius_sum / distance - 1, 0) / 2, 0.0)
                push_x = (unit.x - other.x) * push_scale
                push_y = (unit.y - other.y) * push_scale
                unit.push_x, unit.push_y = unit.push_x + push_x, unit.push_y + push_y
                other.push_x, other.push_y = other.push_x - push_x, other.push_y - push_y
    for record in units:
        unit = mask_writes(record, is_selected)
        unit.x, unit.y = unit.x + unit.push_x, unit.y + unit.push_y


@jit_inline
def spawn_units(units: Table[Unit], rules: Rules, key: Ints, is_selected: Bools) -> None:
    specs = view_table(rules.unit_specs)
    for unit_index, record in enumerate(units):
        unit = mask_writes(record, is_selected)
        clear_record(unit)
        spawn_x = RED_SPAWN_X if unit_index < rules.red_count else BLUE_SPAWN_X
        unit.x = spawn_x + SPAWN_RANGE * sample_signed(key, 2 * unit_index)
        unit.y = FIELD_SIZE / 2 + SPAWN_RANGE * sample_signed(key, 2 * unit_index + 1)
        unit.health = specs[unit_index].hit_points
        unit.target_index = -1
    _resolve_overlaps(units, specs, is_selected)


@jit_function
def _decode_actions(
    units: Table[Unit], specs: Table[UnitSpec], red_count: int, actions: Array, block_index: int
) -> None:
    """Set each unit's direction and target. A masked action is treated as STOP."""
    for unit_index, unit in enumerate(units):
        action = load_choice(actions, block_index, unit_index, 0)
        is_alive = unit.health > 0
        unit.move_x = where(is_alive, to_ints(action == EAST) - (action == WEST), 0)
        unit.move_y = where(is_alive, to_ints(action == NORTH) - (action == SOUTH), 0)
        if unit_index < red_count:
            target_index = red_count + action - ATTACK
        else:
            target_index = red_count - 1 - (action - ATTACK)
        is_attacking = (action >= ATTACK) & can_attack(unit, specs[unit_index], units[target_index])
        unit.attack_action = where(is_attacking, action, 0)
        unit.target_index = where(is_attacking, target_index, -1)
        unit.has_fired = False
        unit.damage_taken = 0
    for unit in units:
        attacker_count = to_ints(0)
        for other in units:
            attacker_count += other.target_index == unit.target_index
        unit.attack_count += unit.target_index >= 0
        unit.joint_attack_count += (unit.target_index >= 0) & (attacker_count > 1)


@jit_function
def _fire_weapons(units: Table[Unit], specs: Table[UnitSpec], key: Ints) -> None:
    for unit_index, unit in enumerate(units):
        spec = specs[unit_index]
        is_ready = (unit.target_index >= 0) & (unit.cooldown <= 0)
        unit.cooldown -= TICK_DURATION
        if any_lane(is_ready):
            is_hit = is_ready & can_attack(unit, spec, units[unit.target_index])
            mask_writes(units[unit.target_index], is_hit).pending_damage += spec.damage
            shooter = mask_writes(unit, is_hit)
            jitter_ticks = 3 * sample_uniform(key, unit_index) - 1  # from -1 to 2
            shooter.cooldown = spec.reload_time + jitter_ticks * TICK_DURATION
            shooter.has_fired = True


@jit_function
def _update_units(units: Table[Unit], specs: Table[UnitSpec]) -> None:
    """Move the living units and apply their pending damage. A unit at the field's edge dies."""
    for unit_index, record in enumerate(units):
        unit = mask_writes(record, record.health > 0)
        tick_distance = specs[unit_index].speed * TICK_DURATION
        unit.x = min(max(unit.x + unit.move_x * tick_distance, 0), FIELD_SIZE)
        unit.y = min(max(unit.y + unit.move_y * tick_distance, 0), FIELD_SIZE)
        is_inside = (min(unit.x, unit.y) > 0) & (max(unit.x, unit.y) < FIELD_SIZE)
        damage = where(is_inside, min(unit.pending_damage, unit.health), unit.health)
        unit.damage_taken += damage
        unit.pending_damage = 0
        unit.health -= damage


@jit_inline
def _summarize_team(
    units: Table[Unit], specs: Table[UnitSpec], start_index: int, unit_count: int
) -> tuple[Floats, Bools]:
    """Return the mean fraction of hit points lost in this step, and whether any unit is alive."""
    damage_fraction_sum = to_floats(0)
    health_sum = to_floats(0)
    for unit_index in range(start_index, start_index + unit_count):
        damage_fraction_sum += units[unit_index].damage_taken / specs[unit_index].hit_points
        health_sum += units[unit_index].health
    return damage_fraction_sum / unit_count, health_sum > 0


@jit_inline
def simulate_step(units: Table[Unit], rules: Rules, transition: Transition) -> tuple[Bools, Ints]:
    specs = view_table(rules.unit_specs)
    red_count = rules.red_count
    step_count = transition.step_count
    all_lanes = step_count >= 0
    _decode_actions(units, specs, red_count, transition.actions, transition.block_index)
    for tick_index in range(TICKS_PER_STEP):
        counter = FIRST_TICK_COUNTER + step_count * TICKS_PER_STEP + tick_index
        _fire_weapons(units, specs, derive_key(transition.rng_key, counter))
        _update_units(units, specs)
        _resolve_overlaps(units, specs, all_lanes)

    red_damage, is_red_alive = _summarize_team(units, specs, 0, red_count)
    blue_damage, is_blue_alive = _summarize_team(units, specs, red_count, len(units) - red_count)
    red_outcome = to_ints(is_red_alive) - is_blue_alive  # 1 for a win, -1 for a loss, else 0
    is_terminal = ~(is_red_alive & is_blue_alive) | (step_count >= LAST_STEP_INDEX)
    for unit_index in range(len(units)):
        outcome = red_outcome if unit_index < red_count else 0 - red_outcome
        enemy_damage = blue_damage if unit_index < red_count else red_damage
        reward = to_floats(outcome) if rules.is_zero_sum else enemy_damage + max(outcome, 0)
        assign_reward(transition, unit_index, reward)
    return is_terminal, where(red_outcome == 0, NO_WINNER, to_ints(is_blue_alive))
