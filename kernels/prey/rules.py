"""The reset and the step of predator-prey."""

from ..episodes import NO_WINNER, Transition, assign_reward, load_choice
from ..jit import jit_function, jit_inline
from ..lanes import any_lane, clear_record, mask_writes, slice_table, to_floats, to_ints, where
from ..records import Bools, Floats, Ints, Table
from ..rng import derive_key, sample_index, sample_uniform
from .state import (
    CAPTURE_REWARD,
    DOWN,
    FAILED_CAPTURE_REWARD,
    LEFT,
    PREY_MOVE_ATTEMPTS,
    RIGHT,
    STAY,
    STEP_REWARD,
    TIME_LIMIT,
    UP,
    GridEntity,
    Rules,
)

MIN_MOVE_PROBABILITY = 1e-9  # avoids a division by zero for stationary prey


@jit_inline
def split_entities(
    entities: Table[GridEntity], rules: Rules
) -> tuple[Table[GridEntity], Table[GridEntity]]:
    """Return the predators and the prey."""
    predators = slice_table(entities, 0, rules.predator_count)
    all_prey = slice_table(entities, rules.predator_count, len(entities) - rules.predator_count)
    return predators, all_prey


@jit_inline
def _count_at_distance(
    entities: Table[GridEntity], row: Floats, column: Floats, distance: int
) -> Ints:
    """Count the living `entities` at Manhattan distance `distance` from (`row`, `column`)."""
    entity_count = to_ints(0)
    for entity in entities:
        entity_distance = abs(entity.row - row) + abs(entity.column - column)
        entity_count += entity.is_alive & (entity_distance == distance)
    return entity_count


@jit_inline
def _get_destination(entity: GridEntity, move: Ints) -> tuple[Floats, Floats]:
    row = entity.row + (move == DOWN) - (move == UP)
    column = entity.column + (move == RIGHT) - (move == LEFT)
    return row, column


@jit_inline
def _apply_move(
    entity: GridEntity, move: Ints, entities: Table[GridEntity], grid_size: int
) -> None:
    """Move `entity` unless its destination is occupied or outside the grid."""
    row, column = _get_destination(entity, move)
    is_inside = (min(row, column) >= 0) & (max(row, column) < grid_size)
    is_vacant = _count_at_distance(entities, row, column, 0) == 0
    moved_entity = mask_writes(entity, entity.is_alive & is_inside & is_vacant)
    moved_entity.row, moved_entity.column = row, column


@jit_function
def spawn_entities(
    entities: Table[GridEntity], rules: Rules, episode_key: Ints, is_selected: Bools
) -> None:
    """Spawn the entities by rejection sampling.

    Nothing spawns in the last row or column, and no prey spawns adjacent to a predator.
    """
    predators, _ = split_entities(entities, rules)
    for entity in entities:
        clear_record(mask_writes(entity, is_selected))
    for entity_index, entity in enumerate(entities):
        # Negative counters keep these keys distinct from those of the steps.
        key = derive_key(episode_key, -1 - entity_index)
        counter = 0
        is_pending = is_selected
        while any_lane(is_pending):
            row = to_floats(sample_index(key, counter, rules.grid_size - 1))
            column = to_floats(sample_index(key, counter + 1, rules.grid_size - 1))
            conflict_count = _count_at_distance(entities, row, column, 0)
            if entity_index >= rules.predator_count:
                conflict_count += _count_at_distance(predators, row, column, 1)
            spawned_entity = mask_writes(entity, is_pending & (conflict_count == 0))
            spawned_entity.row, spawned_entity.column = row, column
            spawned_entity.is_alive = True
            is_pending = is_pending & (conflict_count > 0)
            counter += 2


@jit_inline
def _sample_prey_move(
    prey: GridEntity, predators: Table[GridEntity], key: Ints, move_probability: float
) -> Ints:
    """Return a sampled move that does not end adjacent to a predator, or STAY if all do."""
    move = to_ints(STAY)
    for attempt_index in range(PREY_MOVE_ATTEMPTS):
        sample = sample_uniform(key, attempt_index)
        candidate = to_ints(min(sample / max(move_probability, MIN_MOVE_PROBABILITY), STAY))
        row, column = _get_destination(prey, candidate)
        move = where(_count_at_distance(predators, row, column, 1) == 0, candidate, move)
    return move


@jit_inline
def _compute_potential(
    predators: Table[GridEntity], all_prey: Table[GridEntity], grid_size: int
) -> Floats:
    """Return minus the predators' mean distance to the nearest prey, divided by `grid_size`."""
    distance_sum = to_floats(0)
    for predator in predators:
        min_distance = to_floats(2 * grid_size)
        for prey in all_prey:
            distance = abs(prey.row - predator.row) + abs(prey.column - predator.column)
            min_distance = where(prey.is_alive, min(min_distance, distance), min_distance)
        distance_sum += min_distance
    return -distance_sum / (grid_size * len(predators))


@jit_inline
def simulate_step(
    entities: Table[GridEntity], rules: Rules, transition: Transition
) -> tuple[Bools, Ints]:
    predators, all_prey = split_entities(entities, rules)
    step_count = transition.step_count
    previous_potential = _compute_potential(predators, all_prey, rules.grid_size)
    for predator_index, predator in enumerate(predators):
        action = load_choice(transition.actions, transition.block_index, predator_index, 0)
        _apply_move(predator, action, entities, rules.grid_size)

    task_reward = to_floats(STEP_REWARD)
    alive_prey_count = to_ints(0)
    step_key = derive_key(transition.rng_key, step_count)
    for prey_index, prey in enumerate(all_prey):
        adjacent_count = _count_at_distance(predators, prey.row, prey.column, 1)
        attacker_count = where(prey.is_alive, adjacent_count, 0)
        task_reward += where(
            attacker_count > 1, CAPTURE_REWARD, attacker_count * FAILED_CAPTURE_REWARD
        )
        prey.failed_capture_count += attacker_count == 1
        prey.is_alive &= attacker_count < 2
        alive_prey_count += prey.is_alive
        prey_key = derive_key(step_key, prey_index)
        move = _sample_prey_move(prey, predators, prey_key, rules.prey_move_probability)
        _apply_move(prey, move, entities, rules.grid_size)

    is_terminal = (alive_prey_count == 0) | (step_count + 1 >= TIME_LIMIT)
    potential = where(is_terminal, 0.0, _compute_potential(predators, all_prey, rules.grid_size))
    shaping_reward = rules.shaping_coef * (rules.shaping_gamma * potential - previous_potential)
    for predator_index, predator in enumerate(predators):
        predator.shaping_return += shaping_reward
        assign_reward(transition, predator_index, task_reward + shaping_reward)
    return is_terminal, NO_WINNER
