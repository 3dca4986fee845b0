"""Writes a replay as an image, a video, a Tacview file or a replay file, without a display."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pygame
from PIL import Image

from ..core.air.acmi import write_acmi
from ..core.common.errors import UserError, require_extra
from ..core.common.files import write_atomically
from ..core.storage.replay import REPLAY_SUFFIXES, Replay
from .graphics.canvas import Camera
from .graphics.scene import END_HOLD_SECONDS, SELECTION_OVERLAY, Scene
from .renderers.caption import draw_caption
from .renderers.registry import render_scene

# Every image is square, and its size is in pixels.
PNG_SIZE = 1080
MP4_SIZE = 1080
MP4_FRAME_RATE = 30
GIF_SIZE = 720
GIF_FRAME_RATE = 20
GIF_SPEEDUP = 2
MAX_GIF_FRAME_COUNT = 2000
GIF_PALETTE_SAMPLE_COUNT = 6


@dataclass(frozen=True)
class VideoClip:
    """A replay with the settings for rendering it. `camera_frames` determine the camera."""

    replay: Replay
    selected_index: int = 0
    overlays: Collection[str] = ()
    zoom: float = 1.0
    camera_frames: slice = field(default_factory=lambda: slice(None))

    @cached_property
    def camera(self) -> Camera:
        """A fixed camera at the median position of the living agents in `camera_frames`."""
        if self.zoom == 1:
            return Camera()
        agent_count = len(self.replay[0]["legal"])
        selection = np.s_[self.camera_frames, :agent_count]
        is_alive = self.replay.get_column("alive")[selection]
        x = np.median(self.replay.get_column("x")[selection][is_alive])
        y = np.median(self.replay.get_column("y")[selection][is_alive])
        return Camera(complex(x, y), self.zoom)

    def render_frame(self, time: float, size: int) -> Image.Image:
        """Render the replay at `time`, in env steps, as a square of `size` pixels."""
        surface = pygame.Surface((size, size), depth=32)
        scene = Scene(self.replay, time, self.selected_index, self.overlays)
        canvas = render_scene(surface, scene, self.camera)
        draw_caption(canvas.painter, scene)
        return Image.frombytes("RGB", surface.size, pygame.image.tobytes(surface, "RGB"))

    def compute_frame_times(self, frame_rate: float) -> np.ndarray:
        """Return the times, in env steps, of `frame_rate` frames for each second of game time.

        They continue for END_HOLD_SECONDS after the last step.
        """
        step_seconds = float(self.replay[0]["decision"])
        duration_seconds = (len(self.replay) - 1) * step_seconds + END_HOLD_SECONDS
        return np.arange(round(duration_seconds * frame_rate)) / (frame_rate * step_seconds)


def _write_png(clip: VideoClip, output_path: Path) -> None:
    frame_count = len(clip.replay)
    # The final frame has no sensor state, so a game's overlays need the frame before it.
    has_game_overlay = any(name != SELECTION_OVERLAY for name in clip.overlays)
    time = max(frame_count - 2, 0) if has_game_overlay else frame_count
    image = replace(clip, camera_frames=slice(-2, None)).render_frame(time, PNG_SIZE)
    with write_atomically(output_path) as temporary_path:
        image.save(temporary_path, "PNG")


def _write_gif(clip: VideoClip, output_path: Path) -> None:
    times = clip.compute_frame_times(GIF_FRAME_RATE / GIF_SPEEDUP)
    if len(times) > MAX_GIF_FRAME_COUNT:
        raise UserError(
            f"the episode needs {len(times):,} GIF frames, over the limit of "
            f"{MAX_GIF_FRAME_COUNT:,}; write an .mp4 instead"
        )
    palette = _compute_gif_palette(clip)
    frames = (
        clip.render_frame(time, GIF_SIZE).quantize(palette=palette, dither=Image.Dither.NONE)
        for time in times
    )
    with write_atomically(output_path) as temporary_path:
        next(frames).save(
            temporary_path,
            "GIF",
            save_all=True,
            append_images=frames,
            duration=1000 // GIF_FRAME_RATE,
            loop=0,
        )


def _compute_gif_palette(clip: VideoClip) -> Image.Image:
    """Compute one palette for all frames. The terrain then stays constant, and compresses well."""
    times = np.linspace(1, len(clip.replay), GIF_PALETTE_SAMPLE_COUNT)
    samples = [np.asarray(clip.render_frame(time, GIF_SIZE)) for time in times]
    return Image.fromarray(np.vstack(samples)).quantize(255, Image.Quantize.MAXCOVERAGE)


def _write_mp4(clip: VideoClip, output_path: Path) -> None:
    import av

    with (
        write_atomically(output_path) as temporary_path,
        av.open(temporary_path, "w", "mp4") as container,
    ):
        encoder_options = {"preset": "veryfast", "crf": "20"}
        stream = container.add_stream("libx264", MP4_FRAME_RATE, encoder_options)
        stream.width = MP4_SIZE
        stream.height = MP4_SIZE
        for time in clip.compute_frame_times(MP4_FRAME_RATE):
            frame = av.VideoFrame.from_image(clip.render_frame(time, MP4_SIZE))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())  # flushes the encoder


def _write_acmi(clip: VideoClip, output_path: Path) -> None:
    if clip.replay.game != "air":
        raise UserError(
            f"cannot write {output_path}: Tacview shows only the air game, not {clip.replay.game}"
        )
    write_acmi(clip.replay, output_path)


def _write_replay(clip: VideoClip, output_path: Path) -> None:
    clip.replay.save(output_path)


WRITERS_BY_SUFFIX: dict[str, Callable[[VideoClip, Path], None]] = {
    ".png": _write_png,
    ".gif": _write_gif,
    ".mp4": _write_mp4,
    ".acmi": _write_acmi,
    **dict.fromkeys(REPLAY_SUFFIXES, _write_replay),
}


def check_output_format(output_path: Path) -> None:
    """Raise UserError if the suffix is unsupported. Call it before simulating the episode."""
    suffix = output_path.suffix.lower()
    if suffix not in WRITERS_BY_SUFFIX:
        supported_suffixes = ", ".join(WRITERS_BY_SUFFIX)
        raise UserError(f"cannot write {output_path}: --out takes one of {supported_suffixes}")
    if suffix == ".mp4":
        require_extra("video", "av")


def export_clip(clip: VideoClip, output_path: Path) -> None:
    """Write `clip` in the format that the suffix of `output_path` selects."""
    check_output_format(output_path)
    WRITERS_BY_SUFFIX[output_path.suffix.lower()](clip, output_path)
