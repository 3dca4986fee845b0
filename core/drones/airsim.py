"""The drones game in AirSim. The simulator is paused, except for one step at a time.

AirSim uses the NED frame (north, east, down), and each vehicle's origin is its own spawn point.
The game uses the ENU frame (east, north, up), with its origin at the center of the arena.
"""

import json
import time
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...kernels.drones.state import HORIZONTAL_RAY_COUNT, RAY_COUNT, SENSOR_RANGE, STEP_DURATION
from ...kernels.drones.task import decode_actions
from ...kernels.episodes import ADVANCE, RESET_ALL, RESET_FINISHED
from ..common.errors import UserError
from ..envs.base import Step
from ..envs.kernel_env import BackendFactory
from . import DronesOptions
from .connection import DEFAULT_PORT, AirSimConnection, Client
from .env import DronesEnv

RANGE_SENSOR_NAMES = (*(f"Range{index}" for index in range(HORIZONTAL_RAY_COUNT)), "RangeDown")
STANDARD_SENSOR_TYPES = {"Barometer": 1, "Imu": 2, "Gps": 3, "Magnetometer": 4}
DISTANCE_SENSOR_TYPE = 5
VECTOR_KEYS = ("x_val", "y_val", "z_val")
PAUSE_POLL_SECONDS = 0.001
# The simulated duration of a step may differ from STEP_DURATION by these fractions of it.
MAX_STEP_DEFICIT_FRACTION = 0.05
MAX_STEP_EXCESS_FRACTION = 0.25
SECONDS_PER_TIMESTAMP = 1e-9
SPAWN_ROW_LENGTH = 8
TRUE_WORD = 0xFFFF_FFFF  # the value of true in a laned boolean field

POSITION_FIELDS = ("x", "y", "z")
VELOCITY_FIELDS = ("vx", "vy", "vz")
TARGET_VELOCITY_FIELDS = ("target_vx", "target_vy", "target_vz")


def settings(drones: int = 20, port: int = DEFAULT_PORT, host: str = "127.0.0.1") -> dict[str, Any]:
    """Return AirSim's settings.json for up to `drones` drones.

    Its API server, which has no authentication, listens on the IP address `host` and on `port`.
    """
    vehicles = {}
    for drone_index in range(drones):
        north, east, down = _get_spawn_point(drone_index)
        vehicle = {"VehicleType": "SimpleFlight", "X": north, "Y": east, "Z": down}
        vehicles[_get_vehicle_name(drone_index)] = vehicle
    return {
        "SettingsVersion": 2.0,
        "SimMode": "Multirotor",
        "LocalHostIp": host,  # the default is every interface
        "ApiServerPort": port,
        "DefaultSensors": _build_sensor_settings(),
        "Vehicles": vehicles,
    }


def _build_sensor_settings() -> dict[str, dict[str, Any]]:
    sensors: dict[str, dict[str, Any]] = {
        name: {"SensorType": sensor_type, "Enabled": True}
        for name, sensor_type in STANDARD_SENSOR_TYPES.items()
    }
    range_sensor = {
        "SensorType": DISTANCE_SENSOR_TYPE,
        "Enabled": True,
        "MinDistance": 0,
        "MaxDistance": SENSOR_RANGE,
        "Z": 0,
    }
    *horizontal_names, downward_name = RANGE_SENSOR_NAMES
    for ray_index, name in enumerate(horizontal_names):
        ray_angle = 360 * ray_index / HORIZONTAL_RAY_COUNT  # counterclockwise from east
        yaw = (270 - ray_angle) % 360 - 180  # clockwise from north, in [-180, 180)
        sensors[name] = range_sensor | {"Yaw": yaw}
    sensors[downward_name] = range_sensor | {"Pitch": -90}
    return sensors


def _get_vehicle_name(drone_index: int) -> str:
    return f"Drone{drone_index}"


def _get_spawn_point(drone_index: int) -> tuple[float, float, float]:
    """Return a point on the ground at the west end, in NED from the center of the arena."""
    row_index, column_index = divmod(drone_index, SPAWN_ROW_LENGTH)
    return 3.0 * column_index - 10.5, -12.0 - 2.5 * row_index, 0.0


def _convert_frame(vectors: np.ndarray) -> np.ndarray:
    """Convert `vectors[..., axis]` from ENU to NED, or from NED to ENU."""
    return np.asarray(vectors, float)[..., [1, 0, 2]] * (1, 1, -1)


class FlightResult(NamedTuple):
    positions: np.ndarray  # [drone, axis], in NED from each drone's spawn point
    velocities: np.ndarray  # [drone, axis], in NED
    has_failed: np.ndarray  # bool [drone]: it collided, or lost API control


class AirSimEnv(DronesEnv):
    """`entities` holds the last state that AirSim reported. A failed step is retried from it."""

    is_restorable = False

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        create_backend: BackendFactory,
        options: DronesOptions,
    ) -> None:
        embedded_options = options.model_copy(update={"pillars": 0})
        super().__init__(num_envs, seed, threads, create_backend, embedded_options)
        if "pillars" in options.model_fields_set:
            raise UserError("--pillars cannot be used with --airsim, whose level has the obstacles")
        if self.num_envs > 1:
            raise UserError(f"one AirSim is one env, so num_envs must be 1, not {self.num_envs}")
        self._address = options.airsim or ""
        self._timeout = options.airsim_timeout
        self._clock_speed = 1.0  # simulated seconds per second; read on connecting
        self.connection = self._create_connection()
        drone_indices = range(self.drone_count)
        self._vehicle_names = [_get_vehicle_name(index) for index in drone_indices]
        self._spawn_points = np.array([_get_spawn_point(index) for index in drone_indices])
        ranges = np.zeros((self.drone_count, RAY_COUNT), np.float32)
        self.rules = self.rules._replace(external_ranges=ranges)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"connection": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy connects when it is first used, and then puts the drones where it has them."""
        super().__setstate__(state)
        self.connection = self._create_connection()

    def launch_reset(self) -> None:
        self._start_episode(RESET_ALL)
        self._has_reset = True

    def step_unchecked(self, actions: np.ndarray) -> Step:
        """Run the embedded game's operations one at a time, with AirSim's parts between them."""
        self._set_actions(actions)
        self.backend.launch_kernel(decode_actions, 1, self.entities, self.rules, self._action_words)
        self._simulate_flight()
        self._launch_operations(ADVANCE)
        crashed_indices = np.flatnonzero(self._get_drone_field("has_crashed"))
        if len(crashed_indices):
            self.connection.run_operation(lambda client: self._set_states(client, crashed_indices))
        self.write_observations()
        if self.last_step.first[0]:
            self._start_episode(RESET_FINISHED)
        return self.last_step

    def write_observations(self) -> None:
        self._measure_ranges()
        super().write_observations()

    def _create_connection(self) -> AirSimConnection:
        connection = AirSimConnection(self._address, self._timeout, on_connect=self._take_control)
        weakref.finalize(self, connection.close)
        return connection

    def _start_episode(self, reset_operation: int) -> None:
        self._launch_operations(reset_operation)
        self.connection.run_operation(self._reset_simulator)
        self.write_observations()

    def _simulate_flight(self) -> None:
        result = self.connection.run_operation(self._step_simulator)
        is_finite = np.isfinite([result.positions, result.velocities]).all(axis=(0, 2))
        has_crashed = result.has_failed | ~is_finite
        self._get_drone_field("has_crashed")[:] = np.where(has_crashed, TRUE_WORD, 0)
        self._write_ned_vectors(POSITION_FIELDS, result.positions + self._spawn_points)
        self._write_ned_vectors(VELOCITY_FIELDS, result.velocities)

    def _measure_ranges(self) -> None:
        requests = [
            (sensor_name, vehicle_name)
            for vehicle_name in self._vehicle_names
            for sensor_name in RANGE_SENSOR_NAMES
        ]
        readings = self.connection.run_operation(
            lambda client: _call_concurrently(client, "getDistanceSensorData", requests)
        )
        distances = np.nan_to_num([reading["distance"] for reading in readings], nan=SENSOR_RANGE)
        ranges = distances.clip(0, SENSOR_RANGE).reshape(self.drone_count, -1)
        self.rules.external_ranges[:] = ranges

    def _get_drone_field(self, name: str) -> np.ndarray:
        """Return a view `[drone]` of a record field. The only env is lane 0 of block 0."""
        return self.entities[name][0, : self.drone_count, 0]

    def _read_ned_vectors(self, field_names: tuple[str, str, str]) -> np.ndarray:
        columns = [self._get_drone_field(name) for name in field_names]
        return _convert_frame(np.column_stack(columns))

    def _write_ned_vectors(self, field_names: tuple[str, str, str], vectors: np.ndarray) -> None:
        columns = _convert_frame(np.nan_to_num(vectors)).T
        for name, column in zip(field_names, columns, strict=True):
            self._get_drone_field(name)[:] = column

    def _take_control(self, client: Client) -> None:
        available_names = client.listVehicles()
        for name in self._vehicle_names:
            if name not in available_names:
                raise UserError(
                    f"AirSim has no vehicle {name}; lower --drones, or see docs/airsim.md"
                )
        simulator_settings = json.loads(client.getSettingsString().removeprefix("\ufeff"))
        self._clock_speed = simulator_settings.get("ClockSpeed", 1.0)
        client.simPause(True)
        self._set_states(client, range(self.drone_count))

    def _reset_simulator(self, client: Client) -> None:
        client.reset()  # this disables API control and disarms the vehicles
        self._take_control(client)

    def _set_states(self, client: Client, drone_indices: Iterable[int]) -> None:
        """Arm the vehicles, and set their positions and velocities from `entities`.

        This sets the whole kinematic state, because setting a pose keeps the previous velocity.
        """
        import cosysairsim

        positions = self._read_ned_vectors(POSITION_FIELDS) - self._spawn_points
        velocities = self._read_ned_vectors(VELOCITY_FIELDS)
        for drone_index in drone_indices:
            state = cosysairsim.KinematicsState()
            state.position = cosysairsim.Vector3r(*positions[drone_index].tolist())
            state.orientation = cosysairsim.Quaternionr()
            state.linear_velocity = cosysairsim.Vector3r(*velocities[drone_index].tolist())
            state.angular_velocity = cosysairsim.Vector3r()
            state.linear_acceleration = cosysairsim.Vector3r()
            state.angular_acceleration = cosysairsim.Vector3r()
            name = self._vehicle_names[drone_index]
            client.enableApiControl(True, name)
            client.armDisarm(True, name)
            client.simSetKinematics(state, True, name)
            client.simGetCollisionInfo(name)  # reading the collision flag clears it

    def _step_simulator(self, client: Client) -> FlightResult:
        # AirSim replies to a velocity command only after its duration, so no reply is awaited.
        target_velocities = self._read_ned_vectors(TARGET_VELOCITY_FIELDS).tolist()
        for name, velocity in zip(self._vehicle_names, target_velocities, strict=True):
            client.moveByVelocityAsync(*velocity, 2 * STEP_DURATION, vehicle_name=name)
        self._advance_clock(client)

        requests = [(name,) for name in self._vehicle_names]
        states = _call_concurrently(client, "simGetGroundTruthKinematics", requests)
        collisions = _call_concurrently(client, "simGetCollisionInfo", requests)
        has_api_control = np.array(_call_concurrently(client, "isApiControlEnabled", requests))
        has_collided = np.array([collision["has_collided"] for collision in collisions])
        return FlightResult(
            positions=_stack_vectors(state["position"] for state in states),
            velocities=_stack_vectors(state["linear_velocity"] for state in states),
            has_failed=has_collided | ~has_api_control,
        )

    def _advance_clock(self, client: Client) -> None:
        """Let STEP_DURATION pass on the simulator's clock. `simContinueForTime` takes wall time."""
        start_timestamp = self._read_timestamp(client)
        deadline = time.monotonic() + STEP_DURATION / self._clock_speed + self._timeout
        elapsed_seconds = 0.0
        while elapsed_seconds < STEP_DURATION * (1 - MAX_STEP_DEFICIT_FRACTION):
            if time.monotonic() > deadline:
                raise TimeoutError(f"its clock advanced {elapsed_seconds:.3f} s in a step")
            client.simContinueForTime((STEP_DURATION - elapsed_seconds) / self._clock_speed)
            self._wait_until_paused(client)
            timestamp = self._read_timestamp(client)
            elapsed_seconds = (timestamp - start_timestamp) * SECONDS_PER_TIMESTAMP
        if elapsed_seconds > STEP_DURATION * (1 + MAX_STEP_EXCESS_FRACTION):
            raise TimeoutError(
                f"a step took {elapsed_seconds:.2f} s on its clock, not {STEP_DURATION} s, "
                "so lower ClockSpeed"
            )

    def _read_timestamp(self, client: Client) -> int:
        return client.client.call("getMultirotorState", self._vehicle_names[0])["timestamp"]

    def _wait_until_paused(self, client: Client) -> None:
        deadline = time.monotonic() + self.connection.timeout
        while not client.simIsPause():
            if time.monotonic() > deadline:
                raise TimeoutError(f"it did not pause within {self.connection.timeout} s")
            time.sleep(PAUSE_POLL_SECONDS)


def _stack_vectors(vectors: Iterable[dict[str, float]]) -> np.ndarray:
    """Convert AirSim's serialized vectors to an array `[vector, axis]`."""
    return np.array([[vector[key] for key in VECTOR_KEYS] for vector in vectors], float)


def _call_concurrently(
    client: Client, method_name: str, requests: Iterable[tuple[str, ...]]
) -> list[Any]:
    """Call `method_name` with the arguments of each request, in one round trip for all."""
    futures = [client.client.call_async(method_name, *arguments) for arguments in requests]
    return [future.get() for future in futures]
