"""Shows training progress on standard error: a live panel in a terminal, else plain lines."""

import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..core.common.console import ignore_stderr_errors, print_progress
from ..core.envs.episode_means import REWARD_SHARE_PREFIX, format_return
from ..core.envs.episode_stats import REWARD_PREFIX
from ..core.envs.sides import get_side_returns, has_opposed_sides
from ..core.game import Task
from ..core.storage.metrics import MetricsRow, format_matchup

LINE_INTERVAL_SECONDS = 10
PROGRESS_BAR_WIDTH = 64
SHARE_BAR_WIDTH = 24
MAX_SCENARIO_LENGTH = 40
MIN_PROGRESS = 1e-9  # avoids a division by zero


def estimate_total_seconds(elapsed_seconds: float, progress: float) -> float:
    """Extrapolate the duration of the run from the fraction `progress` of its budget."""
    return elapsed_seconds / max(progress, MIN_PROGRESS)


class ProgressDisplay:
    """No method raises an error if standard error cannot be written."""

    def __init__(
        self,
        run_directory: Path,
        scenario: str,
        tasks: Sequence[Task],
        opponents: Mapping[str, str],
    ) -> None:
        """`scenario` describes the run's options, and `opponents` names each task's opponent."""
        self._scenario = textwrap.shorten(scenario, MAX_SCENARIO_LENGTH, placeholder=" ...")
        self._tasks = tasks
        self._opponents = opponents
        self._latest_task_means: dict[str, MetricsRow] = {}
        self._latest_evaluations: list[MetricsRow] = []
        self._evaluation_step_count = 0
        self._title = f"Training into {run_directory}"
        self._latest_metrics: MetricsRow = {}
        self._next_line_seconds = 0.0
        self._live: Live | None = None
        if sys.stderr is not None and sys.stderr.isatty():
            self._live = Live(
                Text(self._title),
                console=Console(stderr=True),
                auto_refresh=False,
                redirect_stdout=False,
            )

    def __enter__(self) -> Self:
        if self._live:
            with ignore_stderr_errors():
                self._live.start(refresh=True)
        else:
            self.print_message(self._title)
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._live:
            with ignore_stderr_errors():
                self._live.stop()

    def print_message(self, message: str) -> None:
        if self._live:
            with ignore_stderr_errors():
                self._live.console.print(Text(message))
        else:
            print_progress(message)

    def show_row(self, row: MetricsRow, progress: float, is_last_row: bool) -> None:
        """Show a row of metrics. Outside a terminal, print one every `LINE_INTERVAL_SECONDS`."""
        for stage_name, message in row.get("promotions", {}).items():
            self.print_message(f"{stage_name} {message}")
        self._latest_metrics |= row  # a row in which no episode ended keeps the previous results
        self._latest_task_means |= row["tasks"]
        if "evaluations" in row:
            self._latest_evaluations = row["evaluations"]
            self._evaluation_step_count = row["steps"]
        if self._live:
            panel = self._build_panel(progress)
            with ignore_stderr_errors():
                self._live.update(panel, refresh=True)
        elif is_last_row or row["seconds"] >= self._next_line_seconds:
            self._next_line_seconds = row["seconds"] + LINE_INTERVAL_SECONDS
            shares = [f"{term} {share:.0%}" for term, share in self._get_reward_shares().items()]
            reward = f"reward: {', '.join(shares) or 'none yet'}"
            parts = [self._format_status(progress), *self._format_results(), reward]
            self.print_message("  ".join(parts))

    def _get_reward_shares(self) -> dict[str, float]:
        return {
            name.removeprefix(REWARD_SHARE_PREFIX): share
            for name, share in self._latest_metrics.items()
            if name.startswith(REWARD_SHARE_PREFIX)
        }

    def _format_status(self, progress: float) -> str:
        metrics = self._latest_metrics
        parts = [f"{metrics['steps'] / 1e6:.1f}M steps", f"{metrics['steps_per_s']:,.0f} steps/s"]
        if "rating" in metrics:
            parts.append(f"league rating {metrics['rating']:.0f}")
        elif "stage" in metrics:
            parts.append(f"stage {metrics['stage']}")
        remaining_seconds = estimate_total_seconds(metrics["seconds"], progress) * (1 - progress)
        minutes, seconds = divmod(round(remaining_seconds), 60)
        parts.append(f"{minutes}:{seconds:02} left")
        return "  ".join(parts)

    def _format_matchup(self, means: MetricsRow) -> str:
        """Name a curriculum's task as it is, and the run's own scenario by its options."""
        is_curriculum_task = len(self._tasks) > 1 and not means.get("is_main")
        return format_matchup(means if is_curriculum_task else means | {"task": self._scenario})

    def _format_results(self) -> list[str]:
        """Describe the latest training episodes of the current task, and the latest evaluation."""
        evaluations = self._latest_evaluations
        evaluation_results = [
            f"{self._format_matchup(evaluation)}: {_format_means(evaluation)}"
            for evaluation in evaluations
        ]
        results = []
        if evaluations:
            steps = f"{self._evaluation_step_count / 1e6:.1f}M"
            results.append(f"evaluation at {steps}, {'; '.join(evaluation_results)}")

        # After the curriculum, the last stage stands for the tasks.
        last_stage_index = sum(task.promotion_threshold is not None for task in self._tasks) - 1
        task = self._tasks[min(self._latest_metrics.get("stage", 0), max(last_stage_index, 0))]
        matchup = self._format_matchup(
            {"task": task.name, "opponent": self._opponents.get(task.name)}
        )
        # Training episodes lag behind the policy, so an evaluation of this very row replaces them.
        is_evaluated = self._evaluation_step_count == self._latest_metrics["steps"] and any(
            entry["task"] == task.name and not entry["side"] for entry in evaluations
        )
        if not is_evaluated:
            means = self._latest_task_means.get(task.name)
            summary = _format_means(means) if means else "no result yet"
            results.insert(0, f"training, {matchup}: {summary}")
        return results

    def _build_panel(self, progress: float) -> Group:
        reward_table = Table("reward", "per episode", "share", "", box=None, padding=(0, 2, 0, 0))
        for term, share in self._get_reward_shares().items():
            mean_reward = self._latest_metrics[REWARD_PREFIX + term]
            share_bar = ProgressBar(total=1, completed=share, width=SHARE_BAR_WIDTH)
            reward_table.add_row(term, format_return(mean_reward), f"{share:.0%}", share_bar)
        return Group(
            Text(self._title, "bold"),
            ProgressBar(total=1, completed=progress, width=PROGRESS_BAR_WIDTH),
            Text(),
            Text(self._format_status(progress)),
            *map(Text, self._format_results()),
            reward_table,
        )


def _format_means(means: MetricsRow) -> str:
    if "win_rate" in means:
        return f"win rate {means['win_rate']:.0%}, draws {means['draw_rate']:.0%}"
    if has_opposed_sides(means):
        side_returns = get_side_returns(means)
        return ", ".join(
            f"{side} return {format_return(mean)}" for side, mean in side_returns.items()
        )
    return f"return {format_return(means['mean_return'])}"
