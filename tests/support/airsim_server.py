"""A fake AirSim on a loopback port: its msgpack-rpc API and quirks, over the embedded flight model.

Vectors are in AirSim's NED frame. The camelCase methods are the remote procedures.
"""

import asyncio
import json
import threading
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import msgpack
import numba
import numpy as np

from furball.core import make
from furball.core.drones.layout import FEATURES
from furball.kernels.drones.flight import simulate_flight
from furball.kernels.drones.state import HORIZONTAL_RAY_COUNT, SENSOR_RANGE, STEP_DURATION
from furball.kernels.lanes import view_table

VECTOR_KEYS = ("x_val", "y_val", "z_val")
POSITION_FIELDS = ("x", "y", "z")
VELOCITY_FIELDS = ("vx", "vy", "vz")
TARGET_VELOCITY_FIELDS = ("target_vx", "target_vy", "target_vz")
ZERO_VELOCITY = (0, 0, 0)
FALLING_VELOCITY = (0, 0, 4)
RESPONSE_MESSAGE_TYPE = 1
READ_SIZE = 65536
SIMULATION_DELAY_SECONDS = 0.002


class Fault(Enum):
    DISCONNECT = auto()  # close the connection without executing the call
    DISCONNECT_AFTER = auto()  # execute the call, then close the connection without replying
    NO_REPLY = auto()  # execute the call, and never reply


class VelocityCommand(NamedTuple):
    velocity: tuple[float, float, float]
    end_time: float
    send_reply: Callable[[bool], None]


@numba.njit
def fly_first_block(entities, drone_count):
    simulate_flight(view_table(entities[0]), drone_count)


class AirSimServer:
    """Serves while used as a context manager.

    `faults` maps `(method_name, call_number)`, counted from 1, to a `Fault` or a delay in seconds.
    `clock_rate` is the simulated seconds per second, by default the settings' `ClockSpeed`.
    """

    def __init__(self, settings, faults=None, pillar_count=8):
        self.settings = settings
        self.clock_rate = settings.get("ClockSpeed", 1)
        self.vehicle_names = list(settings["Vehicles"])
        self.sensors = settings["DefaultSensors"]
        self.spawn_points = {
            name: np.array([vehicle["X"], vehicle["Y"], vehicle["Z"]])
            for name, vehicle in settings["Vehicles"].items()
        }
        self.env = make("drones", threads=1, drones=len(self.vehicle_names), pillars=pillar_count)
        self.env.reset()
        fly_first_block(self.env.entities, 0)  # compiles it before any call can time out
        self.faults = faults or {}
        self.call_counts = Counter()
        self.teleported_vehicles = []
        self.is_paused = False
        self._has_current_ranges = False
        self.time = 0.0
        self._flight_step_count = 0
        self._commands = {}
        self.reset()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._writers = set()
        start_server = asyncio.start_server(self._handle_connection, "127.0.0.1", 0)
        self._server = self._loop.run_until_complete(start_server)
        self.port = self._server.sockets[0].getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close_connections(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def set_position(self, vehicle_name, position):
        self._write_vector(vehicle_name, POSITION_FIELDS, position)

    async def _close_connections(self):
        self._server.close()
        for writer in self._writers:
            writer.close()
        other_tasks = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*other_tasks, return_exceptions=True)

    async def _handle_connection(self, reader, writer):
        self._writers.add(writer)
        unpacker = msgpack.Unpacker()
        try:
            while data := await reader.read(READ_SIZE):
                unpacker.feed(data)
                for _, message_id, method_name, arguments in unpacker:
                    self.call_counts[method_name] += 1
                    fault = self.faults.get((method_name, self.call_counts[method_name]))
                    if fault is Fault.DISCONNECT:
                        return
                    if isinstance(fault, int | float):
                        await asyncio.sleep(fault)
                    reply_writer = None if isinstance(fault, Fault) else writer
                    self._execute_call(reply_writer, message_id, method_name, arguments)
                    if fault is Fault.DISCONNECT_AFTER:
                        return
        except ConnectionError:
            pass
        finally:
            self._writers.discard(writer)
            writer.close()

    def _execute_call(self, writer, message_id, method_name, arguments):
        """Run a remote procedure, and reply unless `writer` is None."""

        def send_reply(result, error=None):
            if writer is not None and not writer.is_closing():
                writer.write(msgpack.packb([RESPONSE_MESSAGE_TYPE, message_id, error, result]))

        try:
            if method_name == "moveByVelocity":
                self._start_command(send_reply, *arguments)
            else:
                send_reply(getattr(self, method_name)(*arguments))
        except (LookupError, ValueError, AttributeError) as error:
            send_reply(None, repr(error))

    def _get_field(self, field_name):
        """Return a view `[entity]` of a record field. The only env is lane 0 of block 0."""
        return self.env.entities[field_name][0, :, 0]

    def _write_vector(self, vehicle_name, field_names, vector):
        north, east, down = vector
        drone_index = self.vehicle_names.index(vehicle_name)
        for field_name, value in zip(field_names, (east, north, -down), strict=True):
            self._get_field(field_name)[drone_index] = value
        self._has_current_ranges = False

    def _read_vector(self, vehicle_name, field_names):
        drone_index = self.vehicle_names.index(vehicle_name)
        east, north, up = (self._get_field(name)[drone_index] for name in field_names)
        return np.array([north, east, -up], float)

    def _start_command(self, send_reply, north, east, down, duration, drivetrain, yaw, name):
        """The reply is deferred until the command ends, or until another one replaces it."""
        if name in self._commands:
            self._commands.pop(name).send_reply(False)
        end_time = self.time + duration
        self._commands[name] = VelocityCommand((north, east, down), end_time, send_reply)

    def _get_target_velocity(self, name):
        if name not in self.armed_vehicles:
            return FALLING_VELOCITY
        command = self._commands.get(name)
        if name in self.controlled_vehicles and command and command.end_time > self.time:
            return command.velocity
        return ZERO_VELOCITY

    def _simulate_time(self, seconds):
        """The flight model has a fixed step, so it runs the nearest whole number of steps."""
        if self.is_paused:
            return
        while self._flight_step_count < round((self.time + seconds) / STEP_DURATION):
            self._simulate_flight_step()
        self.time += seconds
        self.is_paused = True
        for name, command in list(self._commands.items()):
            if command.end_time <= self.time:
                self._commands.pop(name).send_reply(True)

    def _simulate_flight_step(self):
        for name in self.vehicle_names:
            self._write_vector(name, TARGET_VELOCITY_FIELDS, self._get_target_velocity(name))
        self._get_field("has_crashed")[:] = 0
        fly_first_block(self.env.entities, len(self.vehicle_names))
        self._flight_step_count += 1
        for drone_index in np.flatnonzero(self._get_field("has_crashed")):
            self.collided_vehicles.add(self.vehicle_names[drone_index])

    def reset(self):
        self.controlled_vehicles = set()
        self.armed_vehicles = set()
        self.collided_vehicles = set(self.vehicle_names)  # they spawn touching the ground
        for name in self.vehicle_names:
            self.set_position(name, self.spawn_points[name])
            self._write_vector(name, VELOCITY_FIELDS, ZERO_VELOCITY)

    def listVehicles(self):
        return self.vehicle_names

    def enableApiControl(self, is_enabled, name):
        if is_enabled:
            self.controlled_vehicles.add(name)
        else:
            self.controlled_vehicles.discard(name)

    def isApiControlEnabled(self, name):
        return name in self.controlled_vehicles

    def armDisarm(self, is_armed, name):
        if name in self.controlled_vehicles:
            if is_armed:
                self.armed_vehicles.add(name)
            else:
                self.armed_vehicles.discard(name)
        return name in self.armed_vehicles

    def simPause(self, is_paused):
        self.is_paused = is_paused

    def simIsPaused(self):
        return self.is_paused

    def simContinueForTime(self, seconds):
        """Takes wall time, and returns immediately, while the simulator is still running."""
        assert self.is_paused
        self.is_paused = False
        self._loop.call_later(
            SIMULATION_DELAY_SECONDS, self._simulate_time, seconds * self.clock_rate
        )

    def getSettingsString(self):
        return json.dumps(self.settings)

    def getMultirotorState(self, name):
        return {"timestamp": round(self.time * 1e9)}

    def simGetCollisionInfo(self, name):
        """Reading the collision flag clears it."""
        has_collided = name in self.collided_vehicles
        self.collided_vehicles.discard(name)
        return {"has_collided": has_collided}

    def simSetVehiclePose(self, pose, ignore_collision, name):
        """The vehicle keeps its velocity."""
        offset = [pose["position"][key] for key in VECTOR_KEYS]
        self.set_position(name, self.spawn_points[name] + offset)
        self.teleported_vehicles.append(name)

    def simSetKinematics(self, state, ignore_collision, name):
        self.simSetVehiclePose(state, ignore_collision, name)
        velocity = [state["linear_velocity"][key] for key in VECTOR_KEYS]
        self._write_vector(name, VELOCITY_FIELDS, velocity)

    def simGetGroundTruthKinematics(self, name):
        position = self._read_vector(name, POSITION_FIELDS) - self.spawn_points[name]
        velocity = self._read_vector(name, VELOCITY_FIELDS)
        return {
            "position": dict(zip(VECTOR_KEYS, position.tolist(), strict=True)),
            "linear_velocity": dict(zip(VECTOR_KEYS, velocity.tolist(), strict=True)),
        }

    def getDistanceSensorData(self, sensor_name, name):
        if not self._has_current_ranges:
            self.env.write_observations()
            self._has_current_ranges = True
        sensor = self.sensors[sensor_name]
        if sensor.get("Pitch") == -90:
            ray_index = HORIZONTAL_RAY_COUNT
        else:
            ray_angle = 90 - sensor["Yaw"]  # yaw is clockwise from north
            ray_index = round(ray_angle * HORIZONTAL_RAY_COUNT / 360) % HORIZONTAL_RAY_COUNT
        drone_index = self.vehicle_names.index(name)
        proximity = self.env.last_step.obs[0, drone_index, FEATURES.index("range.0") + ray_index]
        return {"distance": SENSOR_RANGE * (1 - float(proximity))}
