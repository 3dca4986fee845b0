"""Spread: N agents cover N landmarks without colliding, by the rules of mpe2."""

from typing import Annotated

from pydantic import Field

from ..common.validation import Fraction
from ..envs.base import Layout
from ..envs.options import GameOptions
from ..envs.particle_layout import (
    DEFAULT_TIME_LIMIT,
    ContinuousOption,
    TimeLimitOption,
    build_particle_layout,
)
from ..game import Game, Options, import_lazily

COMMON_AGENT_COUNTS = (3, 2, 4, 5, 6, 7, 8, 9, 10)  # the default first

TRAINING_DEFAULTS = {
    "algo": "mappo",
    "minutes": 1.0,
    "width": 128,
    "depth": 3,
    "rollout": 38_400,
    "horizon": 25,
    "minibatch": 4096,
    "gamma": 0.9,
    "gae_lambda": 0.8,
    "ent_coef": 0.01,
    "final_ent_coef": 0.0,
    "vf_coef": 1.0,
    "muon_learning_rate": 0.03,
}


class SpreadOptions(GameOptions):
    agents: Annotated[int, Field(ge=2, le=64)] = Field(
        default=3, description="The number of agents, which is also the number of landmarks."
    )
    continuous: ContinuousOption = False
    local_ratio: Fraction = Field(
        default=0.5,
        description="The coefficient of an agent's collision penalty. The shared penalty for "
        "landmark distances has the coefficient 1 - local_ratio.",
    )
    time_limit: TimeLimitOption = DEFAULT_TIME_LIMIT


def build_layout(agent_count: int, is_continuous: bool) -> Layout:
    vector_counts = {"landmark": agent_count, "agent": agent_count - 1, "message": agent_count - 1}
    return build_particle_layout("spread", vector_counts, is_continuous)


def _get_team_size_options(team_size: int) -> Options:
    return {"agents": team_size} if team_size > 1 else {}


GAME = Game(
    name="spread",
    description="particles that cover landmarks together; mpe2's simple_spread",
    make=import_lazily(f"{__name__}.env:SpreadEnv"),
    options=SpreadOptions,
    settings=lambda options: TRAINING_DEFAULTS,
    layouts=tuple(
        build_layout(agent_count, is_continuous)
        for agent_count in COMMON_AGENT_COUNTS
        for is_continuous in (False, True)
    ),
    reward_options=("local_ratio",),
    get_team_size_options=_get_team_size_options,
    has_cuda_kernels=True,
)
