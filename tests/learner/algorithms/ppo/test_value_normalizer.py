import pytest

from furball.learner.algorithms.ppo.value_normalizer import ValueNormalizer
from furball.learner.common.statistics import Moments

TARGETS = Moments(count=2, total=-8, square_total=50)  # of the values -1 and -7


@pytest.mark.parametrize(("is_centered", "expected"), [(True, (-4, 3)), (False, (0, 5))])
def test_only_a_centered_normalizer_subtracts_the_mean(is_centered, expected):
    normalizer = ValueNormalizer(is_centered=is_centered)
    normalizer.update_moments(TARGETS)
    assert (normalizer.mean, normalizer.std) == expected
