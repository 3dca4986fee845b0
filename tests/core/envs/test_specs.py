import numpy as np

from furball.core.envs.specs import EntityGroup


def test_an_entity_group_splits_its_features_by_entity():
    group = EntityGroup("contacts", offset=1, entity_count=2, feature_count=3, presence_index=None)
    obs = np.arange(8).reshape(1, 8)
    assert group.get_view(obs).tolist() == [[[1, 2, 3], [4, 5, 6]]]
