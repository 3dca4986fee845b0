"""`furball play`, in which a human controls one agent, and the menu that `furball` alone opens."""

import secrets
from typing import Any

from ...core.common.errors import UserError, match_choice
from ...core.common.validation import get_set_fields
from ...core.live.session import LiveSession
from ...core.policy_loader import load_policy
from ...core.registry import find_game, make
from ...core.run_options import inherit_run_options
from ..common import NO_GAME_OPTIONS, GameOptionFlags


def play_game(
    game: str = "air",
    /,
    *,
    opponent: str | None = None,
    wingmen: str | None = None,
    seat: str | None = None,
    seed: int | None = None,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Play air in a window, or doudizhu in the terminal.

    In air you control red's first aircraft, and the H key lists the controls.

    Parameters
    ----------
    game
        The game to play: air or doudizhu.
    opponent
        The policy of the other team. The default is cadet in air, and champion in doudizhu.
    wingmen
        The policy of your teammates. In air it controls red's other aircraft, as with
        --red "jet, 2x standard", and the default is veteran. In doudizhu it plays your partner
        and computes the hints, and the default is champion.
    seat
        Your seat in doudizhu: landlord (the default), landlord_down or landlord_up.
    seed
        Random seed of the initial states. The default is a new seed each time.
    """
    if seed is None:
        seed = secrets.randbits(32)
    game_options = inherit_run_options(game, [opponent, wingmen], get_set_fields(options))
    match find_game(game).name:
        case "air":
            if seat:
                raise UserError(f"--seat {seat} applies only to doudizhu; remove it")
            _play_air(wingmen or "veteran", opponent or "cadet", seed, game_options)
        case "doudizhu":
            _play_doudizhu(wingmen or "champion", opponent or "champion", seat, seed, game_options)
        case _:
            raise UserError(
                f"only air and doudizhu have manual control; use `furball watch {game}`"
            )


def _play_air(teammate: str, opponent: str, seed: int, options: dict[str, Any]) -> None:
    from ...viewer.screens.manual_control import ManualControlScreen
    from ...viewer.screens.simulation_worker import SimulationWorker
    from ...viewer.window import Window, require_display

    require_display()
    session = LiveSession(
        "air", teammate, opponent, env_count=1, seed=seed, is_human_controlled=True, **options
    )
    Window().run(ManualControlScreen(SimulationWorker(lambda: session)))


def _play_doudizhu(
    teammate: str, opponent: str, seat_name: str | None, seed: int, options: dict[str, Any]
) -> None:
    from ...core.doudizhu import SEATS
    from ...core.doudizhu.env import DoudizhuEnv
    from ...core.doudizhu.players import Player
    from ..doudizhu_terminal import DoudizhuTerminal

    human_seat = SEATS.index(match_choice(seat_name or SEATS[0], SEATS, "seat"))
    env = make("doudizhu", seed=seed, **options)
    assert isinstance(env, DoudizhuEnv)
    policies = []
    for team in env.team:
        policy_name = teammate if team == env.team[human_seat] else opponent
        policy = load_policy(policy_name, seed, "doudizhu")
        assert isinstance(policy, Player)
        policies.append(policy)
    DoudizhuTerminal(env, human_seat, policies).play_episodes()


def open_menu() -> bool:
    """Show the menu until it is closed, and return True; return False if there is no display."""
    from ...viewer.window import Window, has_display

    if not has_display():
        return False
    from ...viewer.menu.home import HomeScreen

    home_screen = HomeScreen()
    Window().run(home_screen)
    return True
