"""A recorded air episode that contains every kind of event."""

from functools import cache

from furball.core.live.session import LiveSession
from furball.core.storage.replay import Replay

STRIKE_AIRCRAFT_COUNT = 8  # four on each team; they are the first units of a snapshot


@cache
def record_strike_replay() -> Replay:
    """Return an episode of stage 6 with kills, missiles, bombs and decoys. Do not modify it."""
    for seed in range(50):
        session = LiveSession("air", "ace", "veteran", env_count=1, seed=seed, stage=6)
        replay = session.record_episode(0)
        if replay.get_column("bombed").any() and replay.get_column("decoyed").any():
            return replay
    raise AssertionError("no seed gave an episode with both bombs and decoys")
