"""Drone swarms: N drones cross a field of pillars and cover N goals."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from ..common.validation import TimeLimit
from ..envs.options import GameOptions
from ..game import Game, Options, Task, TrainingSpec, import_lazily
from .layout import CONTINUOUS_LAYOUT, DISCRETE_LAYOUT, GOALS, NEIGHBORS
from .seeker import SeekerPolicy

TRAINING_DEFAULTS = {
    "algo": "mappo",
    "width": 128,
    "depth": 3,
    "rollout": 131_072,
    "minibatch": 4096,
    "gamma": 0.98,
    "gae_lambda": 0.9,
    "team_reward": 0.0,
    "ent_coef": 0.01,
    "final_ent_coef": 0.0,
    "vf_coef": 1.0,
    "shaping_anneal_fraction": 0.0,
}
# One simulator is one env, so it needs a longer horizon and smaller minibatches.
AIRSIM_TRAINING_DEFAULTS = TRAINING_DEFAULTS | {"horizon": 128, "minibatch": 512}


class DronesOptions(GameOptions):
    drones: Annotated[int, Field(ge=2, le=32)] = Field(
        default=20, description="The number of drones, which is also the number of goals."
    )
    pillars: Annotated[int, Field(ge=0, le=64)] = Field(
        default=16, description="The number of pillars between the drones and the goals."
    )
    continuous: bool = Field(
        default=False,
        description="Use continuous actions: a velocity in m/s, instead of one of 5 speeds on "
        "each axis.",
    )
    time_limit: TimeLimit = Field(
        default=150, description="The number of 0.2 s steps after which an episode is truncated."
    )
    airsim: str | None = Field(
        default=None,
        description="Simulate the flight in the AirSim at this HOST:PORT. With --workers, give "
        "one address for each worker, separated by commas.",
    )
    airsim_timeout: Annotated[int, Field(ge=1, le=3600)] = Field(
        default=10, description="The timeout of a call to AirSim, in seconds."
    )


class Stage(NamedTuple):
    drone_count: int
    pillar_count: int
    sampling_weight: float  # after the last stage is passed


STAGES = (
    Stage(drone_count=2, pillar_count=0, sampling_weight=0.05),
    Stage(drone_count=5, pillar_count=8, sampling_weight=0.1),
    Stage(drone_count=10, pillar_count=16, sampling_weight=0.3),
    Stage(drone_count=20, pillar_count=16, sampling_weight=1.0),
    Stage(drone_count=32, pillar_count=24, sampling_weight=0.7),
)
PROMOTION_THRESHOLD = 0.8


def _list_tasks(options: Options) -> list[Task]:
    """Return the curriculum, or no tasks if `options` fix the scenario."""
    if options.keys() & {"drones", "pillars", "airsim"}:
        return []
    return [
        Task(
            name=f"stage{stage_index}",
            options={"drones": stage.drone_count, "pillars": stage.pillar_count} | options,
            sampling_weight=stage.sampling_weight,
            promotion_threshold=PROMOTION_THRESHOLD,
        )
        for stage_index, stage in enumerate(STAGES)
    ]


def _get_training_defaults(options: Options) -> dict[str, Any]:
    return AIRSIM_TRAINING_DEFAULTS if options.get("airsim") else TRAINING_DEFAULTS


def _get_team_size_options(team_size: int) -> Options:
    return {"drones": team_size} if team_size > 1 else {}


GAME = Game(
    name="drones",
    description="a 3D swarm that crosses pillars to cover its goals; embedded, or in AirSim",
    make=import_lazily(f"{__name__}.factory:create_env"),
    options=DronesOptions,
    settings=_get_training_defaults,
    layouts=(DISCRETE_LAYOUT, CONTINUOUS_LAYOUT),
    scripted_policies={"seeker": SeekerPolicy},
    simulator_option="airsim",
    get_team_size_options=_get_team_size_options,
    get_entity_groups=lambda layout: (NEIGHBORS, GOALS),
    training=TrainingSpec(tasks=_list_tasks, has_pooled_critic_state=True),
    has_cuda_kernels=True,
)
