import pytest
import torch
from torchrl.envs import PettingZooWrapper, check_env_specs

from furball.adapters import aec_env, parallel_env

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")


def wrap_env(env, **arguments):
    return PettingZooWrapper(env, use_mask=True, done_on_any=False, seed=0, **arguments)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("air", {"time_limit": 6}),
        ("air", {"stage": 7, "time_limit": 6}),
        ("micro", {"map": "3m"}),
        ("spread", {"continuous": True}),
    ],
)
def test_rollout_matches_the_specs(game, options):
    env = wrap_env(parallel_env(game, **options), return_state=True)

    check_env_specs(env)
    assert len(env.rollout(8, break_when_any_done=False)) == 8


def test_air_mask_reaches_the_rollout():
    _, infos = parallel_env("air").reset(seed=0)

    mask = wrap_env(parallel_env("air")).reset(seed=0)["red", "action_mask"][0]

    assert not mask.all()
    assert mask.tolist() == infos["red_0"]["action_mask"].astype(bool).tolist()


def test_turn_based_episode_ends_with_zero_sum_points():
    group_map = {"seats": ["landlord", "landlord_down", "landlord_up"]}
    env = wrap_env(aec_env("doudizhu"), group_map=group_map)

    points = env.rollout(200)["next", "seats", "reward"][-1]

    assert torch.all(points != 0)
    assert points.sum() == 0
