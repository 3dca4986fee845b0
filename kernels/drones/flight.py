"""The parts that an external simulator replaces: flight, collisions and range sensors."""

from ..jit import jit_function, jit_inline
from ..lanes import any_lane, slice_table, sqrt, to_floats, where
from ..records import Cell, Floats, Table
from .geometry import compute_squared_distance_3d, split_entities
from .state import (
    DRONE_RADIUS,
    HORIZONTAL_RAY_COUNT,
    MAX_ACCELERATION,
    RAY_X,
    RAY_Y,
    SENSOR_RANGE,
    STEP_DURATION,
    TICKS_PER_STEP,
    VELOCITY_TIME_CONSTANT,
    Entity,
)

TICK_DURATION = STEP_DURATION / TICKS_PER_STEP


@jit_inline
def _update_velocity(velocity: Floats, target_velocity: Floats) -> Floats:
    """Return `velocity` after one tick of a first-order lag with limited acceleration."""
    acceleration = (target_velocity - velocity) * (1 / VELOCITY_TIME_CONSTANT)
    return velocity + min(max(acceleration, -MAX_ACCELERATION), MAX_ACCELERATION) * TICK_DURATION


@jit_inline
def _detect_collisions(
    drone: Entity, preceding_drones: Table[Entity], pillars: Table[Entity]
) -> None:
    """Set `has_crashed` on contact. A crashed drone no longer collides with other drones."""
    is_hit = drone.z < DRONE_RADIUS
    for pillar in pillars:
        dx, dy = pillar.x - drone.x, pillar.y - drone.y
        radius_sum = pillar.radius + DRONE_RADIUS
        is_hit |= (dx * dx + dy * dy < radius_sum * radius_sum) & (drone.z < pillar.z)
    for other in preceding_drones:
        is_touching = compute_squared_distance_3d(drone, other) < (2 * DRONE_RADIUS) ** 2
        is_collision = is_touching & ~drone.has_crashed & ~other.has_crashed
        other.has_crashed |= is_collision
        is_hit |= is_collision
    drone.has_crashed |= is_hit


@jit_function
def simulate_flight(entities: Table[Entity], drone_count: int) -> None:
    """Fly each drone at its target velocity for one step, and set `has_crashed`."""
    drones, _, pillars = split_entities(entities, drone_count)
    for _ in range(TICKS_PER_STEP):
        for drone_index, drone in enumerate(drones):
            drone.vx = _update_velocity(drone.vx, drone.target_vx)
            drone.vy = _update_velocity(drone.vy, drone.target_vy)
            drone.vz = _update_velocity(drone.vz, drone.target_vz)
            drone.x += drone.vx * TICK_DURATION
            drone.y += drone.vy * TICK_DURATION
            drone.z += drone.vz * TICK_DURATION
            _detect_collisions(drone, slice_table(drones, 0, drone_index), pillars)


@jit_inline
def cast_rays(drone: Entity, pillars: Table[Entity], ranges: Table[Cell]) -> None:
    """Fill `ranges`, in meters. Rays hit pillars and the ground, but not other drones."""
    for cell in ranges:
        cell.value = SENSOR_RANGE
    ground_height = to_floats(0)
    for pillar in pillars:
        dx, dy = pillar.x - drone.x, pillar.y - drone.y
        # The constant term of the ray-circle equation; negative within the pillar's footprint.
        squared_clearance = dx * dx + dy * dy - pillar.radius * pillar.radius
        is_above = (squared_clearance < 0) & (pillar.z <= drone.z)
        ground_height = where(is_above, max(ground_height, pillar.z), ground_height)
        is_in_range = squared_clearance < SENSOR_RANGE * (SENSOR_RANGE + 2 * pillar.radius)
        is_visible = (drone.z < pillar.z) & is_in_range
        if any_lane(is_visible):
            for ray_index in range(HORIZONTAL_RAY_COUNT // 2):  # each with its opposite ray
                projection = dx * RAY_X[ray_index] + dy * RAY_Y[ray_index]
                discriminant = projection * projection - squared_clearance
                hit_distance = abs(projection) - sqrt(max(discriminant, 0))
                distance = max(
                    where(is_visible & (discriminant > 0), hit_distance, SENSOR_RANGE), 0
                )
                forward = ranges[ray_index]
                backward = ranges[ray_index + HORIZONTAL_RAY_COUNT // 2]
                forward.value = min(forward.value, where(projection > 0, distance, SENSOR_RANGE))
                backward.value = min(backward.value, where(projection < 0, distance, SENSOR_RANGE))
    ranges[HORIZONTAL_RAY_COUNT].value = min(max(drone.z - ground_height, 0), SENSOR_RANGE)
