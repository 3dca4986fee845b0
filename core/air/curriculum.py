"""The tasks of `furball train air`: eight stages, then three more tasks for the league."""

from dataclasses import replace

from ..game import Options, Task

# Each of these options selects a single scenario, which replaces the curriculum.
SCENARIO_OPTIONS = {"stage", "scenario", "red", "blue"}


def _create_stage_task(stage: int, sampling_weight: float, promotion_threshold: float) -> Task:
    return Task(f"stage{stage}", {"stage": stage}, sampling_weight, promotion_threshold)


def _create_team_task(name: str, team_size: int, sampling_weight: float) -> Task:
    aircraft = f"{team_size}x standard"
    options = {"stage": 5, "red": aircraft, "blue": aircraft, "map": "any"}
    return Task(name, options, sampling_weight)


TASKS = (
    _create_stage_task(0, sampling_weight=0.35, promotion_threshold=0.9),
    _create_stage_task(1, sampling_weight=0.12, promotion_threshold=0.9),
    _create_stage_task(2, sampling_weight=0.03, promotion_threshold=0.9),
    _create_stage_task(3, sampling_weight=0.12, promotion_threshold=0.9),
    _create_stage_task(4, sampling_weight=0.8, promotion_threshold=0.8),
    _create_stage_task(5, sampling_weight=0.2, promotion_threshold=0.7),
    _create_stage_task(6, sampling_weight=0.4, promotion_threshold=0.7),
    _create_stage_task(7, sampling_weight=0.9, promotion_threshold=0.7),
    Task("types", {"aircraft": "any"}, sampling_weight=0.6),
    _create_team_task("fours", team_size=4, sampling_weight=0.8),
    _create_team_task("eights", team_size=8, sampling_weight=0.4),
)


def get_tasks(options: Options) -> list[Task]:
    """Return `TASKS`, with the user's `options` overriding those of every task."""
    if options.keys() & SCENARIO_OPTIONS:
        return []
    return [replace(task, options=task.options | options) for task in TASKS]
