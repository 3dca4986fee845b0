"""What `GAME` declares about the air game."""

import numpy as np
import pytest

from furball.core.air import GAME, LAYOUT

ENTITY_GROUPS = {group.name: group for group in GAME.get_entity_groups(LAYOUT)}


@pytest.mark.parametrize(
    ("group_name", "expected_shape", "presence_feature"),
    [
        ("friends", (2, 3), "picture.friends.{}.distance"),
        ("contacts", (8, 7), "contacts.{}.fresh"),
        ("buildings", (4, 4), "buildings.{}.at.distance"),
    ],
)
def test_entity_group_matches_feature_names(group_name, expected_shape, presence_feature):
    group = ENTITY_GROUPS[group_name]

    names = group.get_view(np.array(LAYOUT.features))

    assert names.shape == expected_shape
    expected_names = [presence_feature.format(index) for index in range(group.entity_count)]
    assert names[:, group.presence_index].tolist() == expected_names
