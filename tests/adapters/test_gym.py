import numpy as np
import pygame
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import RescaleObservation
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from support.adapter_cases import for_each_game_case

from furball.adapters import gym_env, vector_env
from furball.core import UserError, evaluate, load_policy

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(no spec|having a spec|symmetric and normalized|infinity)"
)


@for_each_game_case
def test_passes_gymnasium_env_checker(game, options):
    check_env(gym_env(game, render_mode="rgb_array", **options))


def test_vector_env_declares_same_step_autoreset():
    assert vector_env("spread", 2).metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


@pytest.mark.parametrize(("game", "options"), [("air", {"time_limit": 9}), ("spread", {})])
def test_first_env_of_vector_env_matches_sync_vector_env(game, options):
    envs = vector_env(game, 5, **options)
    reference_envs = SyncVectorEnv(
        [lambda: gym_env(game, **options)], autoreset_mode=AutoresetMode.SAME_STEP
    )
    obs, _ = envs.reset(seed=4)
    reference_obs, _ = reference_envs.reset(seed=4)
    output_pairs = [(obs, reference_obs)]
    episode_count = 0

    for _ in range(60):
        actions = envs.action_space.sample()
        *outputs, info = envs.step(actions)
        *reference_outputs, reference_info = reference_envs.step(actions[:1])
        assert envs.observation_space.contains(outputs[0])
        output_pairs += zip(outputs, reference_outputs, strict=True)
        output_pairs.append((info["action_mask"], reference_info["action_mask"]))
        if "final_obs" in reference_info:
            output_pairs.append((info["final_obs"], reference_info["final_obs"]))
            episode_count += 1

    assert episode_count >= 2
    # Comparing after the loop also checks that later steps did not overwrite earlier outputs.
    for actual, expected in output_pairs:
        np.testing.assert_allclose(actual[0], expected[0], atol=1e-6)


def test_mean_return_through_a_wrapper_matches_evaluate():
    env_count = 200
    episode_count = 2000
    envs = RecordEpisodeStatistics(vector_env("micro", env_count, "script", map="3m", seed=0))
    policy = load_policy("micro/script")
    obs, _ = envs.reset()
    is_first = np.ones(env_count, bool)
    episode_returns = []

    while len(episode_returns) < episode_count:
        actions = policy.act(obs, None, is_first)[..., 0]  # micro has one action head
        obs, _, is_first, _, info = envs.step(actions)
        if is_first.any():
            episode_returns += info["episode"]["r"][is_first].tolist()

    expected = evaluate("micro", "script", games=episode_count, map="3m")["mean_return"]
    assert np.mean(episode_returns) == pytest.approx(expected, abs=0.08)


def test_reward_is_the_mean_over_the_agents_of_the_episode():
    envs = vector_env("air", 32, stage=7, time_limit=40, seed=0)
    envs.reset()
    episode_returns = np.zeros(32)

    for _ in range(40):
        episode_returns += envs.step(np.zeros(envs.action_space.shape, int))[1]

    totals = envs.batched_env.totals(np.arange(32))
    team_returns = sum(values[:, 0] for key, values in totals.items() if key.startswith("reward."))
    assert len(set(totals["agents"][:, 0])) > 3
    np.testing.assert_allclose(episode_returns, team_returns / totals["agents"][:, 0], atol=1e-5)


def test_rescaling_by_the_bounds_is_refused_for_unbounded_features():
    with pytest.raises(ValueError, match="unbounded"):
        RescaleObservation(gym_env("spread"), np.float32(-1), np.float32(1))


def test_action_space_samples_with_the_mask_of_the_info():
    env = gym_env("air")
    _, info = env.reset(seed=0)
    head_offsets = np.cumsum(env.action_space.nvec) - env.action_space.nvec

    actions = np.array([env.action_space.sample(info["action_mask"]) for _ in range(50)])

    assert not info["action_mask"].all()
    assert info["action_mask"][actions + head_offsets].all()


def test_render_works_after_another_library_quits_pygame():
    env = gym_env("spread", render_mode="rgb_array")
    env.reset(seed=0)
    expected_frame = env.render()

    pygame.quit()

    assert expected_frame.std() > 3  # not blank
    np.testing.assert_array_equal(env.render(), expected_frame)


def test_unseeded_envs_start_differently():
    first_obs, _ = gym_env("spread").reset()
    second_obs, _ = gym_env("spread").reset()

    assert (first_obs != second_obs).any()


def test_wrong_action_shape_is_rejected():
    with pytest.raises(UserError, match=r"must have shape \(2, 3\), not \(3,\)"):
        vector_env("spread", 2).step(np.zeros(3, int))


def test_step_before_reset_is_rejected():
    with pytest.raises(UserError, match="call reset"):
        gym_env("spread").step([0, 0, 0])


def test_unsupported_render_mode_is_rejected():
    with pytest.raises(UserError, match="render mode"):
        gym_env("spread", render_mode="human")


def test_turn_based_game_is_referred_to_aec_env():
    with pytest.raises(UserError, match="aec_env"):
        gym_env("doudizhu")
