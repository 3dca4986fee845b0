import json
from pathlib import Path

import numpy as np
import pytest
from support.air_replay import record_strike_replay

from furball.core import UserError
from furball.core.storage.replay import Replay


@pytest.fixture(scope="module")
def replay_path(tmp_path_factory):
    """A path with a space, non-ASCII characters and a directory that `save` must create."""
    path = tmp_path_factory.mktemp("replays") / "a b" / "战斗.replay"
    record_strike_replay().save(path)
    return path


def test_a_saved_replay_keeps_its_header(replay_path):
    replay = Replay.load(replay_path)
    assert len(replay) == len(record_strike_replay())
    assert replay.game == "air"
    assert replay.policy_names == ("ace", "veteran")


def test_a_saved_replay_keeps_every_array(replay_path):
    original = record_strike_replay()
    loaded = Replay.load(replay_path)
    for name in original[0]:
        # Every 20th frame, because a constant such as the terrain is broadcast over time.
        np.testing.assert_array_equal(
            loaded.get_column(name)[::20], original.get_column(name)[::20]
        )


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: b"hello",
        lambda data: data[: len(data) // 2],
        lambda data: data[:5000] + bytes(200) + data[5200:],
    ],
)
def test_a_corrupt_replay_is_refused(replay_path, corrupt):
    path = Path("corrupt.replay")
    path.write_bytes(corrupt(replay_path.read_bytes()))
    with pytest.raises(UserError, match="damaged, or not a replay"):
        Replay.load(path)


def test_a_newer_format_is_refused():
    np.savez("newer.npz", **{"furball replay": json.dumps({"format": 2})})
    with pytest.raises(UserError, match="upgrade"):
        Replay.load(Path("newer.npz"))


def test_another_programs_archive_is_refused():
    np.savez("other.npz", x=np.array([{}]))
    with pytest.raises(UserError, match="not a replay"):
        Replay.load(Path("other.npz"))
