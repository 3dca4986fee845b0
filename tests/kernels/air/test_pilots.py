"""The strength and validity of the scripted pilots, which are the baselines of every result."""

import numpy as np
import pytest
from support.air_test_env import FEATURE_INDEX, create_action

from furball.core import Policy, evaluate, load_policy, make
from furball.core.air import LAYOUT
from furball.kernels.air import heads
from furball.kernels.air.heads import FIRE, HEAD_OFFSETS, TARGET, THROTTLE, TURN
from furball.kernels.air.pilots import PILOT_NAMES


def choose_turn_toward_enemy(obs, sign=1):
    """With a `sign` of -1, turn away from the nearest enemy instead."""
    ahead = sign * obs[:, FEATURE_INDEX["contacts.0.at.ahead"]]
    left = sign * obs[:, FEATURE_INDEX["contacts.0.at.left"]]
    is_aligned = (abs(left) < 0.06) & (ahead >= 0)
    return np.where(is_aligned, heads.STRAIGHT, np.where(left > 0, heads.LEFT, heads.RIGHT))


def choose_lock_toggle(obs):
    return np.where(obs[:, FEATURE_INDEX["lock.status"]], heads.UNLOCK, heads.NEAREST_AIRCRAFT)


# For each strategy, a function from observations to the choices of some heads.
STRATEGIES = {
    "charge": lambda obs: {TURN: choose_turn_toward_enemy(obs), THROTTLE: heads.AFTERBURNER},
    "charge slowly": lambda obs: {TURN: choose_turn_toward_enemy(obs), THROTTLE: heads.CRUISE},
    "circle": lambda obs: {TURN: heads.LEFT, THROTTLE: heads.CRUISE},
    "circle tightly": lambda obs: {TURN: heads.RIGHT, THROTTLE: heads.AIRBRAKE},
    "flee": lambda obs: {
        TURN: choose_turn_toward_enemy(obs, sign=-1),
        THROTTLE: heads.AFTERBURNER,
        FIRE: heads.DECOY,
    },
    "circle without firing": lambda obs: {TURN: heads.LEFT, FIRE: heads.HOLD},
    "toggle locks": lambda obs: {TARGET: choose_lock_toggle(obs), FIRE: heads.HOLD},
}


class FixedStrategyPolicy(Policy):
    """`veteran`, with some heads overridden by one of STRATEGIES."""

    def __init__(self, strategy_name):
        super().__init__(LAYOUT)
        self.compute_overrides = STRATEGIES[strategy_name]
        self.veteran = load_policy("veteran")

    def compute_actions(self, obs, mask, hidden_state, rng):
        actions = self.veteran.compute_actions(obs, mask, hidden_state, rng)
        for head_index, choices in self.compute_overrides(obs).items():
            actions[:, head_index] = choices
        return actions


def assert_teams_are_balanced(result):
    """The difference of the win counts is within three standard deviations of a fair coin's."""
    red_win_count, blue_win_count = result["wins_by_team"]
    assert abs(red_win_count - blue_win_count) < 3 * np.sqrt(red_win_count + blue_win_count)


@pytest.mark.parametrize(
    ("stronger", "weaker"), [("rookie", "random"), ("veteran", "rookie"), ("ace", "veteran")]
)
def test_pilot_beats_next_weaker_pilot(stronger, weaker):
    assert evaluate("air", stronger, weaker)["win_rate"] >= 0.7


ACE_DUEL_COUNT = 8000


@pytest.fixture(scope="module")
def ace_duel_result():
    return evaluate("air", "ace", "ace", games=ACE_DUEL_COUNT)


def test_ace_duels_rarely_end_in_draw(ace_duel_result):
    assert ace_duel_result["draws"] < 0.15 * ACE_DUEL_COUNT


def test_duel_favors_neither_team(ace_duel_result):
    assert_teams_are_balanced(ace_duel_result)


@pytest.mark.parametrize("stage", [5, 6, 7])
def test_team_stage_favors_neither_team(stage):
    assert_teams_are_balanced(evaluate("air", "veteran", "veteran", games=3000, stage=stage))


@pytest.mark.parametrize("stage", range(4))
def test_veteran_wins_early_stage(stage):
    assert evaluate("air", "veteran", stage=stage)["win_rate"] >= 0.8


@pytest.mark.parametrize("stage", range(4))
def test_random_policy_fails_early_stage(stage):
    assert evaluate("air", "random", stage=stage)["win_rate"] < 0.2


@pytest.mark.parametrize("strategy_name", ["charge", "charge slowly", "circle", "circle tightly"])
def test_ace_beats_fixed_strategy(strategy_name):
    assert evaluate("air", "ace", FixedStrategyPolicy(strategy_name))["win_rate"] >= 0.8


def test_ace_never_loses_to_fleeing_strategy():
    assert evaluate("air", "ace", FixedStrategyPolicy("flee"))["losses"] == 0


def test_ace_never_loses_to_evader():
    assert evaluate("air", "ace", "evader")["losses"] == 0


@pytest.mark.parametrize("opponent", ["random", "veteran"])
@pytest.mark.parametrize("strategy_name", ["flee", "circle without firing", "toggle locks"])
def test_avoiding_combat_has_lower_return_than_fighting(strategy_name, opponent):
    fighting_result = evaluate("air", "veteran", opponent, games=400)

    avoiding_result = evaluate("air", FixedStrategyPolicy(strategy_name), opponent, games=400)

    assert avoiding_result["mean_return"] < fighting_result["mean_return"]
    assert avoiding_result["mean_return"] < 0


@pytest.mark.parametrize("name", ["random", *PILOT_NAMES])
def test_pilot_takes_only_legal_actions(name):
    env = make("air", 37, stage=7)
    policy = load_policy(name)
    step = env.reset()

    for _ in range(150):
        actions = policy.act(step.obs, step.mask)
        assert np.take_along_axis(step.mask, actions + HEAD_OFFSETS, axis=2).all()
        assert (actions[~step.alive] == create_action()).all()
        step = env.step(actions)


@pytest.fixture(scope="module")
def invalid_obs():
    values = [0, 1, -1, 0.3, np.nan, np.inf, 1e30]
    return np.random.default_rng(0).choice(values, (700, 3, len(LAYOUT.features)))


@pytest.mark.parametrize("name", PILOT_NAMES)
def test_actions_are_in_range_for_invalid_observations(name, invalid_obs):
    actions = load_policy(name).act(invalid_obs)

    assert (actions >= 0).all()
    assert (actions < LAYOUT.heads).all()


@pytest.mark.parametrize("name", PILOT_NAMES)
def test_action_does_not_depend_on_other_rows(name, invalid_obs):
    policy = load_policy(name)

    np.testing.assert_array_equal(policy.act(invalid_obs[5:6]), policy.act(invalid_obs)[5:6])


@pytest.mark.parametrize("name", PILOT_NAMES)
def test_empty_batch_gives_empty_actions(name, invalid_obs):
    assert load_policy(name).act(invalid_obs[:0]).shape == (0, 3, len(LAYOUT.heads))
