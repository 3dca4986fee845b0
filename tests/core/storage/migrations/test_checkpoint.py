"""The format-1 checkpoints that no recorded run has. `test_formats.py` covers the others."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.format1 import extract_archive

from furball.core.storage.checkpoint import read_checkpoint
from furball.core.storage.migrations import migrate_checkpoint
from furball.core.storage.migrations.env_state import migrate_env_state
from furball.learner import TrainConfig
from furball.learner.config.resume import merge_resume_config
from furball.learner.factory import create_learner


def read_recorded_state(name):
    extract_archive(f"runs/{name}")
    return read_checkpoint(Path("run/resume.safetensors")).state


def create_recorded_learner(game):
    return create_learner(merge_resume_config(TrainConfig(game), Path("run")))


def remove_ppo_envs(learner_state):
    learner_state["school"]["batches"] = []


def remove_ddpg_envs(learner_state):
    learner_state["batch"] = None


@pytest.mark.parametrize(
    ("name", "remove_envs"), [("spread_adam", remove_ppo_envs), ("spread_ddpg", remove_ddpg_envs)]
)
def test_checkpoint_of_a_run_with_workers_loads_without_env_state(name, remove_envs):
    state = read_recorded_state(name)
    expected = load_file("run/policy.safetensors")
    remove_envs(state["learner"])

    with create_recorded_learner("spread") as learner:
        learner.load_state_dict(migrate_checkpoint(state, 1, "spread", learner)["learner"])

        np.testing.assert_equal(dict(learner.export_policy().arrays), expected)
        assert learner.run_iteration(progress=0.5).sample_count > 0


def test_checkpoint_of_a_cuda_run_keeps_both_batches_of_a_task():
    state = read_recorded_state("spread_adam")
    (batches,) = state["learner"]["school"]["batches"]
    batches.append(batches[0] | {"featured_until": 7})

    with create_recorded_learner("spread") as learner:
        migrated = migrate_checkpoint(state, 1, "spread", learner)

    ((first_task_env, second_task_env),) = migrated["learner"]["collector"]["task_envs"]
    assert first_task_env["past_policy_expiry"] == batches[0]["featured_until"]
    assert second_task_env["past_policy_expiry"] == 7


def test_external_game_keeps_its_episode_counts():
    episode_counts = np.array([3, 4], np.uint64)

    state = migrate_env_state({"episodes": episode_counts}, "module:make_env", env_count=2)

    np.testing.assert_equal(state, {"episode_count": episode_counts})


def test_world_of_a_user_defined_game_is_not_reshaped():
    is_alive = np.ones((2, 16, 3), bool)  # the shape of a built-in game's [block, lane, entity]

    state = migrate_env_state({"alive": is_alive}, "pincer", env_count=2)

    np.testing.assert_equal(state, {"world.alive": is_alive})


def test_padding_lanes_are_dropped():
    env_indices = np.arange(32).reshape(2, 16, 1)

    state = migrate_env_state({"collisions": env_indices}, "spread", env_count=20)

    np.testing.assert_equal(state, {"entities.collision_count": np.arange(20)[:, np.newaxis]})
