import numpy as np
import pytest

from furball.core.envs.sides import group_sides, has_opposed_sides


@pytest.mark.parametrize(
    ("agent_names", "agent_types", "expected"),
    [
        (["adversary_0", "agent_0", "agent_1"], [0, 1, 1], {"adversary": [0], "agent": [1, 2]}),
        (["player_0", "player_1"], [0, 0], {"player_0": [0], "player_1": [1]}),
        ([0, 1], [0, 0], {"0": [0], "1": [1]}),
        (["agent"], [0], {}),
    ],
)
def test_sides_are_types_or_else_agents(agent_names, agent_types, expected):
    sides = group_sides(agent_names, np.array(agent_types))

    assert {name: indices.tolist() for name, indices in sides.items()} == expected


@pytest.mark.parametrize(
    ("first_return", "second_return", "return_std", "expected"),
    [(5, -2, 3, True), (0.7, 0.3, 0, True), (3, 3, 0, False), (-20, -22, 5, False)],
    ids=["opposite_signs", "constant_sum", "shared_reward", "individual_rewards"],
)
def test_opposed_sides(first_return, second_return, return_std, expected):
    means = {"return.a": first_return, "return.b": second_return, "return_std": return_std}

    assert has_opposed_sides(means) == expected
