"""The standardization of observations, whose statistics are among a policy's arrays."""

import numpy as np

from ..common.errors import UserError
from ..common.state import Arrays

OBS_MEAN = "obs_mean"  # float32 [feature]
OBS_SCALE = "obs_scale"  # float32 [feature]: 1 / std, or 0 for a feature that has never varied
OBS_COUNT = "obs_count"  # float32 [1]: the sample count, from which fine-tuning continues
STATISTIC_NAMES = (OBS_MEAN, OBS_SCALE, OBS_COUNT)
MAX_STANDARD_SCORE = 10.0


def has_obs_statistics(arrays: Arrays) -> bool:
    """Return whether a policy's `arrays`, with or without role prefixes, normalize its input."""
    return any(name.rpartition("/")[2] in STATISTIC_NAMES for name in arrays)


def check_obs_statistics(arrays: Arrays, feature_count: int) -> None:
    """Raise a `UserError` unless one network's `arrays` hold valid statistics."""
    shapes = {OBS_MEAN: (feature_count,), OBS_SCALE: (feature_count,), OBS_COUNT: (1,)}
    for name, shape in shapes.items():
        check_float_array(arrays, name, shape)


def check_float_array(arrays: Arrays, name: str, shape: tuple[int, ...]) -> None:
    """Raise a `UserError` unless `arrays[name]` is finite, float32 and of `shape`."""
    array = arrays.get(name)
    if array is None or array.shape != shape or array.dtype != np.float32:
        raise UserError(f"the policy has no float32 array {name} of shape {shape}")
    if not np.isfinite(array).all():
        raise UserError(f"the policy's array {name} is not finite")


def normalize_obs(obs: np.ndarray, arrays: Arrays) -> np.ndarray:
    """clip((obs - obs_mean) * obs_scale, ±MAX_STANDARD_SCORE), or `obs` without statistics."""
    if OBS_MEAN not in arrays:
        return obs
    standard_scores = (obs - arrays[OBS_MEAN]) * arrays[OBS_SCALE]
    return standard_scores.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
