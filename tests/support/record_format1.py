"""Records `tests/data/format1/runs` and its neighbors. It runs only with release 0.1.0 installed.

For each run, `NAME.tar.xz` holds `run/`, as the release left it, and `continued/`, the policy and
metrics after the release resumed it with `--steps` set to the total in `continued/steps.txt`.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from torch import nn

from furball.learner import TrainConfig, train
from support.space_envs import GOAL, SIGN, UNLIKE_BOXES

OUTPUT_DIRECTORY = Path(__file__).parents[1].absolute() / "data" / "format1"
COMMON = {"width": 16, "threads": 1, "precision": "float32", "seed": 3}
ON_POLICY = COMMON | {"rollout": 512, "horizon": 16, "minibatch": 128, "epochs": 1, "steps": 4096}
OFF_POLICY = COMMON | {"rollout": 24, "minibatch": 16, "capacity": 256, "steps": 1500}
DMC = COMMON | {"depth": 1, "teammate": 4, "rollout": 192, "minibatch": 64, "steps": 600}
CONFIG_FILE = """\
algo = "mappo"
steps = 1024
rollout = 512
horizon = 16
minibatch = 128
width = 16
rate = 0.002
muon-rate = 0.01
critic_rate = 0.004
entropy = 0.02
"final entropy" = 0.002
value_weight = 2.0
policy_clip = 0.3
final_policy_clip = 0.1
value_clip = 0.4
max_gradient = 0.7
optimiser = "adam"
memory = 8
weights = "agent"
fade = 0.25
patience = 0.9
agents = 2
"""


def build_network(input_size, output_size):
    """The two hidden layers have one shape, so swapped optimizer state would load silently."""
    return nn.Sequential(
        nn.Linear(input_size, 16),
        nn.Tanh(),
        nn.Linear(16, 16),
        nn.Tanh(),
        nn.Linear(16, 16),
        nn.Tanh(),
        nn.Linear(16, output_size),
    )


def compute_speed_reward(frame):
    return 0.01 * abs(frame["vx"])


# Each value is the game, its options and the training settings.
RUNS = {
    "air_curriculum": ("air", {}, ON_POLICY | {"stage_budget": 0.3}),
    "air_league": ("air", {}, ON_POLICY | {"start_stage": 8, "snapshots": 4, "steps": 12_000}),
    "air_self_play_gru": (
        "air",
        {"red": "2x standard", "blue": "2x standard"},
        ON_POLICY | {"algo": "mappo", "opponent": "league", "memory": 16, "steps": 60_000},
    ),
    "spread_adam": (
        "spread",
        {},
        ON_POLICY | {"optimiser": "adam", "depth": 3, "schedule": "adaptive", "patience": 0.95},
    ),
    "spread_custom_network": (
        "spread",
        {},
        ON_POLICY | {"network": build_network, "rewards": {"speed": compute_speed_reward}},
    ),
    "spread_ddpg": ("spread", {"continuous": True}, OFF_POLICY | {"algo": "ddpg"}),
    "tag_per_team": ("tag", {}, ON_POLICY | {"weights": "team", "opponent": "self"}),
    "tag_maddpg": ("tag", {}, OFF_POLICY | {"algo": "maddpg", "prioritise": 0.6}),
    "prey_per_agent": ("prey", {}, ON_POLICY | {"algo": "mappo", "weights": "agent"}),
    "micro": ("micro", {}, ON_POLICY),
    "drones": ("drones", {}, ON_POLICY),
    "doudizhu": ("doudizhu", {}, DMC),
    "doudizhu_lstm": ("doudizhu", {}, DMC | {"memory": 4, "optimiser": "adam"}),
    "external_ppo": (SIGN, {}, ON_POLICY | {"steps": 1024}),
    "external_maddpg": (SIGN, {}, OFF_POLICY | {"algo": "maddpg", "steps": 600}),
}
# The release converted the spaces of these envs wrongly, so their runs cannot continue.
REFUSED_RUNS = {
    "external_goal": (GOAL, {}, ON_POLICY | {"steps": 1}),
    "external_unlike_boxes": (UNLIKE_BOXES, {}, ON_POLICY | {"steps": 1}),
}


def write_archive(path, *directories):
    def skip_tensorboard_events(member):
        return None if "tfevents" in member.name else member

    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:xz") as archive:
        for directory in directories:
            archive.add(directory, filter=skip_tensorboard_events)


def record_run(name, game, options, settings):
    run_directory = train(TrainConfig(game, options, out=Path("run"), **settings))
    shutil.rmtree(run_directory / "checkpoints")
    shutil.copytree(run_directory, "resumed")
    functions = {key: settings[key] for key in ("network", "rewards") if key in settings}
    total_steps = settings["steps"] + max(3 * settings["rollout"], 800)
    train(TrainConfig(game, out=Path("resumed"), resume=True, steps=total_steps, **functions))
    continued_directory = Path("continued")
    continued_directory.mkdir()
    (continued_directory / "steps.txt").write_text(str(total_steps), encoding="utf-8")
    for file_name in ("policy.safetensors", "metrics.jsonl"):
        shutil.copy(Path("resumed", file_name), continued_directory)
    write_archive(OUTPUT_DIRECTORY / "runs" / f"{name}.tar.xz", "run", "continued")


def run_command(command):
    subprocess.run([sys.executable, "-m", "furball", *command.split()], check=True)


def record_command_files():
    config_path = OUTPUT_DIRECTORY / "train.toml"
    config_path.write_text(CONFIG_FILE, encoding="utf-8")
    shutil.copy(config_path, "train.toml")
    run_command("train spread --config train.toml --threads 1 --precision float32 --out run")
    shutil.rmtree("run/checkpoints")
    write_archive(OUTPUT_DIRECTORY / "train_toml_run.tar.xz", "run")
    run_command(
        "sweep spread --vary rate=0.001,0.01 --entropy 0.02 --seeds 2 --steps 1024 --width 8 "
        "--rollout 512 --horizon 16 --minibatch 128 --precision float32 --games 20 --out sweep"
    )
    write_archive(OUTPUT_DIRECTORY / "sweep.tar.xz", "sweep")
    for kind in ("sim", "train"):
        run_command(f"bench {kind} spread --threads 1 --seconds 0.5 --save bench_{kind}.json")
        shutil.copy(f"bench_{kind}.json", OUTPUT_DIRECTORY)


if __name__ == "__main__":
    for run_name, arguments in (RUNS | REFUSED_RUNS).items():
        with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
            record_run(run_name, *arguments)
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        record_command_files()
