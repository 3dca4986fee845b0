"""StarCraft-style unit battles, by the rules of JaxMARL's SMAX."""

from pydantic import Field

from ..envs.options import GameOptions
from ..game import Game, import_lazily
from .armies import STANDARD_MAPS, parse_map
from .layout import build_layout, get_entity_groups
from .script import HeuristicPolicy

TRAINING_DEFAULTS = {
    "algo": "mappo",
    "minutes": 3.0,
    "width": 128,
    "rollout": 32_768,
    "minibatch": 2048,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "ent_coef": 0.08,
    "final_ent_coef": 0.001,
    "vf_coef": 1.0,
}


class MicroOptions(GameOptions):
    map: str = Field(
        default=STANDARD_MAPS[0],
        description='The armies, such as 3m, 3s_vs_5z or "2marauder 4m vs 12zergling".',
    )
    zero_sum: bool = Field(
        default=False,
        description="Reward only the outcome, 1 for a win and -1 for a loss, as self-play needs.",
    )


GAME = Game(
    name="micro",
    description="StarCraft-style unit battles; JaxMARL's SMAX",
    make=import_lazily(f"{__name__}.env:MicroEnv"),
    options=MicroOptions,
    settings=lambda options: TRAINING_DEFAULTS,
    layouts=tuple(build_layout(parse_map(map_name)) for map_name in STANDARD_MAPS),
    scripted_policies={"script": HeuristicPolicy},
    baseline_policies=("script",),
    reward_options=("zero_sum",),
    get_team_size_options=lambda team_size: {"map": f"{team_size}m"},
    get_entity_groups=get_entity_groups,
    has_cuda_kernels=True,
)
