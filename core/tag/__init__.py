"""Tag: predators chase faster prey, and both teams learn. The rules are those of mpe2."""

from typing import Annotated

from pydantic import Field

from ..envs.base import Layout
from ..envs.options import GameOptions
from ..envs.particle_layout import (
    DEFAULT_TIME_LIMIT,
    ContinuousOption,
    TimeLimitOption,
    build_particle_layout,
)
from ..game import Game, TrainingSpec, import_lazily

TRAINING_DEFAULTS = {
    "algo": "mappo",
    "minutes": 2.0,
    "opponent": "self",
    "parameter_sharing": "team",
    "width": 128,
    "rollout": 38_400,
    "horizon": 25,
    "minibatch": 2048,
    "gamma": 0.95,
    "gae_lambda": 0.9,
    "ent_coef": 0.03,
    "final_ent_coef": 0.005,
    "vf_coef": 1.0,
}


class TagOptions(GameOptions):
    predators: Annotated[int, Field(ge=1, le=32)] = Field(
        default=3, description="The number of predators."
    )
    prey: Annotated[int, Field(ge=1, le=32)] = Field(default=1, description="The number of prey.")
    obstacles: Annotated[int, Field(ge=0, le=32)] = Field(
        default=2, description="The number of obstacles."
    )
    continuous: ContinuousOption = False
    time_limit: TimeLimitOption = DEFAULT_TIME_LIMIT


def build_layout(options: TagOptions) -> Layout:
    """Return the layout, with the features named from a predator's point of view."""
    vector_counts = {
        "obstacle": options.obstacles,
        "predator": options.predators - 1,
        "prey": options.prey,
        "prey_velocity": options.prey,
    }
    return build_particle_layout("tag", vector_counts, options.continuous)


GAME = Game(
    name="tag",
    description="particles that chase and flee, both learning; mpe2's simple_tag",
    make=import_lazily(f"{__name__}.env:TagEnv"),
    options=TagOptions,
    settings=lambda options: TRAINING_DEFAULTS,
    layouts=(build_layout(TagOptions()), build_layout(TagOptions(continuous=True))),
    get_team_size_options=lambda team_size: {"predators": team_size, "prey": team_size},
    training=TrainingSpec(off_policy_settings={"reward_scale": 0.1}),
    has_cuda_kernels=True,
)
