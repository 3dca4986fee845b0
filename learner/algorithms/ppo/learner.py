"""PPO in one process. Each iteration is: plan, collect a rollout, update, record the results."""

from ....core.common.state import StateDict
from ...collection.base import Collector, RolloutBatch
from ...common.schedules import Schedule
from ...curriculum import Curriculum
from ...league.matchmaker import Matchmaker
from ...networks.base import ExportedPolicy
from ..base import IterationResult
from .algorithm import PPO
from .coordinator import OnPolicyCoordinator


class OnPolicyLearner:
    """A `Learner`. `env_count` and `thread_count` describe `collector`, for benchmark reports."""

    def __init__(
        self,
        collector: Collector,
        ppo: PPO,
        curriculum: Curriculum,
        matchmaker: Matchmaker,
        *,
        schedule: Schedule,
        env_count: int,
        thread_count: int,
    ) -> None:
        self.collector = collector
        self.ppo = ppo
        self.curriculum = curriculum
        self.matchmaker = matchmaker
        self.coordinator = OnPolicyCoordinator(ppo, curriculum, matchmaker, schedule)
        self.device_spec = ppo.device_spec
        self.timer = ppo.timer
        self.env_count = env_count
        self.thread_count = thread_count

    def run_iteration(self, progress: float) -> IterationResult:
        rollout = self.collect_rollout(progress)
        update = self.ppo.update_policy(rollout, self.coordinator.get_hyperparameters(progress))
        return self.coordinator.finish_iteration(
            update, rollout.episodes, rollout.env_step_count, progress
        )

    def collect_rollout(self, progress: float) -> RolloutBatch:
        plan = self.coordinator.plan_rollout(progress)
        return self.collector.collect_rollout(self.ppo.network, plan)

    def export_policy(self) -> ExportedPolicy:
        return self.coordinator.export_policy()

    def state_dict(self) -> StateDict:
        return {**self.coordinator.state_dict(), "collector": self.collector.state_dict()}

    def load_state_dict(self, state: StateDict) -> None:
        self.coordinator.load_state_dict(state)
        # A run with Ray workers saves no envs, so it continues with new episodes.
        if "collector" in state:
            self.collector.load_state_dict(state["collector"])
