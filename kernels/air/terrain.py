"""Terrain heights and lines of sight. Visibility is precomputed for every pair of cells."""

from ..jit import jit_entry_point, jit_function, jit_inline
from ..lanes import gather_values, to_ints
from ..records import Array, Bools, Floats, Ints
from .rules import CELL_COUNT, CELL_SIZE, GRID_SIZE, MAP_HALF_SIZE, SENSOR_HEIGHT
from .state import Episode, TeamView
from .teams import get_tracks

HEIGHT_TOLERANCE = 1e-4


@jit_inline
def _is_ray_clear(obstacles: Array, ground: Array, x0: int, y0: int, x1: int, y1: int) -> bool:
    sample_count = max(abs(x1 - x0), abs(y1 - y0))
    start_height = ground[y0, x0] + SENSOR_HEIGHT
    end_height = ground[y1, x1] + SENSOR_HEIGHT
    stride = 1 / max(sample_count, 1)
    # The cells next to either end never block the ray, so nothing is hidden at close range.
    for sample_index in range(2, sample_count - 1):
        fraction = sample_index * stride
        x = x0 + (x1 - x0) * fraction
        y = y0 + (y1 - y0) * fraction
        # A ray exactly between two cells tests both, which keeps symmetric maps symmetric.
        obstacle_height = max(
            obstacles[int(y + 0.499), int(x + 0.499)], obstacles[int(y + 0.501), int(x + 0.501)]
        )
        ray_height = start_height + (end_height - start_height) * fraction
        if obstacle_height > ray_height + HEIGHT_TOLERANCE:
            return False
    return True


@jit_entry_point
def compute_visibility(obstacles: Array, ground: Array, visibility: Array) -> None:
    """Set bit `x` of `visibility[cell, y]` if (x, y) is visible from `cell`.

    `obstacles` and `ground` are heights `[y, x]`, with and without buildings.
    """
    for source_cell in range(CELL_COUNT):
        source_y, source_x = divmod(source_cell, GRID_SIZE)
        for target_cell in range(source_cell + 1):
            target_y, target_x = divmod(target_cell, GRID_SIZE)
            if _is_ray_clear(obstacles, ground, source_x, source_y, target_x, target_y):
                visibility[source_cell, target_y] |= 1 << target_x
                visibility[target_cell, source_y] |= 1 << source_x


@jit_inline
def _get_grid_index(coordinate: Floats) -> Ints:
    return min(max(to_ints((coordinate + MAP_HALF_SIZE) * (1 / CELL_SIZE)), 0), GRID_SIZE - 1)


@jit_inline
def _get_cell_index(episode: Episode, x: Floats, y: Floats) -> Ints:
    """Return the flat index of (x, y) into an array `[variant, y, x]`."""
    return episode.variant_index * CELL_COUNT + _get_grid_index(y) * GRID_SIZE + _get_grid_index(x)


@jit_inline
def get_height(heights: Array, episode: Episode, x: Floats, y: Floats) -> Floats:
    return gather_values(heights, _get_cell_index(episode, x, y))


@jit_inline
def has_line_of_sight(
    visibility: Array, episode: Episode, x0: Floats, y0: Floats, x1: Floats, y1: Floats
) -> Bools:
    row_index = _get_cell_index(episode, x0, y0) * GRID_SIZE + _get_grid_index(y1)
    return ((gather_values(visibility, row_index) >> _get_grid_index(x1)) & 1) == 1


@jit_function
def update_lines_of_sight(
    red: TeamView, blue: TeamView, episode: Episode, visibility: Array
) -> None:
    """One lookup serves both directions. Pairs of ground units are skipped."""
    for red_index, red_unit in enumerate(red.units):
        blue_count = len(blue.units) if red_index < len(red.aircraft) else len(blue.aircraft)
        for blue_index in range(blue_count):
            blue_unit = blue.units[blue_index]
            is_clear = red_unit.is_alive & blue_unit.is_alive
            is_clear &= has_line_of_sight(
                visibility, episode, red_unit.x, red_unit.y, blue_unit.x, blue_unit.y
            )
            get_tracks(red, red_index, blue)[blue_index].has_line_of_sight = is_clear
            get_tracks(blue, blue_index, red)[red_index].has_line_of_sight = is_clear
