"""What each episode samples, and where the units start."""

import math

import numpy as np
import pytest
from support.air_test_env import BLUE, FEATURE_INDEX, RED, AirTestEnv

from furball.core import make
from furball.core.air.formations import FORMATIONS
from furball.core.air.maps import MAPS
from furball.core.air.units import AIRCRAFT_TYPES
from furball.kernels.air import rules

SLOT_COUNT = 6  # aircraft per team in stage 7


@pytest.fixture(scope="module")
def stage7_env():
    return make("air", 256, stage=7, vary_aggression=True)


@pytest.fixture(scope="module")
def first_step(stage7_env):
    return stage7_env.reset()


@pytest.fixture(scope="module")
def snapshots(stage7_env, first_step):
    return [stage7_env.snapshot(env_index) for env_index in range(48)]


def test_envs_sample_every_map(snapshots):
    assert {str(snapshot["map"]) for snapshot in snapshots} == set(MAPS.list_names())


def test_envs_sample_every_team_size(first_step):
    assert set(first_step.alive.sum(1)) == {2 * size for size in range(1, SLOT_COUNT + 1)}


def test_envs_sample_every_aircraft_type(snapshots):
    type_names = {name for snapshot in snapshots for name in snapshot["type"][:SLOT_COUNT]}

    assert type_names - {""} == set(AIRCRAFT_TYPES.list_names())


def test_mirrored_teams_get_same_aircraft_types(snapshots):
    for snapshot in snapshots:
        red_types, blue_types = snapshot["type"][: 2 * SLOT_COUNT].reshape(2, SLOT_COUNT)
        np.testing.assert_array_equal(red_types, blue_types)


def test_envs_sample_both_goals(first_step):
    assert set(first_step.obs[:, 0, FEATURE_INDEX["own.task"]]) == {0, 1}


def test_aggression_is_sampled_uniformly(first_step):
    aggression = first_step.obs[:, 0, FEATURE_INDEX["aggression"]]
    uniform_std = 1 / math.sqrt(12)

    assert aggression.std() == pytest.approx(uniform_std, abs=0.04)


def sample_start_positions(formation, aircraft_count):
    """Return red's positions `[env, aircraft]` as x + iy."""
    env = make("air", 16, red=f"{aircraft_count}x standard", red_formation=formation)
    env.reset()
    frame = env.frame()
    return (frame["x"] + 1j * frame["y"])[:, :aircraft_count]


@pytest.mark.parametrize("aircraft_count", [4, 32])
@pytest.mark.parametrize("formation", FORMATIONS)
def test_formation_starts_in_team_half(formation, aircraft_count):
    assert sample_start_positions(formation, aircraft_count).real.max() < -500


@pytest.mark.parametrize("aircraft_count", [4, 32])
@pytest.mark.parametrize("formation", FORMATIONS)
def test_formation_separates_aircraft(formation, aircraft_count):
    positions = sample_start_positions(formation, aircraft_count)
    distances = np.abs(positions[:, :, None] - positions[:, None, :])
    is_pair = ~np.eye(aircraft_count, dtype=bool)
    min_distance = 0 if formation == "scattered" else 35

    assert distances[:, is_pair].min() > min_distance


def test_hidden_ground_unit_has_reduced_signature():
    hidden_signature = AirTestEnv(stage=0).get_field("spec.signature", BLUE)
    exposed_signature = AirTestEnv(stage=1).get_field("spec.signature", BLUE)

    assert hidden_signature == pytest.approx(rules.COVER_SIGNATURE_SCALE * exposed_signature)


def test_high_ground_extends_radar_range():
    # The radar is the map's unit on the ridge, and follows 4 aircraft and 2 units in stage 6.
    ridge_range = AirTestEnv(map="desert_ridge").get_field("spec.sensor_range", RED, slot=1)
    lowland_range = AirTestEnv(stage=6).get_field("spec.sensor_range", RED, slot=6)

    assert ridge_range > 1500
    assert lowland_range < 1100
