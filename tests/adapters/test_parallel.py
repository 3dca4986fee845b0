from dataclasses import dataclass

import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from support.adapter_cases import for_each_game_case

from furball.adapters import ParallelEnv, parallel_env
from furball.core import UserError, load_policy

for_each_lethal_case = pytest.mark.parametrize(
    ("game", "options", "policy_name"),
    [("air", {"stage": 6}, "air/ace"), ("micro", {}, "micro/script")],
)


class ScriptedParallelEnv(ParallelEnv):
    """Replaces the given actions with a scripted policy's, since random agents rarely kill."""

    def __init__(self, game, policy_name, **options):
        super().__init__(game, **options)
        self.policy = load_policy(policy_name)

    def step(self, actions):
        step = self._last_step
        (scripted_actions,) = self.policy.act(step.obs, step.mask, step.first)
        actions_by_agent = dict(zip(self.possible_agents, scripted_actions, strict=True))
        return super().step({agent: actions_by_agent[agent] for agent in actions})


@dataclass(frozen=True)
class Episode:
    agent_counts: set[int]
    final_rewards: dict[str, float]
    final_infos: dict[str, dict]


def play_episode(env):
    env.reset(seed=1)
    agent_counts = set()
    while env.agents:
        agent_counts.add(len(env.agents))
        _, rewards, _, _, infos = env.step(dict.fromkeys(env.agents))
    return Episode(agent_counts, rewards, infos)


def take_masked_random_steps(env, infos, step_count):
    for _ in range(step_count):
        actions = {
            agent: env.action_space(agent).sample(infos[agent].get("action_mask"))
            for agent in env.agents
        }
        *_, infos = env.step(actions)
        env.render()


@for_each_game_case
@pytest.mark.parametrize("keep_dead", [False, True])
def test_passes_pettingzoo_api_test(game, options, keep_dead):
    parallel_api_test(parallel_env(game, keep_dead=keep_dead, seed=0, **options), num_cycles=700)


@for_each_game_case
@pytest.mark.parametrize("keep_dead", [False, True])
def test_passes_pettingzoo_seed_test(game, options, keep_dead):
    parallel_seed_test(lambda: parallel_env(game, keep_dead=keep_dead, **options), num_cycles=50)


@for_each_lethal_case
def test_passes_pettingzoo_api_test_when_agents_die(game, options, policy_name):
    parallel_api_test(ScriptedParallelEnv(game, policy_name, seed=0, **options), num_cycles=1000)


@for_each_lethal_case
def test_dead_agents_leave_during_the_episode(game, options, policy_name):
    env = ScriptedParallelEnv(game, policy_name, **options)

    episode = play_episode(env)

    assert len(episode.agent_counts) > 2
    assert 0 < len(episode.final_rewards) < len(env.possible_agents)


@for_each_lethal_case
def test_keep_dead_gives_every_agent_the_final_reward(game, options, policy_name):
    env = ScriptedParallelEnv(game, policy_name, keep_dead=True, **options)

    episode = play_episode(env)

    assert episode.agent_counts == {len(env.possible_agents)}
    assert list(episode.final_rewards) == env.possible_agents


@for_each_lethal_case
@pytest.mark.parametrize("keep_dead", [False, True])
def test_final_info_names_the_winning_team(game, options, policy_name, keep_dead):
    episode = play_episode(ScriptedParallelEnv(game, policy_name, keep_dead=keep_dead, **options))

    winners = {info["winner"] for info in episode.final_infos.values()}
    assert winners in ({0}, {1})


@for_each_game_case
def test_state_changes_within_the_state_space(game, options):
    env = parallel_env(game, **options)
    _, infos = env.reset(seed=0)
    initial_state = env.state()

    take_masked_random_steps(env, infos, step_count=3)

    assert env.state_space.contains(env.state())
    assert (env.state() != initial_state).any()


@for_each_game_case
def test_rendered_frame_follows_the_episode(game, options):
    caption_height = 40  # the caption shows the time, so it always changes
    env = parallel_env(game, render_mode="rgb_array", **options)
    _, infos = env.reset(seed=0)
    initial_frame = env.render()

    take_masked_random_steps(env, infos, step_count=3)

    assert initial_frame.shape == (640, 640, 3)
    assert initial_frame.std() > 3  # not blank
    assert (env.render()[caption_height:] != initial_frame[caption_height:]).any()


@pytest.mark.parametrize(
    ("actions", "expected_message"),
    [
        ({"agent_0": 1}, "no action for agent_1"),
        ({"agent_0": 5, "agent_1": 5, "agent_2": 5}, "0 to 4"),
        ({"agent_0": 1, "agent_1": [1, 1], "agent_2": 1}, "agent_1 must have 1 elements, not 2"),
    ],
)
def test_invalid_actions_are_rejected(actions, expected_message):
    env = parallel_env("spread")
    env.reset()

    with pytest.raises(UserError, match=expected_message):
        env.step(actions)


def test_turn_based_game_is_referred_to_aec_env():
    with pytest.raises(UserError, match="aec_env"):
        parallel_env("doudizhu")
