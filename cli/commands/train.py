"""`furball train`."""

from pathlib import Path

from ...core.common.validation import get_set_fields
from ...core.storage.metrics import read_metrics
from ...core.storage.run_directory import POLICY_FILE
from ...learner import TrainConfig, train
from ..common import NO_GAME_OPTIONS, GameOptionFlags, JsonFlag, print_json
from ..flags import NO_SETTINGS, TrainingSettings
from .diagnose import print_diagnosis


def train_policy(
    game: str,
    /,
    *,
    config: Path | None = None,
    as_json: JsonFlag = False,
    settings: TrainingSettings = NO_SETTINGS,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Train a policy, through the game's curriculum and league or on one scenario or opponent.

    Ctrl-C saves a checkpoint and stops; --resume continues from it. The settings and their defaults
    depend on the game and the algorithm, as in `furball train prey --algo mappo --help`.

    Parameters
    ----------
    game
        A name from `furball list games`, or `package.module:name` of a PettingZoo env or a Game.
    config
        A TOML file with these flags as keys, such as `minutes = 5`. Command-line flags override it.
    """
    run_directory = train(TrainConfig(game, get_set_fields(options), **settings))
    policy_path = run_directory / POLICY_FILE
    if as_json:
        rows = read_metrics(run_directory)
        last_row = rows[-1] if rows else {}
        print_json({"run": run_directory, "policy": policy_path, **last_row})
    else:
        print_diagnosis(run_directory)
        print(f"Saved {policy_path}")
