import gc
from importlib import import_module

import pytest
from hypothesis import settings

gc.set_threshold(50_000)  # the default threshold rescans torch's and numba's objects too often
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure():
    # RLCard unzips its tables on first import, and parallel test workers would race to do it.
    import_module("rlcard.games.doudizhu.utils")


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def short_run(tmp_path_factory):
    """The directory of an air run of 4,096 samples, which is too short to learn anything."""
    from support.training import create_small_config

    from furball.learner import train

    run_directory = tmp_path_factory.mktemp("runs") / "short"
    return train(create_small_config(steps=4096, out=run_directory))
