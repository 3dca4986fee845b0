"""The games and options on which the simultaneous adapters are tested."""

import pytest

GAME_CASES = [
    ("air", {}),
    ("air", {"stage": 0, "time_limit": 30}),
    ("air", {"stage": 6, "time_limit": 300}),
    ("spread", {}),
    ("spread", {"continuous": True}),
    ("micro", {"map": "3s_vs_5z"}),
    ("prey", {"size": 7}),
    ("tag", {}),
]
for_each_game_case = pytest.mark.parametrize(("game", "options"), GAME_CASES, ids=str)
