"""The snapshots of whole episodes agree with the observations and with their own events."""

import numpy as np
from support.air_replay import record_strike_replay

from furball.core import load_policy, make
from furball.core.air import FEATURES

CONTACT_COUNT = 8
DISTANCE_SCALE = 1600  # meters for each unit of an observed distance


def test_the_known_positions_are_the_observed_contacts():
    env = make("air", 1, red="3x any", blue="4x any", map="urban")
    pilot = load_policy("veteran")
    distance_features = [f"contacts.{index}.at.distance" for index in range(CONTACT_COUNT)]
    distance_indices = [list(FEATURES).index(name) for name in distance_features]
    stale_track_count = 0
    step = env.reset()
    for _ in range(200):
        step = env.step(pilot.act(step.obs, step.mask))
        snapshot = env.snapshot(0)
        for agent_index in np.flatnonzero(step.alive[0]):
            freshness = snapshot["known"][agent_index]
            is_known = freshness > 0
            known_distances = np.hypot(
                snapshot["known_x"][agent_index, is_known] - snapshot["x"][agent_index],
                snapshot["known_y"][agent_index, is_known] - snapshot["y"][agent_index],
            )
            observed = step.obs[0, agent_index, distance_indices] * DISTANCE_SCALE
            np.testing.assert_allclose(np.sort(known_distances), observed[observed > 0], atol=1)
            stale_track_count += np.count_nonzero(freshness[is_known] < 1)
    assert stale_track_count > 0  # remembered positions were compared too


def test_exactly_the_destroyed_units_have_a_killer():
    replay = record_strike_replay()
    is_destroyed = replay.get_column("destroyed") != 0
    assert is_destroyed.any()
    np.testing.assert_array_equal(replay.get_column("killer") >= 0, is_destroyed)


def test_a_killer_is_an_enemy_that_hit_in_that_step():
    replay = record_strike_replay()
    for frame_index, victim_index in np.argwhere(replay.get_column("destroyed")):
        snapshot = replay[frame_index]
        killer_index = snapshot["killer"][victim_index]
        assert snapshot["hits"][killer_index] > 0
        assert snapshot["team"][killer_index] != snapshot["team"][victim_index]
