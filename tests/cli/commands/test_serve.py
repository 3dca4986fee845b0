import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx2
import pytest
from support.commands import run_failing_command

from furball.adapters.service import EXAMPLE_POSITION


@dataclass(frozen=True)
class Server:
    url: str
    imported_modules: set[str]


@pytest.fixture(scope="module")
def server():
    command = [sys.executable, "-X", "importtime", "-m", "furball", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            imported_modules = set()
            for line in process.stderr:
                if line.startswith("Serving"):
                    break
                imported_modules.add(line.rpartition("|")[2].strip())
            else:
                pytest.fail("the server exited before it printed its address")
            yield Server(re.search(r"http://[^;]+", line)[0], imported_modules)
        finally:
            process.kill()


def test_default_host_is_loopback(server):
    assert server.url.startswith("http://127.0.0.1:")


def test_server_does_not_import_torch(server):
    assert "fastapi" in server.imported_modules
    assert "torch" not in server.imported_modules


def test_concurrent_requests_get_the_same_response(server):
    with (
        httpx2.Client(base_url=server.url, trust_env=False) as client,
        ThreadPoolExecutor(8) as executor,
    ):
        futures = [
            executor.submit(client.post, "/v1/move", json=EXAMPLE_POSITION) for _ in range(64)
        ]
        responses = [future.result() for future in futures]

    assert len({response.text for response in responses}) == 1
    assert "alternatives" in responses[0].json()


def test_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as listening_socket:
        _, port = listening_socket.getsockname()

        message = run_failing_command(f"serve doudizhu --port {port}")

    assert "another --port" in message
