"""Runs the trials of a sweep in parallel subprocesses, and ranks their results."""

import json
import math
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from ...core.common.errors import UserError
from ...core.common.files import FileChecksums
from ...core.common.processes import start_process, stop_process
from ...core.evaluation.confidence_intervals import Estimate, estimate_mean
from ...core.evaluation.evaluate import PolicySource
from ...core.game import merge_options
from ...core.policy_loader import is_self_play
from ...core.registry import find_game
from ...core.storage.run_directory import RESULT_FILE, lock_run_directory
from ..config.inputs import (
    check_policy_names,
    compute_input_checksums,
    compute_policy_checksums,
    inherit_init_options,
    remove_self_play_prefix,
    resolve_config_paths,
)
from ..config.resolve import resolve_config
from ..config.resolved import ResolvedConfig
from ..config.train_config import SETTING_FIELDS, TrainConfig
from . import trial
from .directory import check_trial_inputs, get_trial_directories, read_trial_result, register_sweep
from .search import TrialParameters, format_parameters
from .trial import TrialRequest, TrialResult, score_policy

POLL_INTERVAL_SECONDS = 0.25


@dataclass
class TrialGroup:
    """The trials of one combination of parameters, one for each seed."""

    parameters: TrialParameters
    config: TrainConfig
    run_directories: list[Path]
    checksums: FileChecksums = field(default_factory=dict)  # of the input files
    results: dict[Path, TrialResult] = field(default_factory=dict)
    error_messages: dict[Path, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return format_parameters(self.parameters)

    @property
    def finished_directories(self) -> list[Path]:
        """In the order of the seeds."""
        return [directory for directory in self.run_directories if directory in self.results]

    @property
    def scores(self) -> list[float]:
        return [self.results[directory]["score"] for directory in self.finished_directories]

    @property
    def mean_score(self) -> Estimate | None:
        return estimate_mean(self.scores) if self.results else None


@dataclass(frozen=True)
class CrossPlayTable:
    labels: list[str]
    scores: list[list[Estimate]]  # [red, blue]: the score of red


class Sweep:
    """Trains each of `combinations` on `seed_count` seeds, which count up from the base's seed.

    `base_config.out` is the sweep directory. Each trial is evaluated on `episode_count` episodes.
    `axis_directories` has the directory of the file that gave a parameter, where its paths start.
    """

    def __init__(
        self,
        base_config: TrainConfig,
        combinations: Sequence[TrialParameters],
        seed_count: int,
        episode_count: int,
        axis_directories: Mapping[str, Path] | None = None,
    ) -> None:
        if not base_config.steps or base_config.minutes:
            raise UserError("trials must have equal budgets, so give --steps and not --minutes")
        assert base_config.out is not None
        self.base_config = base_config
        self.directory = base_config.out
        self.episode_count = episode_count
        self.seeds = range(base_config.seed, base_config.seed + seed_count)
        # Every trial is evaluated against the same opponent, whichever it trained against.
        opponent = remove_self_play_prefix(base_config).opponent
        self.opponent = None if is_self_play(opponent) else opponent
        self.groups: list[TrialGroup] = []
        # The result of random play in each variant of the game, by its label.
        self.baselines: dict[str, TrialResult] = {}
        self._game = find_game(base_config.game)
        self._processes: list[subprocess.Popen[str]] = []
        self._random_policy = f"{self._game.name}/random"
        self._create_groups(combinations, axis_directories or {})

    def run_trials(
        self, job_count: int, thread_count: int, log_message: Callable[[str], None]
    ) -> None:
        """Run the unfinished trials, `job_count` at a time, and sort `groups` best first."""
        with lock_run_directory(self.directory):
            checksums_by_trial = {
                run_directory: group.checksums
                for group in self.groups
                for run_directory in group.run_directories
                if run_directory not in group.error_messages
            }
            register_sweep(self.directory, self.base_config, self.episode_count)
            check_trial_inputs(self.directory, checksums_by_trial)
            executor = ThreadPoolExecutor(job_count)
            try:
                futures = []
                for seed_index in range(len(self.seeds)):
                    for group in self.groups:
                        future = executor.submit(self._run_trial, group, seed_index, thread_count)
                        futures.append(future)
                for future in futures:
                    log_message(_wait_interruptibly(future))
            finally:
                executor.shutdown(wait=False, cancel_futures=True)
                for process in self._processes:
                    stop_process(process)
                executor.shutdown()
        self.groups.sort(key=lambda group: -fmean(group.scores) if group.results else math.inf)

    def evaluate_cross_play(self) -> CrossPlayTable:
        """Play each finished group, and random play, as red against each as blue."""
        groups = [group for group in self.groups if group.results]
        labels = [group.label for group in groups] + ["random"]
        policy_lists: list[Sequence[PolicySource]] = [
            group.finished_directories for group in groups
        ]
        policy_lists.append([self._random_policy])
        scores = []
        for red_policies in policy_lists:
            row = [
                self._score_matchup(groups[0].config, red_policies, blue_policies)
                for blue_policies in policy_lists
            ]
            scores.append(row)
        return CrossPlayTable(labels, scores)

    def _create_groups(
        self, combinations: Sequence[TrialParameters], axis_directories: Mapping[str, Path]
    ) -> None:
        """Create a group for each distinct combination. One that cannot run has only errors."""
        configs = [
            _apply_parameters(self.base_config, parameters, axis_directories)
            for parameters in combinations
        ]
        init_names = dict.fromkeys(config.init for config in configs)
        if any(self._game.list_simulators(config.options) for config in configs):
            raise UserError("trials cannot share an external simulator; sweep the built-in one")
        resolved_configs: list[ResolvedConfig] = []
        for parameters, config in zip(combinations, configs, strict=True):
            run_directories = get_trial_directories(self.directory, parameters, self.seeds)
            group = TrialGroup(parameters, config, run_directories)
            try:
                check_policy_names(config)
                group.config = remove_self_play_prefix(inherit_init_options(config, init_names))
                resolved_config = resolve_config(group.config, self._game)
                if resolved_config in resolved_configs:  # a varied value equals its default
                    continue
                resolved_configs.append(resolved_config)
                group.checksums = compute_input_checksums(resolved_config)
                opponents = (
                    [self.opponent]
                    if self.opponent
                    else self._game.list_policies(group.config.options)
                )
                group.checksums |= compute_policy_checksums(opponents, self._game.name)
                self._add_baseline(group)
            except UserError as error:
                group.error_messages = dict.fromkeys(run_directories, str(error))
            self.groups.append(group)
        if not self.baselines:  # no combination can run
            raise UserError(min(self.groups[0].error_messages.values()))

    def _add_baseline(self, group: TrialGroup) -> None:
        options = self._game.remove_reward_options(group.config.options)
        varied_options = {
            name: value for name, value in group.parameters.items() if name in options
        }
        label = "random play"
        if varied_options:
            label += f", {format_parameters(varied_options)}"
        if label not in self.baselines:
            self.baselines[label] = score_policy(
                group.config, self._random_policy, self.opponent, self.episode_count
            )

    def _run_trial(self, group: TrialGroup, seed_index: int, thread_count: int) -> str:
        """Record the trial's result or error in `group`, and return a line for the log."""
        run_directory = group.run_directories[seed_index]
        if run_directory in group.error_messages:
            return f"{run_directory.name} cannot run: {group.error_messages[run_directory]}"
        if not (run_directory / RESULT_FILE).exists():
            config = group.config.replace_settings(
                seed=self.seeds[seed_index], threads=thread_count, out=None
            )
            request = TrialRequest(
                config=config,
                run_directory=run_directory.absolute(),
                opponent=self.opponent,
                episode_count=self.episode_count,
                checksums=group.checksums,
            )
            error_message = self._run_trial_process(request, thread_count)
            if error_message is not None:
                group.error_messages[run_directory] = error_message
                return f"{run_directory.name} failed: {error_message}"
        result = read_trial_result(run_directory)
        group.results[run_directory] = result
        return f"{run_directory.name}: {result['score']:.3g}"

    def _run_trial_process(self, request: TrialRequest, thread_count: int) -> str | None:
        """Return None on success, and otherwise the last line of the process's standard error."""
        process = start_process(
            trial.__name__,
            thread_count=thread_count,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        self._processes.append(process)
        _, error_output = process.communicate(json.dumps(request.model_dump(mode="json")))
        if process.returncode == 0:
            return None
        if process.returncode < 0 or not error_output.strip():
            return "the process was killed"
        return error_output.splitlines()[-1]

    def _score_matchup(
        self,
        config: TrainConfig,
        red_policies: Sequence[PolicySource],
        blue_policies: Sequence[PolicySource],
    ) -> Estimate:
        """Pair each red seed with the next blue seed, so that none meets its training partner."""
        scores = []
        for seed_index in range(max(len(red_policies), len(blue_policies))):
            red_policy = red_policies[seed_index % len(red_policies)]
            blue_policy = blue_policies[(seed_index + 1) % len(blue_policies)]
            seed_config = config.replace_settings(seed=self.seeds[seed_index])
            result = score_policy(seed_config, red_policy, blue_policy, self.episode_count)
            scores.append(result["score"])
        return estimate_mean(scores)


def _apply_parameters(
    base_config: TrainConfig, parameters: TrialParameters, axis_directories: Mapping[str, Path]
) -> TrainConfig:
    game = find_game(base_config.game)
    settings = {}
    options = dict(base_config.options)
    if parameters.keys() & game.scenario_options:  # each of these excludes the others
        options = {name: options[name] for name in options if name not in game.scenario_options}
    for name, value in parameters.items():
        table_name, dot, table_key = name.partition(".")
        values = {table_name: {table_key: value}} if dot else {name: value}
        if name in axis_directories:
            values = resolve_config_paths(values, game, axis_directories[name])
        if name in SETTING_FIELDS:
            settings |= values
        else:
            options = merge_options(options, values)
    return base_config.replace_settings(options=options, **settings)


def _wait_interruptibly(future: Future[str]) -> str:
    """On Windows, Ctrl-C cannot interrupt a wait that has no timeout."""
    while not future.done():
        wait([future], timeout=POLL_INTERVAL_SECONDS)
    return future.result()
