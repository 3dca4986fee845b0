"""Converts the Gymnasium spaces of a PettingZoo env's agents to one `Layout`, and values back."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, TypeGuard

import numpy as np
from gymnasium import spaces

from ..common.errors import UserError
from ..envs.base import Layout

MASK_KEY = "action_mask"
_OBSERVATION_KEY = "observation"
_IMAGE_AXIS_COUNT = 3
_UNIT_BOUNDS = (-1.0, 1.0)

DiscreteSpace = spaces.Discrete | spaces.MultiDiscrete


def convert_gym_space(space: Any) -> Any:
    """Return the Gymnasium equivalent of a space from OpenAI Gym, which SMAC uses."""
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":
            return spaces.Box(space.low, space.high, space.shape, space.dtype)
        case "Discrete":
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(map(convert_gym_space, space.spaces))
        case "Dict":
            return spaces.Dict([(key, convert_gym_space(space[key])) for key in space.spaces])
    raise UserError(f"an agent's space must be a Gymnasium space, not {type(space).__name__}")


def get_head_sizes(space: DiscreteSpace) -> list[int]:
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(sizes).tolist()


def get_feature_space(space: spaces.Space) -> spaces.Space:
    """Return the observation `space` without an `action_mask` that is beside `observation`."""
    if not _has_observation_entry(space):
        return space
    return spaces.Dict([(key, entry) for key, entry in space.items() if key != MASK_KEY])


def flatten_observation(feature_space: spaces.Space, obs: Any) -> np.ndarray:
    """Return the features of `obs`, given the result of `get_feature_space`."""
    is_nested = isinstance(obs, Mapping) and _OBSERVATION_KEY in obs
    if _has_observation_entry(feature_space):
        obs = obs if is_nested else {_OBSERVATION_KEY: obs}
    elif is_nested:  # the space describes only that entry
        obs = obs[_OBSERVATION_KEY]
    return np.asarray(spaces.flatten(feature_space, obs))


def build_layout(
    game: str, feature_spaces: Sequence[spaces.Space], action_spaces: Sequence[spaces.Space]
) -> Layout:
    """Return the smallest layout that contains every agent's spaces.

    The env pads a narrower observation with zeros, and a smaller head with masked choices.
    """
    for space in feature_spaces:
        main_space = space[_OBSERVATION_KEY] if _has_observation_entry(space) else space
        if not space.is_np_flattenable or len(main_space.shape or ()) >= _IMAGE_AXIS_COUNT:
            raise UserError(
                f"{game} must have flat observations; images and sequences are not supported"
            )
    feature_count = max(map(spaces.flatdim, feature_spaces))
    features = tuple(map(str, range(feature_count)))
    version = _get_layout_version(feature_spaces, action_spaces)

    discrete_spaces = [space for space in action_spaces if isinstance(space, DiscreteSpace)]
    if len(discrete_spaces) == len(action_spaces):
        sizes_by_head = zip_longest(*map(get_head_sizes, discrete_spaces), fillvalue=1)
        heads = tuple(max(sizes) for sizes in sizes_by_head)
        return Layout(game, version, features, heads)
    boxes = [
        space for space in action_spaces if isinstance(space, spaces.Box) and space.is_bounded()
    ]
    if len(boxes) == len(action_spaces):
        bounds = [
            head_ranges.pop() if len(head_ranges) == 1 else _UNIT_BOUNDS
            for head_ranges in _list_head_ranges(boxes)
        ]
        return Layout.continuous(game, version, features, *bounds)
    raise UserError(f"the actions of {game} must be all discrete, or all bounded boxes")


class BoxActionConverter:
    """Maps each head linearly from a layout's `bounds` to its range in one agent's `box`."""

    def __init__(self, box: spaces.Box, bounds: Sequence[tuple[float, float]]) -> None:
        self._box = box
        self._low = box.low.ravel().astype(np.float64)
        self._high = box.high.ravel().astype(np.float64)
        layout_low, layout_high = np.array(bounds[: box.low.size], np.float64).T
        self._is_rescaled = (layout_low != self._low) | (layout_high != self._high)

    def convert_action(self, action: np.ndarray) -> np.ndarray:
        """Convert `action[head]` to an element of the box."""
        values = action[: len(self._low)].astype(np.float64)
        rescaled_values = self._low + (values + 1) / 2 * (self._high - self._low)
        values = np.where(self._is_rescaled, rescaled_values, values).clip(self._low, self._high)
        if _is_integer_box(self._box):
            values = values.round()
        return values.reshape(self._box.shape).astype(self._box.dtype)


def _has_observation_entry(space: spaces.Space) -> TypeGuard[spaces.Dict]:
    return isinstance(space, spaces.Dict) and _OBSERVATION_KEY in space.spaces


def _is_integer_box(box: spaces.Box) -> bool:
    return not np.issubdtype(box.dtype, np.floating)


def _list_head_ranges(boxes: Sequence[spaces.Box]) -> list[set[tuple[float, float]]]:
    """Return, for each head, the distinct `(low, high)` among the boxes that have that head."""
    return [
        {
            (box.low.item(head_index), box.high.item(head_index))
            for box in boxes
            if head_index < box.low.size
        }
        for head_index in range(max(box.low.size for box in boxes))
    ]


def _get_layout_version(
    feature_spaces: Sequence[spaces.Space], action_spaces: Sequence[spaces.Space]
) -> int:
    """Return 2 for the spaces that version 1 converted wrongly, so that its policies are refused.

    It dropped the entries beside `observation`, scaled actions to the union of the agents' ranges,
    and truncated integer actions.
    """
    boxes = [space for space in action_spaces if isinstance(space, spaces.Box)]
    has_extra_entries = any(
        _has_observation_entry(space) and len(space) > 1 for space in feature_spaces
    )
    has_unlike_ranges = bool(boxes) and max(map(len, _list_head_ranges(boxes))) > 1
    return 2 if has_extra_entries or has_unlike_ranges or any(map(_is_integer_box, boxes)) else 1
