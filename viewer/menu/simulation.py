"""Starts the live sessions of the menu."""

import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...core.live.session import DEFAULT_ENV_COUNT, LiveSession
from ..screens.camera import CameraMode
from ..screens.manual_control import ManualControlScreen
from ..screens.playback import PlaybackScreen
from ..screens.simulation_worker import SimulationWorker

GAME = "air"  # the only game in the menu
SEED_COUNT = 10**6  # the side panel shows the seed, so it is kept short


def start_simulation(
    red_policy: str,
    blue_policy: str | None,
    options: Mapping[str, Any],
    *,
    env_count: int = 1,
    is_human_controlled: bool = False,
) -> SimulationWorker:
    """Start a session with a random seed. If `blue_policy` is None, the scenario chooses it."""
    create_session = partial(
        LiveSession,
        GAME,
        red_policy,
        blue_policy,
        env_count=env_count,
        seed=secrets.randbelow(SEED_COUNT),
        is_human_controlled=is_human_controlled,
        **options,
    )
    return SimulationWorker(create_session)


def create_spectator_screen(
    red_policy: str, blue_policy: str | None, options: Mapping[str, Any]
) -> PlaybackScreen:
    worker = start_simulation(red_policy, blue_policy, options, env_count=DEFAULT_ENV_COUNT)
    return PlaybackScreen(GAME, worker, CameraMode.ACTION)


def create_manual_control_screen(
    wingman_policy: str, blue_policy: str | None, options: Mapping[str, Any]
) -> ManualControlScreen:
    worker = start_simulation(wingman_policy, blue_policy, options, is_human_controlled=True)
    return ManualControlScreen(worker)
