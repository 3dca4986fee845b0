from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from furball.cli.main import main
from furball.core import UserError
from furball.viewer.export import VideoClip, check_output_format, export_clip

FORMAT_1_REPLAY_PATH = Path(__file__).parents[1] / "data" / "format1" / "fight.replay"


def test_gif_has_distinct_frame_for_each_step(duel_replay):
    export_clip(VideoClip(duel_replay), Path("duel.GIF"))

    with Image.open("duel.GIF") as gif:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    below_caption = np.s_[40:]  # the clock in the caption changes in every frame
    assert len(frames) >= len(duel_replay)
    assert frames[0].std() > 10
    for frame, next_frame in pairwise(frames[: len(duel_replay)]):
        assert (frame[below_caption] != next_frame[below_caption]).any()


def test_mp4_plays_episode_in_real_time(duel_replay):
    export_clip(VideoClip(duel_replay), Path("duel.mp4"))

    below_caption = np.s_[60:]
    with av.open("duel.mp4") as container:
        frames = [frame.to_ndarray(format="gray")[below_caption] for frame in container.decode()]
    assert len(frames) == 96  # 30 frames/s, for 1.2 s of play and 2 s on the last frame
    assert np.abs(frames[0].astype(int) - frames[30]).max() > 50


def test_mp4_without_video_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr("furball.core.common.errors.find_spec", lambda name: None)

    with pytest.raises(UserError, match="pip install av"):
        check_output_format(Path("episode.mp4"))


def test_png_of_saved_replay_equals_png_of_live_episode():
    live_command = ["watch", "air", "--stage", "6", "--seed", "2"]
    main([*live_command, "--out", "live.png"])
    main([*live_command, "--out", "saved.replay"])

    main(["watch", "saved.replay", "--out", "saved.png"])

    np.testing.assert_array_equal(Image.open("saved.png"), Image.open("live.png"))


def test_format_1_replay_exports_to_tacview_without_env(monkeypatch):
    monkeypatch.setattr("furball.core.air.env.AirEnv", None)

    main(["watch", str(FORMAT_1_REPLAY_PATH), "--out", "episode.acmi"])

    assert Path("episode.acmi").read_text().count("Event=Destroyed") == 2  # both blue aircraft
