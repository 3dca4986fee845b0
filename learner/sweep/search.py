"""The search space of a sweep: a grid, one change at a time, or random search."""

import math
import tomllib
from collections.abc import Mapping
from itertools import product
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import numpy as np

from ...core.common.errors import UserError, match_choice, normalize_name
from ...core.common.validation import get_field_types, validate_value
from ...core.registry import find_game
from ...core.storage.migrations import reject_renamed_setting
from ..config.train_config import get_setting_types

MAX_COMBINATION_COUNT = 1000
LOG_UNIFORM_MIN_RATIO = 10  # of a range's upper bound to its lower bound
FIXED_SETTINGS = ("minutes", "steps", "seed", "out", "resume", "threads")

# Values by setting or game option. A dotted name, such as `reward.kill`, is an entry of a table.
TrialParameters = dict[str, Any]


class SearchRange(NamedTuple):
    low: float
    high: float

    def sample_value(self, rng: np.random.Generator) -> float:
        """Sample uniformly, or log-uniformly if the range spans a factor of ten.

        The value is an integer if the bounds are, and otherwise has three significant digits.
        """
        if self.low > 0 and self.high >= LOG_UNIFORM_MIN_RATIO * self.low:
            value = math.exp(rng.uniform(math.log(self.low), math.log(self.high)))
        else:
            value = rng.uniform(self.low, self.high)
        return round(value) if isinstance(self.low, int) else float(f"{value:.3g}")


SearchAxis = list[Any] | SearchRange


def parse_axes(game_name: str, raw_axes: Mapping[str, Any]) -> dict[str, SearchAxis]:
    """Return the validated axes, by the canonical name of each setting or game option.

    Each value of `raw_axes` is a list, or text such as `1e-4, 1e-3` or the range `1e-4:1e-2`.
    """
    annotations = get_setting_types() | get_field_types(find_game(game_name).options)
    axes: dict[str, SearchAxis] = {}
    for raw_key, raw_values in raw_axes.items():
        raw_name, dot, table_key = raw_key.partition(".")
        if normalize_name(raw_name) not in annotations:
            reject_renamed_setting(raw_name)
        name = match_choice(raw_name, annotations, "setting to vary")
        if name in FIXED_SETTINGS:
            raise UserError(f"{name} is the same for every trial; for seeds, use --seeds")
        if bool(dot) != _is_table_type(annotations[name]):
            raise UserError(
                f"cannot vary {raw_key}; a table, and only a table, is varied by its entries, "
                "as in reward.kill"
            )
        annotation = float if dot else annotations[name]
        axis_name = name + dot + normalize_name(table_key)
        if axis_name in axes:
            raise UserError(f"{axis_name} is varied twice; list its values once")
        axes[axis_name] = _parse_axis(raw_values, annotation, name)
    return axes


def generate_trial_parameters(
    axes: Mapping[str, SearchAxis],
    *,
    is_one_at_a_time: bool = False,
    sample_count: int | None = None,
    seed: int = 0,
) -> list[TrialParameters]:
    """Return the combinations to try: by default, the full grid.

    With `sample_count`, they are that many random draws from `seed`, without duplicates. With
    `is_one_at_a_time`, they are the unchanged settings and then each single change.
    """
    if sample_count:
        return _sample_combinations(axes, sample_count, np.random.default_rng(seed))
    for name, axis in axes.items():
        if isinstance(axis, SearchRange):
            raise UserError(f"{name} is a range to sample from; add --random N, or list its values")
    if is_one_at_a_time:
        combinations: list[TrialParameters] = [{}]
        for name, axis in axes.items():
            combinations.extend({name: value} for value in axis)
        return combinations
    combination_count = math.prod(len(axis) for axis in axes.values())
    if combination_count > MAX_COMBINATION_COUNT:
        raise UserError(
            f"the grid has {combination_count:,} combinations, over the limit of "
            f"{MAX_COMBINATION_COUNT:,}; use --random or --each"
        )
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def format_parameters(parameters: TrialParameters) -> str:
    """Return a label such as `tau=0.01, width=64`. It also names the trial directories."""
    assignments = [f"{name}={value}" for name, value in sorted(parameters.items())]
    return ", ".join(assignments) or "as given"


def _parse_axis(raw_values: Any, annotation: Any, name: str) -> SearchAxis:
    if isinstance(raw_values, str):
        bounds = [_parse_literal(text) for text in raw_values.split(":")]
        if len(bounds) == 2 and not any(isinstance(bound, str) for bound in bounds):
            low, high = sorted(validate_value(bound, annotation, name) for bound in bounds)
            return SearchRange(low, high)
        raw_values = raw_values.split(",")
    elif not isinstance(raw_values, list):
        raw_values = [raw_values]

    values = []
    for raw_value in raw_values:
        value = raw_value
        if isinstance(raw_value, str):
            text = raw_value.strip()
            value = text if _is_text_type(annotation) else _parse_literal(text)
        values.append(validate_value(value, annotation, name))
    if not values:
        raise UserError(f"{name} has no values to try")
    return list(dict.fromkeys(values))


def _list_member_types(annotation: Any) -> list[Any]:
    """Return the types that `annotation` allows, without `Annotated` and with unions expanded."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _list_member_types(get_args(annotation)[0])
    if origin not in (Union, UnionType):
        return [origin or annotation]
    member_types = []
    for member in get_args(annotation):
        member_types.extend(_list_member_types(member))
    return member_types


def _is_table_type(annotation: Any) -> bool:
    return dict in _list_member_types(annotation)


def _is_text_type(annotation: Any) -> bool:
    return str in _list_member_types(annotation)


def _parse_literal(text: str) -> Any:
    """Return `text` as a TOML number or boolean, or unchanged if it is not valid TOML."""
    try:
        if text.strip().startswith("."):  # TOML requires a leading zero
            return float(text)
        return tomllib.loads(f"value = {text.lower()}")["value"]
    except ValueError:
        return text


def _sample_combinations(
    axes: Mapping[str, SearchAxis], sample_count: int, rng: np.random.Generator
) -> list[TrialParameters]:
    combinations = []
    for _ in range(sample_count):
        parameters = {name: _sample_axis(axis, rng) for name, axis in axes.items()}
        if parameters not in combinations:
            combinations.append(parameters)
    return combinations


def _sample_axis(axis: SearchAxis, rng: np.random.Generator) -> Any:
    if isinstance(axis, SearchRange):
        return axis.sample_value(rng)
    return axis[rng.integers(len(axis))]
