"""Counter-based random numbers: functions of a key and a counter, so envs are independent."""

from .jit import jit_entry_point, jit_inline
from .lanes import gather_values, get_lane_indices, store_column, to_ints
from .records import LANES, Array, Floats, Ints


@jit_inline
def derive_key(key: Ints, counter: Ints) -> Ints:
    """Return a key that is uncorrelated with any other counter's, by MurmurHash3's finalizer."""
    bits = key + (counter + 1) * 0x9E3779B9
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)


@jit_inline
def sample_uniform(key: Ints, counter: Ints) -> Floats:
    """Return a uniform sample from [0, 1)."""
    return (derive_key(key, counter) >> 8) * 2.0**-24


@jit_inline
def sample_signed(key: Ints, counter: Ints) -> Floats:
    """Return a uniform sample from [-1, 1)."""
    return 2 * sample_uniform(key, counter) - 1


@jit_inline
def sample_index(key: Ints, counter: Ints, count: Ints) -> Ints:
    """Return a uniform sample from `range(count)`."""
    return min(to_ints(sample_uniform(key, counter) * count), count - 1)


@jit_entry_point
def fill_uniform(keys: Array, steps: Array, samples: Array) -> None:
    """Fill `samples[env, sample]` from each env's key and step."""
    for start in range(0, len(keys), LANES):
        env_indices = start + get_lane_indices()
        key = derive_key(gather_values(keys, env_indices), gather_values(steps, env_indices))
        for counter in range(samples.shape[1]):
            store_column(sample_uniform(key, counter), samples[start : start + LANES, counter])
