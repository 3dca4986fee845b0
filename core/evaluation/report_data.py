"""The data of a report: the runs' logs, and the results of their policies in new episodes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from ..common.errors import UserError
from ..common.validation import validate_integer
from ..game import Options
from ..policy_loader import describe_policy, read_run_options
from ..registry import find_game, make
from ..run_options import check_run_files
from ..storage.metrics import MetricsRow, read_metrics
from ..storage.replay import Replay
from ..storage.run_directory import (
    CONFIG_FILE,
    RESULT_FILE,
    SWEEP_FILE,
    find_named_path,
    read_config,
    require_run,
    select_past_steps,
)
from ..tournament import tournament
from .diagnosis import DiagnosisRow, describe_run_scenario, diagnose_run
from .evaluate import evaluate, get_ranking_metric

MAX_RUN_COUNT = 200
MAX_VISIBLE_RUN_COUNT = 8  # with more runs, one seed represents each of the best groups
_MAX_EPISODE_COUNT = 10**6
_SEED_COUNT = 2**64
_NON_LEARNING_KEYS = ("options", "out", "resume", "files", "eval_fraction")  # of a run's config
_REPLICATE_SETTINGS = ("seed", "threads")  # runs that differ only in these form a group

RecordEpisodeFn = Callable[[str, str, int, Options], Replay]  # (game, policy, seed, options)


@dataclass
class RunReport:
    """The logs and the evaluation of one run."""

    name: str
    run_directory: Path
    config: dict[str, Any]
    metrics_rows: list[MetricsRow]
    diagnosis: list[DiagnosisRow]
    error_message: str = ""  # why the policy could not be evaluated
    results: dict[str, dict[str, Any]] = field(default_factory=dict)  # of `evaluate`, by stage
    replay: Replay | None = None  # a sample episode, if the game has positions to draw

    @property
    def settings(self) -> dict[str, Any]:
        """The training settings that affect what is learned, and the game options."""
        training_settings = {
            name: value for name, value in self.config.items() if name not in _NON_LEARNING_KEYS
        }
        return training_settings | self.config["options"]

    @property
    def scenario(self) -> str:
        return describe_run_scenario(self.config)

    @property
    def ranking_metric(self) -> str:
        return get_ranking_metric(self.results.values())

    @property
    def score(self) -> float:
        """The mean of `ranking_metric` over the stages."""
        return fmean(result[self.ranking_metric] for result in self.results.values())


@dataclass
class ReportData:
    """Everything that a report shows."""

    runs: list[RunReport]  # at most MAX_VISIBLE_RUN_COUNT
    groups: dict[str, list[RunReport]]  # all runs, by the settings that distinguish them
    episode_count: int  # of each evaluation, and of each pair in the tournament
    tournament: dict[str, Any] | None = None
    policy_labels: dict[str, str] = field(default_factory=dict)  # by name in the tournament


def collect_report_data(
    run_names: Sequence[str],
    episode_count: int,
    seed: int,
    log_message: Callable[[str], None],
    record_episode: RecordEpisodeFn,
) -> ReportData:
    """Read and evaluate the runs or sweeps `run_names`, which must all be of one game."""
    run_directories = _find_run_directories(run_names)
    if not 1 <= len(run_directories) <= MAX_RUN_COUNT:
        raise UserError(f"a report takes 1 to {MAX_RUN_COUNT} runs, not {len(run_directories)}")
    episode_count = validate_integer(episode_count, "games", 2, _MAX_EPISODE_COUNT)
    runs = list(map(_read_run, _get_unique_names(run_directories), run_directories))
    games = sorted({run.config["game"] for run in runs})
    if len(games) > 1:
        raise UserError(f"a report compares runs of one game, not of {' and '.join(games)}")
    game = games[0]

    groups = _group_runs(runs)
    for run in runs:
        log_message(f"Playing {run.name}")
        try:
            _evaluate_run(run, game, episode_count, seed, record_episode)
        except UserError as error:
            run.error_message = str(error)
    if len(runs) > MAX_VISIBLE_RUN_COUNT:
        ranked_groups = sorted(groups.values(), key=_compute_mean_score, reverse=True)
        runs = [group[0] for group in ranked_groups[:MAX_VISIBLE_RUN_COUNT]]
    report = ReportData(runs, groups, episode_count)

    usable_runs = [run for run in runs if not run.error_message]
    options = _find_symmetric_options(usable_runs, game) if usable_runs else None
    if options is None:
        return report
    policy_labels = _list_tournament_policies(usable_runs, game)
    if len(policy_labels) >= 2:
        log_message("Playing the tournament")
        report.tournament = tournament(
            game, list(policy_labels), episode_count, seed, inherits_run_options=False, **options
        )
        report.policy_labels = policy_labels
    return report


def _find_run_directories(run_names: Sequence[str]) -> list[Path]:
    """Return absolute paths without duplicates. A sweep stands for its finished trials."""
    run_directories = []
    for name in run_names:
        directory = find_named_path(name, _is_run_or_sweep)
        if directory is not None and (directory / SWEEP_FILE).is_file():
            run_directories += sorted(path.parent for path in directory.glob(f"*/{RESULT_FILE}"))
        else:
            run_directories.append(require_run(name))
    return list(dict.fromkeys(directory.resolve() for directory in run_directories))


def _is_run_or_sweep(directory: Path) -> bool:
    return (directory / CONFIG_FILE).is_file() or (directory / SWEEP_FILE).is_file()


def _get_unique_names(directories: list[Path]) -> list[str]:
    """Return the shortest trailing parts of the paths that distinguish all of them."""
    part_count = 1
    while len({directory.parts[-part_count:] for directory in directories}) < len(directories):
        part_count += 1
    return [Path(*directory.parts[-part_count:]).as_posix() for directory in directories]


def _read_run(name: str, run_directory: Path) -> RunReport:
    return RunReport(
        name=name,
        run_directory=run_directory,
        config=read_config(run_directory),
        metrics_rows=read_metrics(run_directory),
        diagnosis=diagnose_run(run_directory),
    )


def _group_runs(runs: list[RunReport]) -> dict[str, list[RunReport]]:
    """Group runs by their settings, keeping the first run of each seed.

    A setting appears in the labels only if it separates runs that the previous settings do not.
    """
    run_settings = [run.settings for run in runs]
    setting_names = dict.fromkeys(name for settings in run_settings for name in settings)
    labels: list[tuple[str, ...]] = [()] * len(runs)
    for name in setting_names:
        extended_labels = [
            (*label, f"{name}={settings.get(name)}")
            for label, settings in zip(labels, run_settings, strict=True)
        ]
        if name not in _REPLICATE_SETTINGS and len(set(extended_labels)) > len(set(labels)):
            labels = extended_labels
    groups: dict[str, dict[int | None, RunReport]] = {}
    for label, run in zip(labels, runs, strict=True):
        runs_by_seed = groups.setdefault(", ".join(label) or "all", {})
        runs_by_seed.setdefault(run.config.get("seed"), run)
    return {label: list(runs_by_seed.values()) for label, runs_by_seed in groups.items()}


def _compute_mean_score(runs: list[RunReport]) -> float:
    scores = [run.score for run in runs if run.results]
    return fmean(scores) if scores else -math.inf


def _evaluate_run(
    run: RunReport, game: str, episode_count: int, seed: int, record_episode: RecordEpisodeFn
) -> None:
    """Fill `run.results`, for each stage or else for the run's scenario, and `run.replay`."""
    # This comes before `find_game`, because it refuses a game name that would import code.
    run_options = read_run_options(run.run_directory)
    game_spec = find_game(game)
    options = game_spec.remove_reward_options(run_options)
    check_run_files(run.run_directory, game_spec.list_files(options))
    # With the same episodes for every seed, an interval over seeds would omit their sampling noise.
    run_seed = (seed + run.config["seed"]) % _SEED_COUNT
    has_stages = any("stage" in row for row in run.metrics_rows)
    stages = game_spec.list_stages(options) if has_stages else []
    options_by_name = {stage.name: stage.options for stage in stages} or {"scenario": options}

    policy = str(run.run_directory)
    policy_info = describe_policy(policy, game)
    if not policy_info.is_usable:
        raise UserError(policy_info.detail)
    for name, stage_options in options_by_name.items():
        run.results[name] = evaluate(game, policy, None, episode_count, run_seed, **stage_options)
    replay = record_episode(game, policy, seed, stages[-1].options if stages else options)
    run.replay = replay if "x" in replay[0] else None


def _list_tournament_policies(runs: list[RunReport], game: str) -> dict[str, str]:
    """Label the runs and the game's baselines; for a single run, also its past policies."""
    labels = {str(run.run_directory): run.name for run in runs}
    if len(runs) == 1:
        run = runs[0]
        last_step = run.metrics_rows[-1]["steps"] if run.metrics_rows else 0
        for step in select_past_steps(run.run_directory, last_step):
            labels[f"{run.run_directory}@{step}"] = f"{run.name} at {step / 1e6:,.1f}M"
    return labels | {f"{game}/{name}": name for name in find_game(game).baseline_policies}


def _find_symmetric_options(runs: list[RunReport], game: str) -> Options | None:
    """Return the first symmetric one of the options that all runs share and the defaults."""
    run_options = [read_run_options(run.run_directory) for run in runs]
    is_shared = all(options == run_options[0] for options in run_options)
    candidates = [run_options[0], {}] if is_shared else [{}]
    for options in candidates:
        if make(game, **options).is_symmetric:
            return options
    return None
