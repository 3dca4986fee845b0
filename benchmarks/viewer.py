"""Measures the viewer's frame rate, and the menu's startup time and responsiveness.

Usage: python benchmarks/viewer.py. With SDL_VIDEODRIVER=dummy it needs no display, but the times
then exclude presenting each frame.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from time import perf_counter, time
from typing import Any

import numpy as np
import pygame

from furball.cli.main import main as run_furball
from furball.core.common.runtime import limit_blas_threads
from furball.core.live.session import LiveSession
from furball.viewer.screens.playback import PlaybackScreen
from furball.viewer.screens.simulation_worker import SimulationWorker
from furball.viewer.window import Window

FRAME_RATE = 60
FRAME_COUNT = 20 * FRAME_RATE
WINDOW_SIZE = (1280, 800)
GAME_OPTIONS = {"red": "10x any", "blue": "10x any", "map": "river_valley"}
# Set in the subprocess that times the menu, to the Unix time at which it was launched.
LAUNCH_TIME_VARIABLE = "FURBALL_BENCHMARK_LAUNCH_TIME"


@dataclass(frozen=True)
class ViewerCase:
    label: str
    env_count: int = 20
    pressed_keys: str = ""


CASES = [
    ViewerCase("whole map"),
    ViewerCase("every overlay, action camera", pressed_keys="1234v"),
    ViewerCase("one env of 1,000", env_count=1000),
    ViewerCase("a grid of 20", pressed_keys="g"),
]


def measure_frame_seconds(window: Window, case: ViewerCase) -> np.ndarray:
    create_session = partial(LiveSession, "air", "champion", "ace", case.env_count, **GAME_OPTIONS)
    screen = PlaybackScreen("air", SimulationWorker(create_session))
    window.push_screen(screen)
    while not screen.scene:
        window.run_frame(0)
    for key in case.pressed_keys:
        screen.handle_key(key)
    clock = pygame.Clock()
    frame_seconds = []
    for _ in range(FRAME_COUNT):
        clock.tick(FRAME_RATE)
        start_time = perf_counter()
        window.run_frame(1 / FRAME_RATE)
        frame_seconds.append(perf_counter() - start_time)
    window.pop_screen()
    return np.array(frame_seconds)


def measure_menu(launch_time: float) -> None:
    """Run the menu until its preview episode appears, and print its frame times until then."""
    draw_times = []
    draw_screen = Window.draw_screen

    def draw_and_record(window: Window, home_screen: Any) -> None:
        draw_screen(window, home_screen)
        draw_times.append(time())
        if home_screen.clock and home_screen.clock.replay:
            pygame.event.post(pygame.Event(pygame.QUIT))

    Window.draw_screen = draw_and_record
    run_furball([])
    frame_intervals = np.diff(draw_times[:-1])
    print(
        f"the menu appears in {draw_times[0] - launch_time:.2f} s; during "
        f"{frame_intervals.sum():.0f} s of compilation it draws {1 / frame_intervals.mean():.0f} "
        f"frames/s, with a longest interval of {frame_intervals.max():.2f} s"
    )


def main() -> None:
    # The menu runs in a new process with an empty kernel cache, as on a user's first launch.
    with tempfile.TemporaryDirectory() as cache_directory:
        variables = {"NUMBA_CACHE_DIR": cache_directory, LAUNCH_TIME_VARIABLE: str(time())}
        subprocess.run([sys.executable, __file__], env=os.environ | variables, check=True)
    window = Window()
    pygame.display.set_mode(WINDOW_SIZE)
    with limit_blas_threads():
        for case in CASES:
            frame_seconds = measure_frame_seconds(window, case)
            print(
                f"10v10, {case.label}: {1 / frame_seconds.mean():.0f} frames/s; "
                f"99th percentile {1000 * np.percentile(frame_seconds, 99):.1f} ms"
            )


if __name__ == "__main__":
    if LAUNCH_TIME_VARIABLE in os.environ:
        measure_menu(float(os.environ[LAUNCH_TIME_VARIABLE]))
    else:
        main()
