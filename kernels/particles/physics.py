"""The physics of the particle games: damped discs with soft contacts."""

from ..backend import Block, BlockKernel
from ..blocks import compute_squared_distance, get_env_slice, load_action
from ..episodes import Transition, load_choice
from ..feature_rows import store_features
from ..jit import jit_function, jit_inline
from ..lanes import any_lane, clear_record, mask_writes, sqrt, to_floats, view_table, where
from ..records import Array, Bools, Floats, Ints, Table
from ..rng import sample_signed

STEP_DURATION = 0.1  # seconds
DAMPING = 0.25  # the fraction of its velocity that a body loses in a step
CONTACT_FORCE = 100.0  # per unit of overlap
CONTACT_MARGIN = 1e-3  # the distance over which a contact is softened
SOFTPLUS_CUTOFF = 16.0  # in contact margins; a more distant contact is below float32's precision
MIN_DISTANCE = 1e-9  # avoids a division by zero for coincident bodies
STAY, LEFT, RIGHT, DOWN, UP = range(5)
STATE_FEATURE_COUNT = 4
POSITION_COLUMNS = (0, 1)  # of the state features


class Body:
    """An agent or a landmark."""

    x: Floats
    y: Floats
    vx: Floats
    vy: Floats
    force_x: Floats
    force_y: Floats
    collision_count: Floats  # in this episode


@jit_inline
def spawn_bodies(
    bodies: Table[Body], agent_count: int, landmark_range: float, key: Ints, is_selected: Bools
) -> None:
    """Sample agents' coordinates in [-1, 1], and landmarks' within `landmark_range` of 0."""
    for body_index, record in enumerate(bodies):
        body = mask_writes(record, is_selected)
        spawn_range = 1.0 if body_index < agent_count else landmark_range
        clear_record(body)
        body.x = spawn_range * sample_signed(key, 2 * body_index)
        body.y = spawn_range * sample_signed(key, 2 * body_index + 1)


@jit_inline
def set_action_force(
    agent: Body, transition: Transition, agent_index: int, max_force: float
) -> None:
    """A discrete action chooses one direction. A continuous one has a thrust for each."""
    actions = transition.actions
    block_index = transition.block_index
    if actions.shape[2] == 1:
        direction = load_choice(actions, block_index, agent_index, 0)
        thrust_x = to_floats(direction == RIGHT) - (direction == LEFT)
        thrust_y = to_floats(direction == UP) - (direction == DOWN)
    else:
        thrust_x = load_action(actions, block_index, agent_index, RIGHT)
        thrust_x -= load_action(actions, block_index, agent_index, LEFT)
        thrust_y = load_action(actions, block_index, agent_index, UP)
        thrust_y -= load_action(actions, block_index, agent_index, DOWN)
    agent.force_x = thrust_x * max_force
    agent.force_y = thrust_y * max_force


@jit_inline
def exp(x: Floats) -> Floats:
    """Approximate exp(x) for `x` in [-16, 4]: a Taylor series for exp(x / 32), squared 5 times."""
    u = x * (1 / 32)
    power = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120)))))
    for _ in range(5):
        power *= power
    return power


@jit_inline
def _softplus(x: Floats) -> Floats:
    """Approximate log(1 + exp(x)) within 2e-6, using log(1 + p) = 2 atanh(p / (2 + p))."""
    power = exp(-min(abs(x), SOFTPLUS_CUTOFF))
    ratio = power / (2 + power)
    square = ratio * ratio
    series = 1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9))))
    log_term = 2 * ratio * series
    return where(x < -SOFTPLUS_CUTOFF, 0.0, max(x, 0) + log_term)


@jit_inline
def add_contact_forces(first: Body, second: Body, radius_sum: float) -> None:
    contact_range = radius_sum + (SOFTPLUS_CUTOFF + 1) * CONTACT_MARGIN
    squared_distance = compute_squared_distance(first, second)
    if any_lane(squared_distance < contact_range * contact_range):
        distance = max(sqrt(squared_distance), MIN_DISTANCE)
        overlap = CONTACT_MARGIN * _softplus((radius_sum - distance) * (1 / CONTACT_MARGIN))
        force_scale = CONTACT_FORCE * overlap / distance
        force_x = (first.x - second.x) * force_scale
        force_y = (first.y - second.y) * force_scale
        first.force_x, first.force_y = first.force_x + force_x, first.force_y + force_y
        second.force_x, second.force_y = second.force_x - force_x, second.force_y - force_y


@jit_function
def integrate_motion(bodies: Table[Body]) -> None:
    """Take one explicit Euler step: the position advances by the previous velocity."""
    for body in bodies:
        body.x += body.vx * STEP_DURATION
        body.y += body.vy * STEP_DURATION
        body.vx = body.vx * (1 - DAMPING) + body.force_x * STEP_DURATION
        body.vy = body.vy * (1 - DAMPING) + body.force_y * STEP_DURATION


@BlockKernel
def write_entity_features(block: Block, entities: Array, output: Array) -> None:
    """Fill `output[env, body, feature]` with each body's position and velocity."""
    rows = output[get_env_slice(block.index)]
    for body_index, body in enumerate(view_table(entities[block.index])):
        store_features((body.x, body.y, body.vx, body.vy), rows[:, body_index])
