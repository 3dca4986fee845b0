"""How `train` and `sweep` combine flags with files, and notice files that have changed."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from support.commands import execute_command, run_command, run_failing_command, run_json_command
from support.runs import TEAM_OPTIONS, copy_run

from furball.core import UserError, make
from furball.core.storage.run_directory import POLICY_FILE, read_config
from furball.learner.sweep.scheduler import Sweep
from furball.learner.sweep.trial import run_trial

TINY_FLAGS = "--steps 1 --rollout 256 --horizon 4 --width 8 --threads 1"
SCENARIO_TEXT = 'time_limit = 5\n[red]\naircraft = "jet"\n'
GAME_MODULE_TEXT = """
from dataclasses import dataclass, replace
from furball.core import make
from furball.core.registry import find_game

@dataclass(frozen=True)
class Options:
    agents: int = 4

def create_env(num_envs, seed, threads, agents):
    env = make("spread", num_envs, seed, threads, agents=agents)
    env.layout = replace(env.layout, game="crowd")
    return env

GAME = type(find_game("spread"))(name="crowd", make=create_env, options=Options)
"""


class StopCommandError(Exception):
    pass


def write_file(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def capture_argument(monkeypatch, target, command_line):
    """Run the command up to its call of `target`, and return that call's first argument."""

    def stop_command(argument, *_):
        raise StopCommandError(argument)

    monkeypatch.setattr(target, stop_command)
    with pytest.raises(StopCommandError) as stop:
        run_command(command_line)
    return stop.value.args[0]


@pytest.fixture
def resolve_training(monkeypatch):
    target = "furball.learner.training._start_run"
    return lambda flags: capture_argument(monkeypatch, target, f"train air {flags}")


@pytest.fixture
def plan_sweep(monkeypatch):
    """Return a function from the flags of a sweep to the config of each label."""

    def plan(flags):
        command_line = f"sweep air --steps 1 --games 2 --time-limit 5 {flags}"
        sweep = capture_argument(
            monkeypatch, "furball.cli.commands.sweep._run_trials", command_line
        )
        assert not any(group.error_messages for group in sweep.groups)
        return {group.label: group.config for group in sweep.groups}

    return plan


@pytest.fixture
def sweep_command(monkeypatch):
    """The start of a sweep's command line, whose trials run in this process."""
    monkeypatch.setattr(Sweep, "_run_trial_process", lambda self, request, _: run_trial(request))
    monkeypatch.setattr("furball.cli.commands.sweep.report_sweep_results", lambda *_, **__: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return f"sweep air {TINY_FLAGS} --seeds 1 --games 2 --jobs 1 --out grid"


def test_a_flag_overrides_one_entry_of_a_table(resolve_training):
    write_file("train.toml", "[reward]\nkill = 2\nLock = 1\ndamage = 0.5")

    config = resolve_training("--config train.toml --reward.lock 0")

    assert config.options["reward"] == {"kill": 2, "lock": 0, "damage": 0.5}


@pytest.mark.parametrize(
    ("file_text", "flags", "expected_labels"),
    [
        ("[vary.reward]\nkill = [1, 2]\nlock = [3]", "--reward.kill 5", ["reward.lock=3.0"]),
        ('[vary]\n"reward.kill" = [1, 2]', "--vary reward.Kill=5", ["reward.kill=5.0"]),
        ("width = 4\n[vary]\nwidth = [16, 32]", "--width 8", ["as given"]),
        ("[vary]\nstage = [4, 5]", "--scenario a.toml", ["as given"]),
        ("stage = 5", "--vary scenario=a.toml", ["scenario=a.toml"]),
        ("each = true\n[vary]\nwidth = [16]", "--random 1", ["width=16"]),
        ("each = true\n[vary]\nwidth = [16]", "--width 8", ["as given", "width=16"]),
    ],
)
def test_a_flag_overrides_what_the_file_varies(plan_sweep, file_text, flags, expected_labels):
    write_file("sweep.toml", file_text)
    write_file("a.toml", SCENARIO_TEXT)

    assert list(plan_sweep(f"--config sweep.toml {flags}")) == expected_labels


def test_a_sweep_merges_a_table_from_the_file_the_flags_and_the_varied_entry(plan_sweep):
    write_file("sweep.toml", "[reward]\nkill = 2\nlock = 1\n[vary.reward]\ndamage = [3]")

    (config,) = plan_sweep("--config sweep.toml --reward.lock 0").values()

    assert config.options["reward"] == {"kill": 2, "lock": 0, "damage": 3}


def test_policies_and_the_output_start_from_the_config_directory(short_run, resolve_training):
    for name in ("exp/base", "base", "exp/runs/rival"):
        copy_run(short_run, name)
    write_file("exp/train.toml", 'init = "base"\nopponent = "rival"\nout = "result"')

    config = resolve_training("--config exp/train.toml")

    assert Path(config.network.init) == Path("exp/base").absolute()
    assert Path(config.run.opponent) == Path("exp/runs/rival").absolute()
    assert config.run.out == Path("exp/result")


def test_varied_files_start_from_the_config_directory(short_run, plan_sweep):
    copy_run(short_run, "exp/rival")
    write_file("exp/a.toml", SCENARIO_TEXT)
    write_file("exp/sweep.toml", '[vary]\nscenario = ["a.toml"]\nopponent = ["rival"]')

    config = plan_sweep("--config exp/sweep.toml")["opponent=rival, scenario=a.toml"]

    assert Path(config.options["scenario"]) == Path("exp/a.toml").absolute()
    assert Path(config.opponent) == Path("exp/rival").absolute()


@pytest.mark.parametrize("opponent", ["rival@stage3", "missing/policy.safetensors"])
def test_a_scenarios_opponent_starts_from_its_directory(short_run, opponent):
    copy_run(short_run, "exp/rival")
    write_file("exp/a.toml", f'opponent = "{opponent}"\n{SCENARIO_TEXT}')

    assert Path(make("air", scenario="exp/a.toml").opponent) == Path("exp", opponent).absolute()


def test_an_ambiguous_opponent_in_a_scenario_is_refused(short_run):
    copy_run(short_run, "exp/ace")
    write_file("exp/a.toml", f'opponent = "ace"\n{SCENARIO_TEXT}')

    with pytest.raises(UserError, match=r"air/ace .* \./ace"):
        make("air", scenario="exp/a.toml")


@pytest.mark.parametrize(
    ("run_name", "flags", "builtin_name"),
    [
        ("runs/champion", "--init champion", "air/champion"),
        ("runs/self", "--opponent self", "air/self"),
        ("exp/ace", "--config exp/train.toml", "air/ace"),
        ("runs/ace", "--scenario exp/a.toml", "air/ace"),
    ],
)
def test_an_ambiguous_policy_is_refused_in_training(short_run, run_name, flags, builtin_name):
    copy_run(short_run, run_name)
    write_file("exp/train.toml", 'opponent = "ace"')
    write_file("exp/a.toml", f'opponent = "ace"\n{SCENARIO_TEXT}')

    message = run_failing_command(f"train air {flags} --steps 1")

    assert builtin_name in message
    assert run_name in Path(message).as_posix()


def test_self_play_has_an_unambiguous_spelling(short_run, resolve_training):
    copy_run(short_run, "runs/self")

    assert resolve_training("--opponent air/self").run.opponent == "self"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", TEAM_OPTIONS), ("--stage 5", {"stage": 5}), ("--start-stage 8", {})],
)
def test_fine_tuning_continues_in_the_runs_scenario(short_run, resolve_training, flags, expected):
    copy_run(short_run, "team", **TEAM_OPTIONS)

    config = resolve_training(f"--init team {flags}")

    assert config.options == expected | {"vary_aggression": True}


def test_resuming_accepts_one_unchanged_entry_of_a_table():
    run_command(f"train air --stage 4 --reward.kill 2 --reward.lock 0 {TINY_FLAGS} --out run")

    assert execute_command("train air --resume --out run --reward.lock 0").exit_status == 0
    assert "started with" in run_failing_command("train air --resume --out run --reward.lock 1")


def test_a_file_that_is_edited_during_training_keeps_its_contents(monkeypatch):
    write_file("a.toml", SCENARIO_TEXT)
    time_limits = []

    def edit_file_and_create_env(runner):
        write_file("a.toml", SCENARIO_TEXT.replace("5", "9"))
        time_limits.append(make("air", scenario="a.toml").scenario.time_limit)

    monkeypatch.setattr("furball.learner.runner.Runner.train", edit_file_and_create_env)
    run_json_command(f"train air --scenario a.toml {TINY_FLAGS}")
    edit_file_and_create_env(None)

    assert time_limits == [5, 9]


def test_resuming_against_a_changed_opponent_is_refused(short_run):
    copy_run(short_run, "rival")
    run_command(f"train air --opponent rival {TINY_FLAGS} --out run")
    shutil.copy(Path("run", POLICY_FILE), "rival")

    message = run_failing_command("train air --resume --out run")

    assert f"{Path('rival', POLICY_FILE)} has changed" in message


def test_a_users_game_keeps_its_runs_options_and_notices_its_module(monkeypatch):
    monkeypatch.setattr("furball.core.registry._registered_games", {})
    monkeypatch.syspath_prepend(Path.cwd())
    write_file("crowd_game.py", GAME_MODULE_TEXT)
    run_command(f"train crowd_game:GAME --agents 5 {TINY_FLAGS} --out run")
    write_file("crowd_game.py", f"{GAME_MODULE_TEXT}\nREWARD = 2")

    evaluation = "eval crowd_game:GAME --games 2 --policy"
    assert run_json_command(f"{evaluation} run")["scenario"] == "agents 5"
    assert run_json_command(f"{evaluation} random")["scenario"] == "agents 4"
    message = run_failing_command("train crowd_game:GAME --resume --out run")
    assert "crowd_game.py has changed" in message


@pytest.mark.parametrize("vary_flag", ["depth=1", "depth=2"])
def test_a_sweep_refuses_a_file_that_changed_since_its_trials(sweep_command, vary_flag):
    write_file("flat.toml", "")
    write_file("a.toml", f'maps = ["flat.toml"]\n{SCENARIO_TEXT}')
    run_command(f"{sweep_command} --scenario a.toml --vary depth=1")
    write_file("flat.toml", "sea = true")

    message = run_failing_command(f"{sweep_command} --scenario a.toml --vary {vary_flag}")

    assert "flat.toml has changed since grid started" in message


def test_a_sweep_refuses_a_changed_initial_policy(short_run, sweep_command):
    copy_run(short_run, "base", time_limit=5, stage=4)
    run_command(f"{sweep_command} --init base")
    (trial_directory,) = Path("grid").glob("*seed=0")
    shutil.copy(trial_directory / POLICY_FILE, "base")

    assert read_config(trial_directory)["options"]["time_limit"] == 5
    assert "has changed" in run_failing_command(f"{sweep_command} --init base")


def test_a_sweep_continues_from_another_working_directory(sweep_command):
    write_file("exp/a.toml", SCENARIO_TEXT)
    write_file("exp/sweep.toml", '[vary]\nscenario = ["a.toml"]')
    run_command(f"{sweep_command} --config exp/sweep.toml")

    with chdir("exp"):
        run_command(f"{sweep_command.replace('grid', '../grid')} --config sweep.toml")

    (result_path,) = Path("grid").glob("*/result.json")
    assert json.loads(result_path.read_text())["scenario"].endswith("a.toml")
