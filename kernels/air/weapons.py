"""Guns, missile launches, bombs and decoys, and the damage that they deal."""

from ..blocks import compute_squared_distance
from ..jit import jit_function, jit_inline
from ..lanes import any_lane, mask_writes, to_ints, where
from ..records import Bools, Floats, Table
from . import rules
from .geometry import compute_length, normalize_vector, rotate_to_world, transform_to_body
from .heads import DECOY, GUN, RELEASE
from .rules import NO_UNIT
from .state import TeamView, Track, Unit
from .teams import get_tracks

REAR_SECTOR_COSINE = -0.5  # the three rear sectors are below it
FUEL_PER_METER = 1 / (rules.MISSILE_SPEED * rules.STEP_DURATION)


@jit_inline
def can_drop_bomb(unit: Unit) -> Bools:
    is_overhead = compute_squared_distance(unit.lock_estimate, unit) < rules.BOMB_RELEASE_RANGE**2
    return unit.has_ground_lock & is_overhead & (unit.bomb_count > 0) & (unit.reload_timer == 0)


@jit_inline
def can_launch_missile(unit: Unit) -> Bools:
    ahead, left = transform_to_body(unit, unit.lock_estimate.x, unit.lock_estimate.y)
    distance = compute_length(ahead, left)
    is_in_range = distance < unit.spec.missile_range
    is_in_cone = ahead > rules.LAUNCH_CONE_COSINE * distance
    has_free_rail = False
    for missile in unit.rails:
        has_free_rail |= missile.fuel == 0
    is_loaded = (unit.missile_count > 0) & (unit.reload_timer == 0) & has_free_rail
    return (unit.lock_index != NO_UNIT) & is_in_range & is_in_cone & is_loaded


@jit_inline
def add_damage(attacker: Unit, attacker_index: int, target: Unit, damage: Floats) -> None:
    """Record a hit in the lanes where `damage` is positive. `apply_damage` subtracts it later."""
    target = mask_writes(target, damage > 0)
    earlier_damage = target.events.damage_taken
    attacker.events.damage_dealt += min(damage, max(target.health - earlier_damage, 0))
    target.events.damage_taken = earlier_damage + damage
    # Among the hits of one step, an aircraft's takes the credit before a ground unit's.
    is_aircraft = attacker.spec.thrust > 0
    mask_writes(target, is_aircraft | (earlier_damage == 0)).attacker_index = attacker_index


@jit_inline
def compute_aspect_scale(aspect_cosine: Floats) -> Floats:
    """Return the scale of gun damage. `aspect_cosine` is 1 from behind and -1 head-on."""
    head_on_fraction = rules.GUN_HEAD_ON_DAMAGE_FRACTION
    return head_on_fraction + (1 - head_on_fraction) * (1 + aspect_cosine) / 2


@jit_inline
def _compute_gun_direction(unit: Unit) -> tuple[Floats, Floats]:
    """Return the direction of the locked target's lead point if within the gimbal limit.

    Otherwise return the direction of the barrel.
    """
    uses_tail_gun = unit.spec.has_tail_gun & (unit.look_ahead < REAR_SECTOR_COSINE)
    barrel_x, barrel_y = rotate_to_world(
        unit, where(uses_tail_gun, unit.look_ahead, 1.0), where(uses_tail_gun, unit.look_left, 0.0)
    )
    target = unit.lock_estimate
    x, y = target.x - unit.x, target.y - unit.y
    flight_time = compute_length(x, y) * (1 / rules.BULLET_SPEED)
    lead_x, lead_y, _ = normalize_vector(x + target.vx * flight_time, y + target.vy * flight_time)
    gimbal_cosine = where(uses_tail_gun, rules.TAIL_GUN_GIMBAL_COSINE, rules.GUN_GIMBAL_COSINE)
    is_tracking = (unit.lock_index != NO_UNIT) & (
        lead_x * barrel_x + lead_y * barrel_y > gimbal_cosine
    )
    return where(is_tracking, lead_x, barrel_x), where(is_tracking, lead_y, barrel_y)


@jit_inline
def _fire_gun(
    unit: Unit, unit_index: int, is_firing: Bools, enemy_team: TeamView, tracks: Table[Track]
) -> None:
    """The burst hits the nearest enemy that is in its path when it arrives."""
    aim_x, aim_y = _compute_gun_direction(unit)
    target_index = to_ints(NO_UNIT)
    target_range = unit.spec.gun_range
    aspect_cosine = 0.0
    for enemy_index, enemy in enumerate(enemy_team.units):
        x, y = enemy.x - unit.x, enemy.y - unit.y
        enemy_range = x * aim_x + y * aim_y
        travel = enemy.speed * enemy_range * (1 / rules.BULLET_SPEED)
        miss_distance = (y + enemy.dy * travel) * aim_x - (x + enemy.dx * travel) * aim_y
        is_hit = is_firing & tracks[enemy_index].has_line_of_sight
        is_hit &= (enemy_range > 0) & (enemy_range < target_range)
        is_hit &= abs(miss_distance) < enemy.spec.hit_radius
        target_index = where(is_hit, enemy_index, target_index)
        target_range = where(is_hit, enemy_range, target_range)
        enemy_aspect_cosine = enemy.dx * aim_x + enemy.dy * aim_y
        if enemy_index >= len(enemy_team.aircraft):
            enemy_aspect_cosine *= 0  # a ground unit takes the same damage from every side
        aspect_cosine = where(is_hit, enemy_aspect_cosine, aspect_cosine)
    unit.round_count -= is_firing
    events = mask_writes(unit.events, is_firing)
    events.has_fired = True
    events.aim_x, events.aim_y = aim_x, aim_y
    has_hit = target_index != NO_UNIT
    if any_lane(has_hit):
        aspect_scale = compute_aspect_scale(aspect_cosine)
        range_scale = 1 - rules.GUN_FALLOFF_FRACTION * target_range / unit.spec.gun_range
        damage = where(has_hit, unit.spec.gun_damage * aspect_scale * range_scale, 0.0)
        add_damage(unit, unit_index, enemy_team.units[target_index], damage)
        events.hit_count += has_hit


@jit_inline
def _drop_bomb(unit: Unit, is_bombing: Bools) -> None:
    bomber = mask_writes(unit, is_bombing)
    bomber.events.has_bombed = True
    bomber.bomb_count -= 1
    bomber.reload_timer = rules.BOMB_COOLDOWN
    bomber.bomb_timer = rules.BOMB_FALL_DURATION
    bomber.bomb_x, bomber.bomb_y = unit.lock_estimate.x, unit.lock_estimate.y


@jit_inline
def _launch_missile(unit: Unit, is_launching: Bools) -> None:
    launcher = mask_writes(unit, is_launching)
    launcher.events.has_launched = True
    launcher.missile_count -= 1
    launcher.reload_timer = unit.spec.reload_steps
    needs_rail = is_launching
    for rail in unit.rails:
        missile = mask_writes(rail, needs_rail & (rail.fuel == 0))
        needs_rail &= rail.fuel > 0
        missile.x, missile.y = unit.x, unit.y
        missile.dx, missile.dy = unit.dx, unit.dy
        missile.target_index = unit.lock_index
        missile.fuel = unit.spec.missile_range * FUEL_PER_METER


@jit_inline
def _update_falling_bomb(unit: Unit, unit_index: int, enemy_team: TeamView) -> None:
    is_landing = unit.bomb_timer == 1
    unit.bomb_timer = max(unit.bomb_timer - 1, 0)
    if any_lane(is_landing):
        has_hit = False
        for enemy in enemy_team.ground_units:
            distance = compute_length(enemy.x - unit.bomb_x, enemy.y - unit.bomb_y)
            blast_damage = rules.BOMB_DAMAGE * max(1 - distance / rules.BOMB_BLAST_RADIUS, 0)
            damage = where(is_landing & enemy.is_alive, blast_damage, 0.0)
            add_damage(unit, unit_index, enemy, damage)
            has_hit |= damage > 0
        unit.events.hit_count += has_hit


@jit_function
def fire_weapons(team: TeamView, enemy_team: TeamView) -> None:
    """Runs before anything moves, so weapons fire from the positions that the agents observed."""
    for unit_index, unit in enumerate(team.units):
        choice = unit.action.fire
        if any_lane(choice == GUN):
            tracks = get_tracks(team, unit_index, enemy_team)
            _fire_gun(unit, unit_index, choice == GUN, enemy_team, tracks)
        is_releasing = choice == RELEASE
        if any_lane(is_releasing):
            is_bombing = is_releasing & can_drop_bomb(unit)
            _drop_bomb(unit, is_bombing)
            _launch_missile(unit, is_releasing & ~is_bombing)
        _update_falling_bomb(unit, unit_index, enemy_team)
        unit.decoy_count -= choice == DECOY
        unit.decoy_timer = where(
            choice == DECOY, rules.DECOY_COOLDOWN, max(unit.decoy_timer - 1, 0)
        )
        unit.reload_timer = max(unit.reload_timer - 1, 0)


@jit_inline
def _credit_kill(
    unit: Unit, unit_index: int, is_aircraft: bool, is_destroyed: Bools, enemy_team: TeamView
) -> None:
    killer = mask_writes(enemy_team.units[unit.attacker_index], is_destroyed)
    killer.events.kill_value += unit.spec.value + rules.AIRCRAFT_KILL_BONUS * is_aircraft
    is_agent_kill = is_destroyed & (unit.attacker_index < len(enemy_team.aircraft))
    totals = enemy_team.state.totals
    totals.kill_count += is_agent_kill
    for enemy_index, enemy in enumerate(enemy_team.aircraft):
        has_lock = enemy.is_alive & (enemy.lock_index == unit_index)
        totals.assist_count += is_agent_kill & has_lock & (unit.attacker_index != enemy_index)


@jit_function
def apply_damage(team: TeamView, enemy_team: TeamView) -> None:
    """Runs after both teams have fired, so that neither has the advantage of firing first."""
    for unit_index, unit in enumerate(team.units):
        unit.events.damage_taken = min(unit.events.damage_taken, unit.health)
        unit.health -= unit.events.damage_taken
        is_destroyed = unit.is_alive & (unit.health <= 0)
        if any_lane(is_destroyed):
            unit.events.is_destroyed = is_destroyed
            unit.is_alive &= ~is_destroyed
            is_aircraft = unit_index < len(team.aircraft)
            _credit_kill(unit, unit_index, is_aircraft, is_destroyed, enemy_team)
            team.state.totals.death_count += is_destroyed & is_aircraft
