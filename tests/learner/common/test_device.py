import pytest
import torch
from support.device_envs import requires_gpu

from furball.core import UserError
from furball.core.storage.metrics import read_metrics
from furball.core.storage.run_directory import read_config
from furball.learner import TrainConfig, train


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(UserError, match=r"CUDA.*or use the device cpu"):
        train(TrainConfig(device="cuda"))


@requires_gpu
@pytest.mark.parametrize("algo", ["mappo", "ddpg"])
def test_run_resumes_on_the_gpu_and_back(algo):
    settings = {"game": "spread", "algo": algo, "width": 16, "rollout": 1500, "out": "run"}
    train(TrainConfig(**settings, steps=3000, device="cpu"))

    for steps, device in [(12_000, "cuda"), (15_000, "cpu")]:
        run_directory = train(TrainConfig(**settings, steps=steps, device=device, resume=True))

        assert read_config(run_directory)["device"] == device
        assert read_metrics(run_directory)[-1]["steps"] >= steps
