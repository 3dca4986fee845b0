"""Predator-prey on a grid, by the rules of ma-gym."""

from typing import Annotated

from pydantic import Field

from ...kernels.prey.state import VIEW_RADIUS, VIEW_SIZE
from ..common.validation import Fraction
from ..envs.base import Layout
from ..envs.options import GameOptions
from ..game import Game, Options, TrainingSpec, import_lazily

__all__ = ["GAME", "MOVE_NAMES", "VIEW_SIZE", "PreyOptions", "build_layout"]

MOVE_NAMES = ("down", "left", "up", "right", "stay")
LARGE_GRID_SIZE = 7  # from this size, the default numbers of predators and prey are doubled

TRAINING_DEFAULTS = {
    "algo": "maddpg",
    "minutes": 1.0,
    "width": 128,
    "rollout": 32_768,
    "minibatch": 2048,
    "gamma": 0.95,
    "gae_lambda": 0.8,
    "ent_coef": 0.1,
    "final_ent_coef": 0.0,
    "vf_coef": 1.0,
}
OFF_POLICY_DEFAULTS = {
    "gamma": 0.985,
    "learning_rate": 0.003,
    "critic_learning_rate": 0.0003,
    "final_noise": 0.4,
    "exploration_fraction": 0.4,
    "optimism": 1.0,
    "actor_feature_reg": 0.03,
    "prioritized_replay_alpha": 0.6,
}


class PreyOptions(GameOptions):
    size: Annotated[int, Field(ge=5, le=64)] = Field(
        default=5, description="The side length of the grid, in cells."
    )
    predators: Annotated[int, Field(ge=2, le=32)] | None = Field(
        default=None, description="The number of predators. The default is 2, or 4 from size 7."
    )
    prey: Annotated[int, Field(ge=1, le=32)] | None = Field(
        default=None, description="The number of prey. The default is 1, or 2 from size 7."
    )
    joined: bool = Field(
        default=False, description="Give each predator the concatenated observations of all."
    )
    still: bool = Field(default=False, description="Make the prey stationary.")
    shaping: Annotated[float, Field(ge=0, le=100)] = Field(
        default=0.0,
        description="The coefficient of a potential-based shaping reward for approaching prey.",
    )
    shaping_gamma: Fraction = Field(
        default=OFF_POLICY_DEFAULTS["gamma"],
        description="The discount factor of the shaping potential, which should equal --gamma.",
    )

    @property
    def predator_count(self) -> int:
        return self.predators or (4 if self.size >= LARGE_GRID_SIZE else 2)

    @property
    def prey_count(self) -> int:
        return self.prey or (2 if self.size >= LARGE_GRID_SIZE else 1)


def build_layout(options: PreyOptions) -> Layout:
    offsets = range(-VIEW_RADIUS, VIEW_RADIUS + 1)
    view_features = [f"prey.{row}.{column}" for row in offsets for column in offsets]
    features = ("row", "column", *view_features, "time")
    if options.joined:
        predator_indices = range(options.predator_count)
        features = tuple(f"{index}.{name}" for index in predator_indices for name in features)
    return Layout("prey", version=1, features=features, heads=(len(MOVE_NAMES),))


def _get_team_size_options(team_size: int) -> Options:
    return {"size": 4 + team_size, "predators": team_size} if team_size > 1 else {}


GAME = Game(
    name="prey",
    description="predators that must catch a prey in pairs; ma-gym's PredatorPrey",
    make=import_lazily(f"{__name__}.env:PreyEnv"),
    options=PreyOptions,
    settings=lambda options: TRAINING_DEFAULTS,
    layouts=(
        build_layout(PreyOptions()),
        build_layout(PreyOptions(joined=True)),
        build_layout(PreyOptions(joined=True, size=LARGE_GRID_SIZE)),
    ),
    reward_options=("shaping", "shaping_gamma"),
    get_team_size_options=_get_team_size_options,
    training=TrainingSpec(off_policy_settings=OFF_POLICY_DEFAULTS),
    has_cuda_kernels=True,
)
