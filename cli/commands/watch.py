"""`furball watch`: shows a live episode or a replay in a window, or writes it to a file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import Field

from ...core.common.console import print_progress
from ...core.common.errors import UserError, match_choice, normalize_name
from ...core.common.files import expand_path
from ...core.common.validation import get_set_fields, validate_integer, validate_value
from ...core.evaluation.evaluate import check_opponent
from ...core.game import Game, Options
from ...core.live.session import DEFAULT_ENV_COUNT, LiveSession
from ...core.policy_loader import check_policy_name, is_game_policy, read_run_options
from ...core.registry import BUILTIN_GAMES, find_game
from ...core.run_options import inherit_run_options
from ...core.storage.replay import REPLAY_SUFFIXES, Replay
from ...core.storage.run_directory import (
    format_explicit_path,
    list_runs,
    read_config,
    split_run_name,
)
from ..common import NO_GAME_OPTIONS, GameOptionFlags


@dataclass(frozen=True)
class _LiveSubject:
    game: str
    default_policy: str


def watch_game(
    subject: str,
    /,
    *,
    policy: str | None = None,
    opponent: str | None = None,
    envs: int | None = None,
    env: int = 0,
    seed: int = 0,
    out: Path | None = None,
    overlay: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    select: int | None = None,
    zoom: float = 1.0,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Watch one env of a batch, or a replay, in a window; or write one episode to a file.

    Parameters
    ----------
    subject
        A game, GAME/POLICY, a replay file or a run. The game options override those that the first
        run among the subject, --policy and --opponent was trained with.
    policy
        The policy that controls red, the first team. The default is the run's latest policy, or
        else the game's pretrained champion.
    opponent
        The policy that controls blue, the second team. The default is the scenario's opponent.
    envs
        Number of parallel envs to simulate. The default is 20, or enough to include --env.
    env
        Index of the env to show.
    seed
        Random seed of the initial states and of action sampling.
    out
        Write the episode to a .gif, .mp4, .acmi (Tacview) or .replay file, or its last frame to a
        .png, instead of opening a window. This needs no display.
    overlay
        The overlays that are initially shown. Air has radar, sight, link and knowledge.
    select
        Index of the agent that is initially selected. Overlays and the zoom follow it.
    zoom
        Magnification, from 1 (the whole map) to 8.
    """
    from ...viewer.export import VideoClip, check_output_format, export_clip
    from ...viewer.graphics.canvas import MAX_ZOOM
    from ...viewer.window import require_display

    if out:
        check_output_format(out)
    else:
        require_display()
    zoom = validate_value(zoom, Annotated[float, Field(ge=1, le=MAX_ZOOM)], "zoom")
    game_options = get_set_fields(options)

    source: Replay | LiveSession
    if Path(subject).suffix.lower() in REPLAY_SUFFIXES:
        if policy or opponent or envs or env or seed or game_options:
            raise UserError(
                f"{subject} is a recording, so it takes no policies or options; "
                "remove --policy, --opponent, --envs, --env, --seed and game options"
            )
        source = Replay.load(Path(subject))
        first_snapshot = source[0]
    else:
        live_subject = _resolve_subject(subject)
        game = find_game(live_subject.game)
        policies = [live_subject.default_policy, policy, opponent]
        game_options = inherit_run_options(game.name, policies, game_options, keeps_reward=True)
        for name in [] if opponent else game.list_policies(game_options):
            check_policy_name(name, game.name)
        if out:
            _check_output_is_not_an_input(out, game, game_options)
        source = LiveSession(
            live_subject.game,
            policy or live_subject.default_policy,
            opponent,
            env_count=_get_default_env_count(game, game_options, env) if envs is None else envs,
            seed=seed,
            **game_options,
        )
        check_opponent(source.env, opponent)
        first_snapshot = source.start_replay(env)[0]

    if "x" not in first_snapshot:
        raise UserError(f"{source.game} cannot be rendered: its snapshots have no x and y arrays")
    overlays = _resolve_overlays(source.game, overlay or (), has_selection=select is not None)
    agent_count = len(first_snapshot["legal"])
    selected_index = validate_integer(select or 0, "select", 0, agent_count - 1)
    if isinstance(source, LiveSession):
        print_progress(f"Scenario: {find_game(source.game).describe_scenario(game_options)}")
    if out:
        replay = source if isinstance(source, Replay) else source.record_episode(env)
        export_clip(VideoClip(replay, selected_index, overlays, zoom), out)
        print(f"Saved {out}")
    else:
        _open_window(source, env, selected_index, overlays, zoom)


def _resolve_subject(name: str) -> _LiveSubject:
    """Resolve a game, `GAME/POLICY` or a run."""
    game_name, slash, _ = normalize_name(name).partition("/")
    if slash and game_name in BUILTIN_GAMES and is_game_policy(name, game_name):
        check_policy_name(name, game_name)
        return _LiveSubject(game=game_name, default_policy=name)
    run_directory, _ = split_run_name(name)
    if run_directory is not None:
        if normalize_name(name) in BUILTIN_GAMES:
            raise UserError(
                f"{name!r} is ambiguous; write {game_name}/champion for the game, or "
                f"{format_explicit_path(run_directory)} for the run"
            )
        read_run_options(run_directory)  # rejects an external game, which only the user may import
        game_name = read_config(run_directory)["game"]
        check_policy_name(name, game_name)
        return _LiveSubject(game=game_name, default_policy=name)
    _, _, factory_name = name.partition(":")
    if factory_name.strip().isidentifier():  # package.module:name
        return _LiveSubject(game=name, default_policy="random")
    run_names = [run_directory.as_posix() for run_directory in list_runs()]
    matched_name = match_choice(name, [*BUILTIN_GAMES, *run_names], "game, run or replay")
    if matched_name in BUILTIN_GAMES:
        return _LiveSubject(game=matched_name, default_policy="champion")
    return _resolve_subject(matched_name)


def _check_output_is_not_an_input(output_path: Path, game: Game, options: Options) -> None:
    input_paths = [path.resolve() for path in game.list_files(options)]
    if expand_path(output_path).resolve() in input_paths:
        raise UserError(f"{output_path} is an input file of the scenario; choose another --out")


def _get_default_env_count(game: Game, options: Options, env_index: int) -> int:
    return max(env_index + 1, min(DEFAULT_ENV_COUNT, game.get_max_env_count(options)))


def _resolve_overlays(game: str, names: Iterable[str], has_selection: bool) -> set[str]:
    from ...viewer.graphics.scene import SELECTION_OVERLAY
    from ...viewer.renderers.registry import get_renderer

    available_overlays = get_renderer(game).overlay_descriptions
    overlays = {match_choice(name, available_overlays, "overlay") for name in names}
    if overlays or has_selection:
        overlays.add(SELECTION_OVERLAY)
    return overlays


def _open_window(
    source: Replay | LiveSession,
    env_index: int,
    selected_index: int,
    overlays: set[str],
    zoom: float,
) -> None:
    from ...viewer.screens.playback import PlaybackScreen
    from ...viewer.screens.simulation_worker import SimulationWorker
    from ...viewer.window import Window

    if isinstance(source, Replay):
        screen = PlaybackScreen(source.game, source)
    else:
        screen = PlaybackScreen(source.game, SimulationWorker(lambda: source, env_index))
    screen.selected_index = selected_index
    screen.overlays |= overlays
    if zoom > 1:
        screen.camera_controller.follow_selection(zoom)
    Window().run(screen)
