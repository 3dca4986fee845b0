"""Plane geometry on lanes, without trigonometric functions.

A unit's body frame is (ahead, left), with the unit at the origin.
"""

from ..jit import jit_inline
from ..lanes import sqrt
from ..records import Floats
from .state import Unit

EPSILON = 1e-6  # lower bound of a divisor


@jit_inline
def clamp_magnitude(value: Floats, limit: Floats) -> Floats:
    return min(max(value, -limit), limit)


@jit_inline
def clamp_fraction(value: Floats) -> Floats:
    return min(max(value, 0), 1)


@jit_inline
def compute_squared_length(x: Floats, y: Floats) -> Floats:
    return x * x + y * y


@jit_inline
def compute_length(x: Floats, y: Floats) -> Floats:
    return sqrt(compute_squared_length(x, y))


@jit_inline
def normalize_vector(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the unit vector's x and y, and the length. The zero vector gives three zeros."""
    length = compute_length(x, y)
    inverse_length = 1 / max(length, EPSILON)
    return x * inverse_length, y * inverse_length, length


@jit_inline
def rotate_to_body(unit: Unit, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the world vector (x, y) as (ahead, left)."""
    return x * unit.dx + y * unit.dy, y * unit.dx - x * unit.dy


@jit_inline
def rotate_to_world(unit: Unit, ahead: Floats, left: Floats) -> tuple[Floats, Floats]:
    return ahead * unit.dx - left * unit.dy, ahead * unit.dy + left * unit.dx


@jit_inline
def transform_to_body(unit: Unit, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the world point (x, y) as (ahead, left) of `unit`."""
    return rotate_to_body(unit, x - unit.x, y - unit.y)


@jit_inline
def rotate_heading(dx: Floats, dy: Floats, angle: Floats) -> tuple[Floats, Floats]:
    """Return the unit vector (dx, dy) rotated counterclockwise by a small `angle`, in radians."""
    cosine = 1 - 0.5 * angle * angle
    sine = angle * (1 - angle * angle * (1 / 6))
    x = dx * cosine - dy * sine
    y = dx * sine + dy * cosine
    correction = 1.5 - 0.5 * compute_squared_length(x, y)  # one Newton step toward length 1
    return x * correction, y * correction
