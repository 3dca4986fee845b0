"""The behavior that all commands share: errors, imports and the encoding of output."""

import errno
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import FORMAT1_DIRECTORY, execute_command, run_failing_command

from furball.cli.commands import diagnose
from furball.cli.main import main

INVALID_COMMANDS = [
    ("evl air", "eval"),
    ("eval air", "--policy"),
    ("eval chess --policy ace", "unknown game 'chess'"),
    ("eval air --policy acee", "did you mean 'ace'"),
    ("eval air --policy ace --games 0", "games must be from 1"),
    ("eval air --policy ace --stage two", "a number or all"),
    ("eval air --policy ace --mapp urban", "--map"),
    ("eval air --policy ace --aircraft jet,heavy", "one type"),
    ("eval spread --policy random --games 1.5", "whole number"),
    ("eval spread --policy air/ace", "unknown policy"),
    ("eval micro --policy script --map 3q", "unknown unit type"),
    ("eval nowhere:env --policy random", "cannot import"),
    ("train air --minutes 1 --steps 5", "not both"),
    ("train air --minutes nan", "finite"),
    ("train air --width 0", "width must be"),
    ("train air --rate 0.1", "--learning-rate"),
    ("train air --opponent nobody", "unknown policy"),
    ("train air --config missing.toml", "cannot read missing.toml"),
    ("train air --critic global", "add --algo mappo"),
    ("train air --parameter-sharing agent", "requires a single scenario"),
    ("train air --resume", "no run to resume"),
    ("train air --init ace", "takes a trained policy"),
    ("train air --map nowhere --out new", "unknown map"),
    ("train air --start-stage 9", "from 0 to 8"),
    ("train air --start-stage 2 --stage 5", "only to the curriculum"),
    ("train air --opponent league --stage 1", "needs a symmetric scenario"),
    ("train air --red-aggression 0.3", "needs a symmetric scenario"),
    ("train air --league 0 0 0", "cannot all be 0"),
    ("train air --league 1 -1 1", "must be from 0"),
    ("train spread --stage 3", "--stage"),
    ("train spread --agents 1", "agents must be from 2"),
    ("train micro --opponent league", "needs a symmetric scenario"),
    ("train tag --tau 0.5", "mappo does not use tau"),
    ("train prey --algo ddpg --rnn-hidden-size 8", "ddpg does not use rnn_hidden_size"),
    ("sweep prey --vary learning_rate=0.1", "--steps"),
    ("sweep prey --steps 9 --vary learning_rate", "tau=0.01,0.1"),
    ("sweep prey --steps 9 --vary width=4 width=8", "twice"),
    ("sweep prey --steps 9 --cross-play", "two teams"),
    ("sweep tag --steps 9 --vary tau=0.5", "does not use tau"),
    ("watch air --envs 4 --env 4 --out a.gif", "env must be from 0 to 3"),
    ("watch air --out a.txt", ".png, .gif, .mp4, .acmi"),
    ("watch air --out a.png --overlay rader", "did you mean 'radar'"),
    ("watch air --out a.png --select 2", "select must be from 0 to 1"),
    ("watch air --out a.png --zoom 0", "zoom must be from 1"),
    ("watch air --out a.png --variant 16", "variant must be from 0 to 15"),
    ("watch nothing --out a.png", "unknown game, run or replay"),
    ("watch gone.replay --out a.png", "gone.replay: No such file"),
    ("watch a.replay --map urban --out a.png", "takes no policies or options"),
    ("play spread", "only air and doudizhu"),
    ("play air --seat landlord", "only to doudizhu"),
    ("serve air", "only doudizhu"),
    ("report", "1 to 200 runs"),
    ("report nothing", "not a run"),
    ("report nothing --out a.pdf", "takes an .html"),
    ("bench infer --device cuda", "bench infer times numpy"),
    ("bench sim --sweep device", "compares training speeds"),
    ("compile air --out ptx", "add --device cuda"),
    ("compile doudizhu --device cuda", "runs only on the CPU"),
    ("bench train --envs 8", "--rollout"),
    ("bench --baseline missing.json", "missing.json"),
    ("tournament air ace", "2 to 100 policies"),
    ("tournament air ace rookie --stage 0", "both sides"),
    ("tournament micro random script --formations", "micro has no formations"),
    ("diagnose nothing", "not a run"),
    ("list map5", "did you mean 'maps'"),
    ("list maps --stage 6", "need a game as the topic"),
]
COMMANDS_THAT_EXCEED_MEMORY = [
    ("train prey --algo maddpg --buffer-size 999999999999", "--buffer-size"),
    ("train spread --agents 64 --algo maddpg --width 4096 --depth 16", "lower --width"),
    ("train spread --agents 64 --algo maddpg --minibatch 4e6", "lower --minibatch"),
    ("train air --stage 4 --rnn-hidden-size 4096 --rollout 16e6", "lower --rollout"),
    ("train doudizhu --rollout 16e6 --queue 64", "lower --rollout"),
    ("watch drones --envs 4e6 --drones 32 --out a.png", "use under"),
]


@pytest.mark.parametrize(
    ("command_line", "expected_message"), INVALID_COMMANDS + COMMANDS_THAT_EXCEED_MEMORY
)
def test_invalid_command_fails_with_one_line_before_writing_files(command_line, expected_message):
    result = execute_command(command_line)

    assert result.exit_status == 2
    assert expected_message in result.stderr
    assert result.stderr.count("\n") == 1
    assert result.stdout == ""
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "command_line",
    ["eval spread --policy random", "watch air --stage 0 --out a.png", "train prey --steps 1"],
)
def test_opponent_is_rejected_for_a_single_team(command_line):
    assert "no other side" in run_failing_command(f"{command_line} --opponent random")


@pytest.mark.parametrize("content", [b"\x89PNG\n", b'{"epoch": 1}\n', b"[1, 2]\n"])
@pytest.mark.parametrize(
    "command_line", ["diagnose run", "train spread --resume --out run --steps 999"]
)
def test_invalid_metrics_file_is_named(command_line, content):
    shutil.copytree(FORMAT1_DIRECTORY / "ppo", "run")
    Path("run/metrics.jsonl").write_bytes(content)

    assert "metrics.jsonl is damaged" in run_failing_command(command_line)


@pytest.mark.parametrize(
    ("command_line", "unused_modules"),
    [
        ("--help", {"torch", "numba", "pygame"}),
        ("train --help", {"torch", "numba", "pygame"}),
        ("train doudizhu --help", {"torch", "numba", "pygame"}),
        ("list", {"torch", "numba", "pygame"}),
        ("eval air --policy RUN --games 2", {"torch", "pygame"}),
        ("watch RUN --time-limit 2 --out a.png", {"torch"}),
        ("report RUN --games 2 --out a.html", {"torch"}),
    ],
)
def test_command_does_not_import_unused_libraries(command_line, unused_modules, short_run):
    script = (
        "import sys, furball.__main__\n"
        f"imported_modules = sys.modules.keys() & {unused_modules}\n"
        "assert not imported_modules, imported_modules"
    )
    arguments = [str(short_run) if word == "RUN" else word for word in command_line.split()]

    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, encoding="utf-8"
    )

    assert process.returncode == 0, process.stderr
    assert process.stdout != ""


def test_redirected_output_is_utf8(monkeypatch):
    shutil.copytree(FORMAT1_DIRECTORY / "ppo", "runs/训练")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))

    main(["diagnose", "训练"])

    assert "训练".encode() in sys.stdout.buffer.getvalue()


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe gives EINVAL on Windows")
@pytest.mark.parametrize(("arguments", "expected_status"), [("list games", 0), ("evl", 2)])
def test_closed_output_keeps_the_exit_status(arguments, expected_status):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [sys.executable, "-m", "furball", *arguments.split()]

    with os.fdopen(write_descriptor, "w") as pipe:
        process = subprocess.run(command, stdout=pipe, stderr=pipe, check=False)

    assert process.returncode == expected_status


def test_another_broken_pipe_is_an_error(monkeypatch):
    def break_pipe(run):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr(diagnose, "require_run", break_pipe)

    assert "Broken pipe" in run_failing_command("diagnose run")


def test_a_failed_allocation_in_torch_gets_one_line(monkeypatch):
    import torch

    monkeypatch.setattr("furball.cli.commands.train.train", lambda config: torch.empty(1 << 58))

    assert "out of memory" in run_failing_command("train spread")


def test_a_name_that_is_not_utf8_gets_one_line():
    assert "is not valid UTF-8" in run_failing_command("train spread --out caf\udce9")
