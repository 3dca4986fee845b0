"""Measures the latency and throughput of `furball serve` on loopback.

Usage: python benchmarks/service.py
"""

import http.client
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from itertools import cycle
from time import perf_counter

import cyclopts
import numpy as np

from furball.core import load_policy, make
from furball.core.doudizhu import SEATS
from furball.core.doudizhu.cards import move_text

SECONDS_BY_CLIENT_COUNT = {1: 10, 32: 60}
POSITION_COUNT = 2000
CLIENT_OFFSET = 50  # positions between the first requests of consecutive clients


@dataclass(frozen=True)
class Response:
    milliseconds: float
    status: int


def generate_request_bodies() -> list[bytes]:
    """Return consecutive positions from the champion's self-play."""
    env = make("doudizhu")
    policy = load_policy("doudizhu/champion")
    turn = env.reset()
    history = []
    bodies = []
    for _ in range(POSITION_COUNT):
        snapshot = env.snapshot(0)
        seat = turn.seat[0]
        request = {
            "seat": SEATS[seat],
            "hand": snapshot["hands"][seat],
            "history": history,
            "bottom": str(snapshot["bottom"]),
        }
        bodies.append(json.dumps(request).encode())
        moves = policy.play(turn)
        turn = env.step(moves)
        history = [] if turn.first[0] else [*history, move_text(moves[0])]
    return bodies


def run_client(port: int, bodies: list[bytes], seconds: float) -> list[Response]:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    deadline = perf_counter() + seconds
    responses = []
    for body in cycle(bodies):
        start_time = perf_counter()
        if start_time > deadline:
            break
        connection.request("POST", "/v1/move", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        responses.append(Response(1000 * (perf_counter() - start_time), response.status))
    return responses


def measure_load(port: int, bodies: list[bytes], client_count: int, seconds: float) -> None:
    with ThreadPoolExecutor(client_count) as executor:
        futures = [
            executor.submit(run_client, port, bodies[CLIENT_OFFSET * client_index :], seconds)
            for client_index in range(client_count)
        ]
    responses = []
    for future in futures:
        responses += future.result()
    latencies = [response.milliseconds for response in responses]
    error_count = sum(response.status != HTTPStatus.OK for response in responses)
    print(
        f"{client_count} clients for {seconds} s: {len(responses) / seconds:,.0f} responses/s, "
        f"median {np.median(latencies):.2f} ms, "
        f"99th percentile {np.quantile(latencies, 0.99):.1f} ms, {error_count} errors"
    )


def read_server_port(server: subprocess.Popen[str]) -> int:
    for line in server.stderr:
        match = re.search(r"^Serving .*:(\d+);", line)
        if match:
            return int(match[1])
    sys.exit("`furball serve` exited before it printed its address; run it to see the error")


def main() -> None:
    """Start the service on a free port, and print its response times for 1 and 32 clients."""
    bodies = generate_request_bodies()
    command = [sys.executable, "-m", "furball", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = read_server_port(server)
            for client_count, seconds in SECONDS_BY_CLIENT_COUNT.items():
                measure_load(port, bodies, client_count, seconds)
        finally:
            server.terminate()


if __name__ == "__main__":
    cyclopts.run(main)
