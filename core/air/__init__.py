"""The air game: two teams of aircraft search for each other over terrain, and fight."""

from functools import partial

from ...kernels.air.features import FEATURES
from ...kernels.air.heads import FIRE, HEAD_SIZES
from ...kernels.air.pilots import PILOT_NAMES
from ..envs.base import Layout
from ..envs.specs import EntityGroup
from ..game import Game, Options, Teacher, TrainingSpec, import_lazily
from .asset_spec import ASSET_SPEC
from .curriculum import get_tasks
from .mirror import MIRROR_SYMMETRY
from .options import DEFAULT_STAGE, AirOptions
from .pilots import ScriptedPilot

__all__ = ["FEATURES", "GAME", "LAYOUT"]

LAYOUT = Layout(game="air", version=1, features=tuple(FEATURES), heads=HEAD_SIZES)


def _create_entity_group(layout: Layout, prefix: str, presence_feature: str) -> EntityGroup:
    """Return the group of the features named `{prefix}.{entity index}.*`."""
    group_features = [name for name in layout.features if name.startswith(f"{prefix}.")]
    entity_features = [name for name in group_features if name.startswith(f"{prefix}.0.")]
    return EntityGroup(
        name=prefix.rpartition(".")[2],
        offset=layout.features.index(group_features[0]),
        entity_count=len(group_features) // len(entity_features),
        feature_count=len(entity_features),
        presence_index=entity_features.index(f"{prefix}.0.{presence_feature}"),
    )


def _get_entity_groups(layout: Layout) -> tuple[EntityGroup, ...]:
    return (
        _create_entity_group(layout, "picture.friends", presence_feature="distance"),
        _create_entity_group(layout, "contacts", presence_feature="fresh"),
        _create_entity_group(layout, "buildings", presence_feature="at.distance"),
    )


def _get_team_size_options(team_size: int) -> Options:
    aircraft = f"{team_size}x standard"
    return {"red": aircraft, "blue": aircraft}


GAME = Game(
    name="air",
    description="2D air combat with guns, missiles, bombs, radar and terrain; 1 to 32 per team",
    make=import_lazily(f"{__name__}.env:AirEnv"),
    options=AirOptions,
    layouts=(LAYOUT,),
    has_cuda_kernels=True,
    reward_options=("reward",),
    scenario_options=("stage", "scenario"),
    default_scenario={"stage": DEFAULT_STAGE},
    scripted_policies={name: partial(ScriptedPilot, name=name) for name in PILOT_NAMES},
    baseline_policies=("veteran", "ace"),
    get_team_size_options=_get_team_size_options,
    get_entity_groups=_get_entity_groups,
    training=TrainingSpec(
        tasks=get_tasks,
        league_opponents=("rookie", "veteran"),
        teacher=Teacher(policy_name="veteran", head_index=FIRE),
        mirror=MIRROR_SYMMETRY,
        default_options={"vary_aggression": True},
        noop_logits=(0.5, 0.0, 1.0, 0.5, 1.0, 0.0),
        has_pooled_critic_state=True,
        has_truncation=False,
    ),
    assets=ASSET_SPEC,
)
