from itertools import combinations

import numpy as np
import pytest

from furball.viewer.graphics import colors

# Machado, Oliveira and Fernandes (2009), at full severity. They apply to linear RGB.
COLOR_BLINDNESS_MATRICES = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
GAMMA = 2.2


@pytest.mark.parametrize("deficiency", COLOR_BLINDNESS_MATRICES)
def test_signal_colors_differ_under_color_blindness(deficiency):
    linear_colors = (np.array([*colors.TEAM_COLORS, colors.GOLD]) / 255) ** GAMMA
    simulated_colors = linear_colors @ np.transpose(COLOR_BLINDNESS_MATRICES[deficiency])
    perceived_colors = simulated_colors.clip(0, 1) ** (1 / GAMMA)

    for first, second in combinations(perceived_colors, 2):
        assert np.linalg.norm(first - second) > 0.25
