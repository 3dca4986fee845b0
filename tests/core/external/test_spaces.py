import numpy as np
import pytest
from gymnasium import spaces
from support.space_envs import ECHO, UNIT_BOX

from furball.core import UserError, make

MASK_SPACE = spaces.MultiBinary(2)
GOAL_ENTRIES = [("observation", UNIT_BOX), ("goal", spaces.Discrete(2))]
GOAL_OBS = {"observation": [0.5], "goal": 1}


@pytest.mark.parametrize(
    ("entries", "obs"),
    [
        (GOAL_ENTRIES, GOAL_OBS),
        ([*GOAL_ENTRIES, ("action_mask", MASK_SPACE)], GOAL_OBS | {"action_mask": [1, 1]}),
        (
            [("observation", spaces.Dict(GOAL_ENTRIES)), ("action_mask", MASK_SPACE)],
            {"observation": GOAL_OBS, "action_mask": [1, 1]},
        ),
    ],
    ids=["unmasked", "masked", "nested"],
)
def test_every_entry_but_the_mask_is_observed(entries, obs):
    step = make(ECHO, obs_space=spaces.Dict(entries), obs=obs).reset()
    assert step.obs[0, 0].tolist() == [0.5, 0, 1]


def test_a_missing_entry_is_named():
    batch = make(ECHO, obs_space=spaces.Dict(GOAL_ENTRIES), obs={"observation": [0]})
    with pytest.raises(UserError, match=r"does not match its space.*goal"):
        batch.reset()


def get_received_actions(action_spaces, unit_action):
    """Return what each agent receives when every policy output is `unit_action`, in [-1, 1]."""
    batch = make(ECHO, action_spaces=action_spaces)
    batch.reset()
    shape = (1, len(action_spaces), len(batch.heads))
    batch.step(batch.layout.scale_actions(np.full(shape, unit_action)))
    return [action.tolist() for action in batch.envs[0].actions.values()]


def test_each_action_is_scaled_to_its_agents_box():
    two_head_box = spaces.Box(np.float32([0, 2]), np.float32([100, 4]))
    assert get_received_actions([UNIT_BOX, two_head_box], 0.5) == [[0.5], [75, 3.5]]


def test_a_box_inside_the_unit_range_is_scaled():
    assert get_received_actions([UNIT_BOX, spaces.Box(0, 1, (1,))], -0.5) == [[-0.5], [0.25]]


def test_an_integer_action_is_rounded():
    assert get_received_actions([spaces.Box(-1, 1, (1,), int)], 0.75) == [[1]]
