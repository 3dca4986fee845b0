from pathlib import Path

import numpy as np
import pytest

from furball.core import UserError
from furball.core.storage.checkpoint import read_checkpoint, save_checkpoint

PATH = Path("resume.safetensors")
STATE = {"steps": 3, "envs": [{"obs": np.arange(6.0).reshape(2, 3).T}]}


def test_a_nested_state_loads_unchanged():
    save_checkpoint(STATE, PATH)
    np.testing.assert_equal(read_checkpoint(PATH).state, STATE)


def test_a_checkpoint_is_written_as_format_2():
    save_checkpoint(STATE, PATH)
    assert read_checkpoint(PATH).format_version == 2


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("furball.core.storage.checkpoint.CHECKPOINT_FORMAT", 3)
        save_checkpoint(STATE, PATH)
    with pytest.raises(UserError, match="format 3, from a newer Furball; upgrade"):
        read_checkpoint(PATH)


def test_a_changed_array_fails_the_checksum():
    save_checkpoint(STATE, PATH)
    PATH.write_bytes(PATH.read_bytes()[:-4] + b"oops")
    with pytest.raises(UserError, match="is damaged"):
        read_checkpoint(PATH)
