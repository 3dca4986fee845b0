import warnings

import pytest
import torch

from furball.core import UserError, make


@pytest.fixture
def cuda_build(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_cpu_build_of_torch_is_explained(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)

    with pytest.raises(UserError, match="install a CUDA build of torch"):
        make("air", device="cuda")


def test_missing_gpu_is_explained(cuda_build):
    with pytest.raises(UserError, match="finds no CUDA GPU"):
        make("air", device="cuda")


def test_old_driver_is_explained(cuda_build, monkeypatch):
    def warn_of_old_driver():
        message = "CUDA initialization: The NVIDIA driver on your system is too old"
        warnings.warn(message, stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", warn_of_old_driver)

    with pytest.raises(UserError, match="update the driver"):
        make("air", device="cuda")


def test_unknown_device_is_refused():
    with pytest.raises(UserError, match="device must be cpu, cuda or cuda:N, not 'gpu'"):
        make("air", device="gpu")
