"""A connection to AirSim in which every call has a timeout, and every failure reconnects."""

import asyncio
import socket
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ..common.errors import UserError, require_extra

DEFAULT_PORT = 41451
REQUEST_MESSAGE_TYPE = 0  # in msgpack-rpc
MAX_ATTEMPT_COUNT = 4
BACKOFF_SECONDS = 0.25  # the delay before attempt i, counted from 0, is this times 2**i - 1

Client = Any  # a cosysairsim.MultirotorClient, from an optional package without annotations
ResultT = TypeVar("ResultT")

# By `(ip_address, port)`: the connection of this process that last took control of a simulator.
_controllers: "weakref.WeakValueDictionary[tuple[str, int], AirSimConnection]" = (
    weakref.WeakValueDictionary()
)


class AirSimConnection:
    """Runs all calls on one dedicated thread.

    The client is not thread-safe, and it takes over the event loop of its thread.
    Connections to one simulator take turns: each runs `on_connect` again after another was used.
    """

    def __init__(self, address: str, timeout: int, on_connect: Callable[[Client], None]) -> None:
        """`timeout` is in seconds. The bound method `on_connect` runs on each new connection."""
        require_extra("airsim", "cosysairsim")
        self.host, self.port = _parse_address(address)
        self.timeout = timeout
        self._on_connect = weakref.WeakMethod(on_connect)  # its owner must remain collectable
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="airsim")
        self._client: Client = None
        self._endpoint = (self.host, self.port)  # with the IP address, once it has connected

    def run_operation(self, operation: Callable[[Client], ResultT]) -> ResultT:
        """Return `operation(client)`. After a failure, `on_connect` and `operation` run again."""
        return self._executor.submit(self._run_with_retries, operation).result()

    def close(self) -> None:
        """Unpause the simulator, unless another connection controls it, and disconnect."""
        if self._has_control():
            del _controllers[self._endpoint]
            self._unpause_simulator()
        with suppress(RuntimeError):  # at exit, the executor no longer accepts work
            self._executor.submit(self._disconnect)

    def _has_control(self) -> bool:
        return _controllers.get(self._endpoint) is self

    def _unpause_simulator(self) -> None:
        """Use a plain socket, because the client's thread has already ended at exit."""
        import msgpack

        request: Any = msgpack.packb([REQUEST_MESSAGE_TYPE, 0, "simPause", [False]])
        with suppress(OSError), socket.create_connection(self._endpoint, self.timeout) as stream:
            stream.sendall(request)
            stream.recv(1)  # the start of the reply

    def _run_with_retries(self, operation: Callable[[Client], ResultT]) -> ResultT:
        from msgpackrpc.error import RPCError

        if not self._has_control():
            self._disconnect()
        last_error = None
        for attempt_index in range(MAX_ATTEMPT_COUNT):
            time.sleep(BACKOFF_SECONDS * (2**attempt_index - 1))
            try:
                return operation(self._client or self._connect())
            except (RPCError, OSError) as error:
                self._disconnect()
                last_error = error
        raise UserError(
            f"AirSim at {self.host}:{self.port} failed {MAX_ATTEMPT_COUNT} times ({last_error}); "
            "check that it is running, with the settings.json of docs/airsim.md"
        )

    def _connect(self) -> Client:
        import cosysairsim

        self._endpoint = (_resolve_host(self.host, self.port), self.port)
        _controllers[self._endpoint] = self
        asyncio.set_event_loop(asyncio.new_event_loop())
        self._client = cosysairsim.MultirotorClient(*self._endpoint, self.timeout)
        on_connect = self._on_connect()
        if on_connect is not None:
            on_connect(self._client)
        return self._client

    def _disconnect(self) -> None:
        """Cancel the client's tasks and close its loop. Left pending, the tasks would reconnect."""
        from tornado.ioloop import IOLoop

        if self._client is None:
            return
        self._client = None
        loop = asyncio.get_event_loop()
        while asyncio.all_tasks(loop):
            for task in asyncio.all_tasks(loop):
                task.cancel()
            # After `stop`, `run_forever` runs one iteration, which delivers the cancellations.
            loop.stop()
            loop.run_forever()
        IOLoop.current().close(all_fds=True)


def _resolve_host(host: str, port: int) -> str:
    """Prefer IPv4, on which AirSim listens. The client would try only the first answer."""
    answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    *_, socket_address = min(answers, key=lambda answer: answer[0] != socket.AF_INET)
    return str(socket_address[0])


def _parse_address(address: str) -> tuple[str, int]:
    """Return the host and port of HOST:PORT, HOST or PORT."""
    authority = address.strip()
    if authority.isdecimal():
        authority = f"localhost:{authority}"
    try:
        url = urlsplit(f"//{authority}")
        if url.hostname and not url.path and "," not in address:
            return url.hostname, url.port or DEFAULT_PORT
    except ValueError:
        pass
    raise UserError(f"--airsim takes one HOST:PORT, or one for each of --workers; not {address!r}")
