import pytest

from furball.core import UserError
from furball.learner import TrainConfig
from furball.learner.distributed.gpu_fraction import compute_gpu_fraction


@pytest.mark.parametrize(
    ("settings", "gpu_count", "expected"),
    [
        ({"workers": 2}, 8, 1),
        ({"workers": 3}, 2, 0.5),
        ({"workers": 3, "ray_address": "head:6379"}, 0, 1),
        ({"workers": 2, "algo": "ddpg"}, 8, 0),
        ({"workers": 2, "device": "cpu"}, 8, 0),
    ],
)
def test_workers_reserve_a_fraction_of_the_gpus(settings, gpu_count, expected):
    assert compute_gpu_fraction(TrainConfig(**{"device": "cuda"} | settings), gpu_count) == expected


def test_private_cluster_without_a_gpu_is_refused():
    with pytest.raises(UserError, match="Ray finds no GPU"):
        compute_gpu_fraction(TrainConfig(device="cuda", workers=2), cluster_gpu_count=0)
