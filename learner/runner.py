"""The training loop of every algorithm: the budget, logging, checkpoints, signals and export."""

import math
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter

import safetensors.numpy

from ..core.common.errors import UserError
from ..core.common.files import write_atomically
from ..core.common.processes import quote_command
from ..core.common.runtime import limit_blas_threads
from ..core.common.state import StateDict
from ..core.policies.neural import NeuralPolicy
from ..core.registry import find_game
from ..core.storage.checkpoint import read_checkpoint, save_checkpoint
from ..core.storage.metrics import MetricsRow
from ..core.storage.migrations import migrate_checkpoint
from ..core.storage.policy_file import save_policy
from ..core.storage.run_directory import (
    CHECKPOINT_FILE,
    NETWORK_FILE,
    POLICY_FILE,
    get_saved_policy_path,
    has_trained_weights,
    list_saved_steps,
)
from .algorithms.base import IterationResult, Learner
from .common.interrupts import IterationInterrupted, defer_interrupts
from .common.return_window import EarlyStopping
from .config.resolved import ResolvedConfig
from .evaluation.evaluator import create_evaluator
from .evaluation.targets import get_training_opponents
from .logger import MetricsLogger
from .progress import ProgressDisplay, estimate_total_seconds

MIN_LOG_INTERVAL_SECONDS = 1.0
TARGET_ROW_COUNT = 1000  # in metrics.jsonl; a longer run logs less often
CHECKPOINT_INTERVAL_SECONDS = 30.0
SAVED_POLICY_COUNT = 10  # evenly spaced over the budget


class Runner:
    """Runs a learner's iterations, starting from the checkpoint in `run_directory` if it has one.

    Wall-clock time affects what is learned only if the budget is in minutes.
    """

    def __init__(self, learner: Learner, config: ResolvedConfig, run_directory: Path) -> None:
        game = find_game(config.game)
        self.learner = learner
        self.config = config.run
        self.game_name = config.game
        self._scenario = game.describe_scenario(game.remove_reward_options(config.options))
        self._tasks = config.tasks
        self._opponents = get_training_opponents(config, game)
        self._evaluator = create_evaluator(config, game)
        self.run_directory = run_directory
        self.step_count = 0
        self.elapsed_seconds = 0.0
        self.early_stopping = EarlyStopping()
        self.command = quote_command(Path(sys.argv[0]).name, *sys.argv[1:])
        self._last_checkpoint_seconds = 0.0
        if (run_directory / CHECKPOINT_FILE).exists():
            self._load_checkpoint()
        else:
            self._save_checkpoint()
        self._delete_policies_after_checkpoint()
        self._initial_seconds = self.elapsed_seconds
        self._initial_progress = self.progress

    @property
    def progress(self) -> float:
        """The fraction of the budget that has been used."""
        if self.config.steps:
            return min(self.step_count / self.config.steps, 1)
        assert self.config.minutes is not None
        return min(self.elapsed_seconds / 60 / self.config.minutes, 1)

    @property
    def has_stalled(self) -> bool:
        """Whether the early stopping criterion is met."""
        limit = self.config.early_stop_fraction
        return limit is not None and self.early_stopping.stalled_fraction > limit

    @property
    def is_finished(self) -> bool:
        return self.progress == 1 or self.has_stalled

    def train(self) -> None:
        """Run iterations until the run is finished or interrupted."""
        with (
            limit_blas_threads(),
            defer_interrupts() as interrupt,
            ProgressDisplay(
                self.run_directory, self._scenario, self._tasks, self._opponents
            ) as display,
            MetricsLogger(
                self.run_directory,
                self.step_count,
                self.elapsed_seconds,
                opponents=self._opponents,
                has_evaluator=self._evaluator is not None,
            ) as logger,
        ):
            if self.progress == 1:
                display.print_message(
                    f"The budget is already used: {self.step_count:,} steps in "
                    f"{self.elapsed_seconds / 60:.1f} minutes. To continue, give a larger total "
                    "with --steps or --minutes."
                )
            if not self.is_finished:
                self._run_iterations(logger, display, interrupt)
            if self.has_stalled:
                display.print_message(
                    "Stopped early: the mean return is not improving. To continue, resume with "
                    "a larger --early-stop-fraction."
                )
            elif self.progress < 1:
                display.print_message(f"Resume with: {self._format_resume_command()}")

    def state_dict(self) -> StateDict:
        return {
            "runner": {
                "steps": self.step_count,
                "seconds": self.elapsed_seconds,
                "command": self.command,
            },
            "early_stopping": self.early_stopping.state_dict(),
            "learner": self.learner.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.learner.load_state_dict(state["learner"])
        self.early_stopping.load_state_dict(state["early_stopping"])
        self.step_count = state["runner"]["steps"]
        self.elapsed_seconds = state["runner"]["seconds"]
        self.command = state["runner"]["command"]

    def _run_iterations(
        self, logger: MetricsLogger, display: ProgressDisplay, interrupt: threading.Event
    ) -> None:
        start_time = perf_counter() - self.elapsed_seconds
        is_last_iteration = False
        while not is_last_iteration:
            previous_progress = self.progress
            try:
                result = self.learner.run_iteration(previous_progress)
            except IterationInterrupted:
                if self.progress > self._initial_progress:
                    self._export_policy([self.run_directory / POLICY_FILE])
                    self._save_checkpoint()
                return
            self._check_finite_metrics(result)
            self.step_count += result.sample_count
            self.elapsed_seconds = perf_counter() - start_time
            self.early_stopping.record_episodes(
                result.episode_stats.values(), self.progress, has_new_task=bool(result.promotions)
            )
            logger.record_iteration(result)

            try:
                evaluations = self._evaluate_if_due(result, interrupt)
            except BaseException:  # such as an error in a user's env
                self._save_iteration(logger, result, [], previous_progress, is_last_iteration=True)
                raise
            self.elapsed_seconds = perf_counter() - start_time
            is_last_iteration = self.is_finished or interrupt.is_set()
            row = self._save_iteration(
                logger, result, evaluations, previous_progress, is_last_iteration
            )
            if row is not None:
                display.show_row(row, self.progress, is_last_iteration)
            if is_last_iteration and "value_loss" not in result.metrics:
                display.print_message(
                    "Training stopped before the first gradient step, so the policy is untrained."
                )

    def _evaluate_if_due(
        self, result: IterationResult, interrupt: threading.Event
    ) -> list[MetricsRow]:
        if self._evaluator is None or interrupt.is_set():
            return []
        seconds = self.elapsed_seconds - self._initial_seconds
        progress = (self.progress - self._initial_progress) / (1 - self._initial_progress)
        stage_index = result.metrics.get("stage")
        return self._evaluator.evaluate_if_due(
            self.learner.export_policy,
            step_count=self.step_count,
            stage_index=None if stage_index is None else int(stage_index),
            elapsed_seconds=seconds,
            total_seconds=seconds
            if self.is_finished
            else estimate_total_seconds(seconds, progress),
            is_final=self.is_finished,
            interrupt=interrupt,
        )

    def _save_iteration(
        self,
        logger: MetricsLogger,
        result: IterationResult,
        evaluations: list[MetricsRow],
        previous_progress: float,
        is_last_iteration: bool,
    ) -> MetricsRow | None:
        """Write whichever of a row, the policy and a checkpoint are due. Return the row."""
        policy_paths = self._select_saved_policy_paths(result, previous_progress)
        checkpoint_age = self.elapsed_seconds - self._last_checkpoint_seconds
        is_checkpoint_due = (
            is_last_iteration or bool(policy_paths) or checkpoint_age >= CHECKPOINT_INTERVAL_SECONDS
        )
        if not (is_checkpoint_due or evaluations or self._is_log_due(logger)):
            return None
        metrics = result.metrics | ({"finished": 1} if self.is_finished else {})
        row = logger.write_row(
            self.step_count, self.elapsed_seconds, metrics, evaluations, is_last_iteration
        )
        self._export_policy([self.run_directory / POLICY_FILE, *policy_paths])
        if is_checkpoint_due:
            self._save_checkpoint()
        return row

    def _check_finite_metrics(self, result: IterationResult) -> None:
        if all(math.isfinite(value) for value in result.metrics.values()):
            return
        message = "the loss is not finite; lower the learning rates"
        if has_trained_weights(self.run_directory):
            message += f"; {self.run_directory} keeps the last good checkpoint, for --resume"
        raise UserError(message)

    def _select_saved_policy_paths(
        self, result: IterationResult, previous_progress: float
    ) -> list[Path]:
        """Return a path for each stage that this iteration ended, and one at regular intervals."""
        names: list[str | int] = list(result.promotions)
        if int(SAVED_POLICY_COUNT * self.progress) > int(SAVED_POLICY_COUNT * previous_progress):
            names.append(self.step_count)
        return [get_saved_policy_path(self.run_directory, name) for name in names]

    def _is_log_due(self, logger: MetricsLogger) -> bool:
        total_seconds = estimate_total_seconds(self.elapsed_seconds, self.progress)
        interval = max(MIN_LOG_INTERVAL_SECONDS, total_seconds / TARGET_ROW_COUNT)
        return self.elapsed_seconds - logger.last_row_seconds >= interval

    def _export_policy(self, paths: list[Path]) -> None:
        policy = self.learner.export_policy()
        if not isinstance(policy, NeuralPolicy):  # a custom network that numpy cannot run
            with write_atomically(self.run_directory / NETWORK_FILE) as temporary_path:
                safetensors.numpy.save_file(policy.arrays, temporary_path)
            return
        provenance = {
            "command": self.command,
            "seed": self.config.seed,
            "steps": self.step_count,
            "seconds": round(self.elapsed_seconds, 1),
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        for path in paths:
            save_policy(policy, path, provenance)

    def _save_checkpoint(self) -> None:
        save_checkpoint(self.state_dict(), self.run_directory / CHECKPOINT_FILE)
        self._last_checkpoint_seconds = self.elapsed_seconds

    def _load_checkpoint(self) -> None:
        checkpoint = read_checkpoint(self.run_directory / CHECKPOINT_FILE)
        state = migrate_checkpoint(
            checkpoint.state, checkpoint.format_version, self.game_name, self.learner
        )
        self.load_state_dict(state)
        self._last_checkpoint_seconds = self.elapsed_seconds

    def _delete_policies_after_checkpoint(self) -> None:
        """A process that is killed between export and checkpoint leaves such a policy."""
        for step_count in list_saved_steps(self.run_directory):
            if step_count > self.step_count:
                get_saved_policy_path(self.run_directory, step_count).unlink()

    def _format_resume_command(self) -> str:
        output_argument = quote_command(self.run_directory.as_posix())
        command = f"furball train {self.game_name} --resume --out {output_argument}"
        if self.config.ray_address:
            command += f" --ray-address {quote_command(self.config.ray_address)}"
        return command
