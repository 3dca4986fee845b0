"""The steps of an on-policy iteration before the rollout and after the update."""

from collections.abc import Iterable, Sequence

from ....core.common.state import StateDict
from ....core.envs.episode_stats import EpisodeStats
from ...collection.base import RolloutPlan, TaskResult
from ...common.schedules import Schedule
from ...curriculum import Curriculum, merge_cohorts
from ...league.matchmaker import Matchmaker
from ...league.members import LEARNER_ID, PolicyId
from ...league.pool import LeaguePool
from ...networks.base import ExportedPolicy
from ..base import IterationResult
from .algorithm import PPO
from .hyperparameters import Hyperparameters, compute_hyperparameters
from .results import UpdateResult


class OnPolicyCoordinator:
    """Plans each rollout, and feeds its results to the curriculum, the league and the schedule.

    It has no envs, so a local learner and a Ray driver both use it, and either can load the other's
    checkpoint. `progress` is always the fraction of the budget that is spent.
    """

    def __init__(
        self,
        ppo: PPO,
        curriculum: Curriculum,
        matchmaker: Matchmaker,
        schedule: Schedule,
        learner_id: PolicyId = LEARNER_ID,
    ) -> None:
        self.ppo = ppo
        self.curriculum = curriculum
        self.matchmaker = matchmaker
        self.schedule = schedule
        self._learner_id = learner_id

    @property
    def pool(self) -> LeaguePool:
        return self.matchmaker.pool

    def plan_rollout(self, progress: float) -> RolloutPlan:
        """Choose the next rollout's tasks and opponents. This may add a past policy to `pool`."""
        if self.curriculum.is_finished:
            self.matchmaker.update_pool(self._learner_id, self.ppo.network, progress)
        matchups = {}
        for task in self.curriculum.select_tasks():
            matchup = self.matchmaker.sample_matchup(self._learner_id, task, self.pool.payoffs)
            matchups[task.task_index] = matchup
        return RolloutPlan(
            task_indices=tuple(matchups),
            matchups=matchups,
            shaping_scale=self.ppo.config.get_shaping_scale(progress),
            value_mean=self.ppo.value_normalizer.mean,
            value_std=self.ppo.value_normalizer.std,
        )

    def get_hyperparameters(self, progress: float) -> Hyperparameters:
        return compute_hyperparameters(self.ppo.config, self.schedule, progress)

    def finish_iteration(
        self,
        update: UpdateResult,
        episodes: Sequence[TaskResult],
        env_step_count: int,
        progress: float,
    ) -> IterationResult:
        """Record the rollout's `episodes`, advance the curriculum, and gather the metrics."""
        episode_stats = self._record_episodes(episodes)
        self.schedule.record_episodes(episode_stats.values(), progress)
        open_cohorts = merge_cohorts(
            result.open_cohorts
            for result in episodes
            if result.task_index == self.curriculum.stage_index
        )
        promotions = self.curriculum.advance_stage(progress, open_cohorts)
        league_metrics = self.pool.compute_metrics(self._learner_id)
        return IterationResult(
            sample_count=update.sample_count,
            env_step_count=env_step_count,
            metrics=update.metrics | self.curriculum.get_metrics() | league_metrics,
            episode_stats=episode_stats,
            promotions=promotions,
        )

    def export_policy(self) -> ExportedPolicy:
        return self.ppo.network.export_policy()

    def state_dict(self) -> StateDict:
        return {
            "ppo": self.ppo.state_dict(),
            "schedule": self.schedule.state_dict(),
            "curriculum": self.curriculum.state_dict(),
            "matchmaker": self.matchmaker.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.ppo.load_state_dict(state["ppo"])
        self.schedule.load_state_dict(state["schedule"])
        self.curriculum.load_state_dict(state["curriculum"])
        self.matchmaker.load_state_dict(state["matchmaker"])

    def _record_episodes(self, episodes: Iterable[TaskResult]) -> dict[str, EpisodeStats]:
        """Update the payoff table and the curriculum. Return the statistics by task name."""
        episode_stats: dict[str, EpisodeStats] = {}
        for result in episodes:
            stats = result.stats
            self.pool.payoffs.record_results(result.learner_id, result.match_results)
            self.curriculum.record_results(result.task_index, stats.win_count, stats.episode_count)
            task_name = self.curriculum.tasks[result.task_index].name
            episode_stats[task_name] = episode_stats.get(task_name, EpisodeStats()) + stats
        return episode_stats
