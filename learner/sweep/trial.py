"""One trial of a sweep, run as a subprocess: it trains or resumes, and is then evaluated."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...core.common.errors import UserError
from ...core.common.files import (
    FileChecksums,
    compute_file_checksums,
    find_changed_file,
    write_atomically,
)
from ...core.envs.sides import get_side_returns
from ...core.evaluation.evaluate import PolicySource, evaluate, get_ranking_metric
from ...core.registry import find_game
from ...core.storage.metrics import read_metrics
from ...core.storage.run_directory import RESULT_FILE, find_run
from ..config.train_config import TrainConfig
from ..training import start_or_resume_run

# The result of `evaluate`, plus `measure`, the name of the ranking metric; `score`, its value; and
# for a trial `files`, the checksums of its inputs.
TrialResult = dict[str, Any]


class TrialRequest(BaseModel):
    """What the scheduler writes to the subprocess's standard input, as JSON."""

    config: TrainConfig
    run_directory: Path
    opponent: str | None
    episode_count: int
    checksums: FileChecksums  # of the input files, when the sweep started


def score_policy(
    config: TrainConfig, policy: PolicySource, opponent: PolicySource | None, episode_count: int
) -> TrialResult:
    """Evaluate `policy` without the options that change only the reward.

    The episodes are those of `config.seed`, which training never plays because it derives its own
    seeds. All combinations thus share each seed's episodes, while the seeds are independent
    samples, so that an interval over seeds includes the noise of evaluation.
    """
    options = find_game(config.game).remove_reward_options(config.options)
    result = evaluate(
        config.game,
        policy,
        opponent,
        games=episode_count,
        seed=config.seed,
        threads=config.threads,
        **options,
    )
    metric_name = get_ranking_metric([result])
    result |= {"measure": metric_name, "score": result[metric_name]}
    if not result["has_winner"] and get_side_returns(result):
        from .opposed_sides import score_opposed_sides  # imports torch

        side_score = score_opposed_sides(config, options, policy, episode_count)
        if side_score is not None:
            result["score"] = side_score
            result["scenario"] += ", each side against random play"
    return result


def run_trial(request: TrialRequest) -> None:
    """Train until the run is finished, and write its score to `RESULT_FILE`."""
    _check_input_files(request.checksums)
    has_started = find_run(request.run_directory) is not None
    config = request.config.replace_settings(out=request.run_directory, resume=has_started)
    if config.device == "auto" and not has_started:
        # Concurrent trials would get different devices and rollouts as the GPU's memory fills.
        config = config.replace_settings(device="cpu")
    run_directory = start_or_resume_run(config)
    rows = read_metrics(run_directory)
    if not rows or not rows[-1].get("finished"):
        raise UserError("training was interrupted")
    result = score_policy(config, run_directory, request.opponent, request.episode_count)
    _check_input_files(request.checksums)
    result["files"] = request.checksums
    with write_atomically(run_directory / RESULT_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(result, default=str), encoding="utf-8")


def _check_input_files(checksums: FileChecksums) -> None:
    changed_path = find_changed_file(checksums, compute_file_checksums(map(Path, checksums)))
    if changed_path:
        raise UserError(f"{changed_path} has changed since the sweep started")


if __name__ == "__main__":
    try:
        run_trial(TrialRequest.model_validate(json.load(sys.stdin)))
    except UserError as error:
        sys.exit(str(error))
