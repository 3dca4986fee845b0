"""Dou Dizhu: a turn-based card game with hidden hands, of a landlord against two peasants."""

from dataclasses import dataclass
from typing import Literal

from ...kernels.doudizhu.features import FEATURES, MOVE_COUNT, SEATS
from ..envs.base import Layout
from ..game import Game, TrainingSpec, TurnBasedSpec, import_lazily
from .players import RandomPlayer, create_action_fn

__all__ = ["GAME", "LAYOUT", "SEATS", "DoudizhuOptions"]

LAYOUT = Layout(game="doudizhu", version=1, features=FEATURES, heads=(MOVE_COUNT,))


@dataclass(frozen=True)
class DoudizhuOptions:
    bottom: Literal["shown", "hidden", "either"] | None = None
    """Whether all seats see the landlord's three extra cards; either decides at random for each
    deal. The default is shown, and in training either."""


TRAINING_SETTINGS = {
    "algo": "dmc",
    "width": 256,
    "rnn_hidden_size": 32,
    "rollout": 32_768,
    "minibatch": 4096,
    "gae_lambda": 0.7,
    "learning_rate": 0.001,
    "muon_learning_rate": 0.03,
    "weight_decay": 0.05,
    "noise": 0.05,
    "final_noise": 0.02,
}

GAME = Game(
    name="doudizhu",
    description="the card game: a landlord against two peasants, with RLCard's move set",
    make=import_lazily(f"{__name__}.env:DoudizhuEnv"),
    options=DoudizhuOptions,
    layouts=(LAYOUT,),
    scripted_policies={
        "random": RandomPlayer,
        "planner": import_lazily(f"{__name__}.planner:Planner"),
    },
    baseline_policies=("random", "planner"),
    settings=lambda options: TRAINING_SETTINGS,
    training=TrainingSpec(default_options={"bottom": "either"}),
    turn_based=TurnBasedSpec(
        build_policy=import_lazily(f"{__name__}.network:QPlayer"),
        play_episodes=import_lazily(f"{__name__}.evaluation:play_episodes"),
        compute_metrics=import_lazily(f"{__name__}.evaluation:compute_metrics"),
        create_inspector=import_lazily(f"{__name__}.action_inspector:TurnActionInspector"),
        create_action_fn=create_action_fn,
    ),
)
