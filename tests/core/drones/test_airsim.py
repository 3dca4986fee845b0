"""The real AirSim client, against the fake server of support/airsim_server.py."""

import gc
import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support.airsim_server import AirSimServer, Fault
from support.copying import for_each_copy_function

from furball.core import UserError, evaluate, load_policy, make
from furball.core.drones import connection
from furball.core.drones.airsim import settings
from furball.core.drones.layout import FEATURES
from furball.core.policy_loader import read_run_options
from furball.learner import TrainConfig, train

CRASH_THRESHOLD = -1  # only a crash gives a reward below this
FLY_EAST = np.tile([1, 0, 0], (1, 2, 1))
CONNECTION_FAULTS = {
    ("simContinueForTime", 5): Fault.DISCONNECT,
    # The simulator has taken this step, so the retry must not add a second one.
    ("simContinueForTime", 20): Fault.DISCONNECT_AFTER,
    ("getDistanceSensorData", 1500): Fault.NO_REPLY,
    ("simGetGroundTruthKinematics", 100): 0.3,  # a delay within the timeout
}


@pytest.fixture(autouse=True)
def shorten_backoff(monkeypatch):
    monkeypatch.setattr(connection, "BACKOFF_SECONDS", 0.01)


@pytest.mark.parametrize(
    ("faults", "is_continuous", "expected_reconnect_count"),
    [({}, True, 0), (CONNECTION_FAULTS, False, 3)],
    ids=["reliable", "faulty"],
)
def test_trajectory_matches_embedded_env(faults, is_continuous, expected_reconnect_count):
    options = {"drones": 3, "continuous": is_continuous}
    full_speed_east = (4, 0, 0) if is_continuous else (2, 0, 0)
    embedded_env = make("drones", pillars=40, **options)
    policy = load_policy("drones/seeker")
    crash_count = 0

    with AirSimServer(settings(3), faults, pillar_count=40) as server:
        airsim_env = make("drones", airsim=server.address, airsim_timeout=1, **options)
        actual = airsim_env.reset()
        expected = embedded_env.reset()
        for step_index in range(60):
            message = f"step {step_index}"
            np.testing.assert_allclose(actual.obs, expected.obs, atol=2e-3, err_msg=message)
            actions = policy.act(expected.obs, expected.mask)
            actions[0, 0] = full_speed_east  # so that drone 0 crashes
            actual = airsim_env.step(actions)
            expected = embedded_env.step(actions)
            np.testing.assert_allclose(actual.reward, expected.reward, atol=1e-3, err_msg=message)
            crash_count += (expected.reward < CRASH_THRESHOLD).sum()

    assert crash_count > 0
    # The env lists the vehicles on its first connection, on reset, and on each reconnection.
    assert server.call_counts["listVehicles"] == 2 + expected_reconnect_count


def report_collision(server):
    server.collided_vehicles.add("Drone1")


def revoke_api_control(server):
    server.controlled_vehicles.remove("Drone1")


def corrupt_position(server):
    server.set_position("Drone1", (0, np.nan, -4))


@pytest.mark.parametrize("inject_failure", [report_collision, revoke_api_control, corrupt_position])
def test_only_the_failed_drone_respawns(inject_failure):
    fly_east = np.tile([1, 0, 0], (1, 3, 1))
    kinematic_features = slice(0, FEATURES.index("own.covering"))
    with AirSimServer(settings(3)) as server:
        env = make("drones", drones=3, airsim=server.address)
        initial_kinematics = env.reset().obs[0, 1, kinematic_features].copy()
        for _ in range(3):
            env.step(fly_east)
        server.teleported_vehicles.clear()

        inject_failure(server)
        step = env.step(fly_east)

        assert server.teleported_vehicles == ["Drone1"]
        assert (step.reward[0] < CRASH_THRESHOLD).tolist() == [False, True, False]
        np.testing.assert_array_equal(step.obs[0, 1, kinematic_features], initial_kinematics)
        # The respawned drone obeys commands again.
        assert (env.step(fly_east).obs[0, :, FEATURES.index("velocity.x")] > 0.1).all()


def test_champion_reaches_its_goals():
    with AirSimServer(settings(5), pillar_count=16) as server:
        result = evaluate("drones", "champion", games=2, drones=5, airsim=server.address)

    assert result["goals_reached"] >= 0.9
    assert result["crashed"] <= 0.1


class ResumedRun(NamedTuple):
    run_directory: Path
    second_server: AirSimServer


@pytest.fixture(scope="module")
def resumed_run(tmp_path_factory):
    """A run of one rollout in one simulator, resumed for one more in another."""
    run_directory = tmp_path_factory.mktemp("airsim") / "run"
    with AirSimServer(settings(5), pillar_count=16) as server:
        options = {"drones": 5, "airsim": server.address}
        train(
            TrainConfig("drones", options, out=run_directory, init="champion", steps=80, horizon=16)
        )
    with AirSimServer(settings(5)) as server:
        options = {"airsim": str(server.port)}
        train(TrainConfig("drones", options, out=run_directory, resume=True, steps=160))
    return ResumedRun(run_directory, server)


def test_run_resumes_in_another_simulator(resumed_run):
    # The remaining 80 samples are 16 steps of 5 drones.
    assert resumed_run.second_server.call_counts["simContinueForTime"] == 16


def test_run_options_omit_the_simulator(resumed_run):
    assert read_run_options(resumed_run.run_directory) == {"drones": 5}


def test_missing_vehicle_is_named():
    with AirSimServer(settings(2)) as server, pytest.raises(UserError, match="no vehicle Drone2"):
        make("drones", drones=3, airsim=server.address).reset()


def test_unresponsive_simulator_is_named_after_four_attempts():
    faults = {("listVehicles", call_number): Fault.DISCONNECT for call_number in range(1, 9)}
    start_time = time.monotonic()

    with (
        AirSimServer(settings(2), faults) as server,
        pytest.raises(UserError, match=f"{server.address} failed 4 times"),
    ):
        make("drones", drones=2, airsim=server.address, airsim_timeout=1).reset()

    assert server.call_counts["listVehicles"] == 4
    assert time.monotonic() - start_time < 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"airsim": ""}, "--airsim takes one HOST:PORT"),
        ({"airsim": "a:b"}, "--airsim takes one HOST:PORT"),
        ({"airsim": "a:1,b:2"}, "--airsim takes one HOST:PORT"),
        ({"airsim": "a", "num_envs": 2}, "num_envs must be 1"),
        ({"airsim": "a", "pillars": 16}, "--pillars cannot be used"),  # even at its default
    ],
    ids=str,
)
def test_invalid_options_are_refused_before_connecting(options, message):
    with pytest.raises(UserError, match=message):
        make("drones", **options)


def start_env(address):
    env = make("drones", drones=2, airsim=address, airsim_timeout=1)
    env.reset()
    return env


def test_settings_listen_on_loopback_only():
    assert settings()["LocalHostIp"] == "127.0.0.1"


def test_localhost_connects_although_it_resolves_to_ipv6_first(monkeypatch):
    resolve_host = socket.getaddrinfo

    def resolve_dual_stack(host, *arguments, **keywords):
        hosts = ["::1", "127.0.0.1"] if host == "localhost" else [host]
        return [answer for each in hosts for answer in resolve_host(each, *arguments, **keywords)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_dual_stack)
    with AirSimServer(settings(2)) as server:
        start_env(f"localhost:{server.port}")

    assert server.call_counts["reset"] == 1


@pytest.mark.parametrize(("clock_speed", "clock_rate"), [(3, 3), (0.5, 0.5), (4, 2)])
def test_step_follows_the_simulator_clock(clock_speed, clock_rate):
    with AirSimServer(settings(2) | {"ClockSpeed": clock_speed}) as server:
        server.clock_rate = clock_rate  # an overloaded simulator is slower than its setting
        env = start_env(server.address)
        for _ in range(5):
            env.step(FLY_EAST)

    assert server.time == pytest.approx(5 * 0.2, rel=0.05)


def test_clock_that_is_faster_than_its_setting_is_refused():
    with AirSimServer(settings(2)) as server:
        server.clock_rate = 3
        with pytest.raises(UserError, match=r"a step took 0\.60 s"):
            start_env(server.address).step(FLY_EAST)


def test_simulator_is_unpaused_when_the_program_exits():
    script = (
        "import sys, furball.core\n"
        "env = furball.core.make('drones', drones=2, airsim=sys.argv[1])\n"
        "env.reset()"
    )
    with AirSimServer(settings(2)) as server:
        subprocess.run([sys.executable, "-c", script, server.address], check=True)

    assert server.call_counts["reset"] == 1
    assert not server.is_paused


def test_only_the_env_in_control_unpauses_the_simulator():
    with AirSimServer(settings(2)) as server:
        envs = [start_env(server.address), start_env(server.address)]
        paused_states = []
        while envs:
            del envs[0]
            gc.collect()
            paused_states.append(server.is_paused)

    assert paused_states == [True, False]


@for_each_copy_function
def test_copy_takes_turns_with_the_original(copy_object):
    with AirSimServer(settings(2)) as server:
        env = start_env(server.address)
        env.step(FLY_EAST)
        env_copy = copy_object(env)

        for _ in range(3):
            expected_obs = env.step(FLY_EAST).obs
            np.testing.assert_allclose(env_copy.step(FLY_EAST).obs, expected_obs, atol=1e-4)


def test_documented_settings_match_generated_settings():
    page = (Path(__file__).parents[3] / "docs" / "airsim.md").read_text(encoding="utf-8")
    json_blocks = re.findall(r"```json\n(.*?)```", page, re.DOTALL)

    assert json.loads(json_blocks[0]) == settings(2)
