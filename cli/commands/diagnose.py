"""`furball diagnose`: summarizes whether a run is learning, from its metrics."""

from pathlib import Path

from ...core.evaluation import diagnosis
from ...core.storage.run_directory import read_config, require_run
from ..common import JsonFlag, print_json, print_table


def diagnose_run(run: str, /, *, as_json: JsonFlag = False) -> None:
    """Show, for each task of a run, whether its results improve or reward shaping dominates.

    Parameters
    ----------
    run
        A run directory, or its name under runs/. The run may still be training.
    """
    run_directory = require_run(run)
    if as_json:
        scenario = diagnosis.describe_run_scenario(read_config(run_directory))
        tasks = diagnosis.diagnose_run(run_directory)
        print_json({"run": run_directory, "scenario": scenario, "tasks": tasks})
    else:
        print_diagnosis(run_directory)


def print_diagnosis(run_directory: Path) -> None:
    task_diagnoses = diagnosis.diagnose_run(run_directory)
    if not task_diagnoses:
        print(f"Too few episodes have ended in {run_directory} for a diagnosis.")
        return
    header, *rows = diagnosis.format_diagnosis_table(task_diagnoses)
    scenario = diagnosis.describe_run_scenario(read_config(run_directory))
    print_table(
        f"{run_directory} ({scenario}), from the start of training to the end", header, rows
    )
