"""The interface of a collector: it takes a `RolloutPlan`, and returns a `RolloutBatch`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from ...core.common.state import Stateful
from ...core.envs.base import Env
from ...core.envs.episode_stats import EpisodeStats
from ..curriculum import CohortCounts
from ..league.members import Matchup, PolicyId
from ..league.payoffs import MatchResult
from ..networks.base import ActorCritic, PolicyInput

EnvFactory = Callable[..., Env]  # called as (num_envs, seed, **options)

# Rows are shuffled in blocks of up to this many, which are faster to copy than single rows.
ROW_BLOCK_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class RolloutPlan:
    """What the next rollout plays. It holds no tensors, so it can be sent to a Ray worker."""

    task_indices: tuple[int, ...]
    matchups: Mapping[int, Matchup]  # by task index
    shaping_scale: float  # the factor on the games' shaping rewards
    # The network's value v stands for the return `v * value_std + value_mean`.
    value_mean: float = 0.0
    value_std: float = 1.0


@dataclass(frozen=True, kw_only=True)
class TaskResult:
    """The cohorts of episodes that a rollout closed in one batch of envs; see `EpisodeTracker`."""

    task_index: int
    learner_id: PolicyId
    stats: EpisodeStats  # only of the episodes against the task's own opponent
    match_results: Mapping[PolicyId, MatchResult]  # of all the episodes, by opponent
    open_cohorts: tuple[CohortCounts, ...]  # against the task's own opponent, oldest first


@dataclass(frozen=True, kw_only=True)
class RolloutBatch:
    """`horizon` steps of experience, on the network's device, valid until the next rollout.

    A row holds one step of one agent, and `row_index` arranges the rows by time and agent. A
    collector may store only the living agents, or keep fixed shapes: rows that `row_index` does not
    refer to are ignored, but must hold finite values and at least one legal choice per head.
    The agent axis spans all envs. The last time step supplies only the value to bootstrap from.
    """

    inputs: PolicyInput  # with one `hidden_state` per row
    action_mask: Tensor  # bool [row, sum(heads)]
    actions: Tensor  # [row, head]
    log_prob: Tensor  # [row]
    value: Tensor  # [row], normalized
    # A multiple of ROW_BLOCK_SIZE. The rows of all time steps but the last are before this index.
    train_row_count: int

    row_index: Tensor  # int64 [horizon + 1, agent]; -1 where the learner did not act for the agent
    reward: Tensor  # [horizon, agent], including the discounted final value of a truncation
    done: Tensor  # bool [horizon, agent]: the episode terminated or was truncated
    team_index: Tensor  # int64 [agent], below `team_count`; shared by one team of one env
    team_count: int
    rewards_dead_agents: bool  # whether the game goes on giving its team's rewards to a dead agent

    episodes: tuple[TaskResult, ...]
    env_step_count: int


class Collector(Stateful, Protocol):
    """Owns the envs, whose episodes continue from one rollout to the next."""

    def collect_rollout(self, network: ActorCritic, plan: RolloutPlan) -> RolloutBatch: ...
