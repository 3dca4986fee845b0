"""Joins the user's Ray cluster, or starts a private one that only this process can reach.

Ray reads its settings when it is imported, so `worker.py` and `worker_pool.py`, which import it,
must not be imported before `connect_to_cluster` has been entered.
"""

import logging
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.common.errors import UserError, require_extra
from ...core.game import Game
from ...kernels.cache import get_cache_directory
from ...kernels.cpu.threads import get_max_threads
from ..config.resolved import ResolvedConfig
from ..config.sections import RunConfig, is_local_cluster
from .home import get_home_variables

if TYPE_CHECKING:
    from .worker import WorkerFactory
    from .worker_pool import WorkerPool

NO_USAGE_STATS_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
# Ray puts its Unix sockets under this directory, and their paths have a length limit.
_SHORT_TEMPORARY_ROOT = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
_AUTH_TOKEN = secrets.token_hex(32)  # Ray reads it only once in a process


@contextmanager
def start_worker_pool(
    config: ResolvedConfig, game: Game, create_worker: "WorkerFactory", run_directory: Path | None
) -> Iterator["WorkerPool"]:
    """Connect to Ray, start the run's workers and wait for them. On exit, stop them all.

    Each worker calls `create_worker` with its own copy of `config`.
    """
    thread_count = _choose_worker_thread_count(config.run)
    with connect_to_cluster(config.run.ray_address, config.run.workers * thread_count):
        from .worker_pool import WorkerPool

        with closing(WorkerPool(config, game, create_worker, thread_count, run_directory)) as pool:
            pool.wait_for_initial_workers()
            yield pool


def _choose_worker_thread_count(config: RunConfig) -> int:
    if config.threads:
        return config.threads
    if is_local_cluster(config.ray_address):
        return max(get_max_threads() // config.workers, 1)
    return 1


def prepare_private_environment(home_directory: Path) -> dict[str, str]:
    """Return the environment variables with which Ray uses only loopback and contacts nothing.

    It writes a file into `home_directory`, which becomes the home of Ray's processes. Workers
    then call `restore_user_home`.
    """
    # Without this file in its home, Ray queries the cloud providers' metadata addresses.
    (home_directory / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    return NO_USAGE_STATS_VARIABLES | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # selects the loopback address, on Linux too
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _AUTH_TOKEN,
        "RAY_worker_niceness": "0",  # otherwise any other process would starve the workers
        **get_home_variables(home_directory),
        # These two paths would otherwise follow the changed home.
        "PYTHONUSERBASE": site.getuserbase(),
        "NUMBA_CACHE_DIR": str(get_cache_directory().parent),
    }


@contextmanager
def connect_to_cluster(address: str | None, cpu_count: int) -> Iterator[None]:
    """Join the cluster at `address`, or start a private one with `cpu_count` CPUs.

    A program that has already called `ray.init` keeps that cluster.
    """
    require_extra("ray", "ray")
    with ExitStack() as stack:
        variables = NO_USAGE_STATS_VARIABLES
        init_arguments: dict[str, Any] = {"address": (address or "").strip()}
        if is_local_cluster(address):
            home_directory = stack.enter_context(
                tempfile.TemporaryDirectory(
                    prefix="furball-", dir=_SHORT_TEMPORARY_ROOT, ignore_cleanup_errors=True
                )
            )
            variables = prepare_private_environment(Path(home_directory))
            init_arguments = {
                "address": "local",
                "num_cpus": cpu_count,
                "include_dashboard": False,
                "_temp_dir": home_directory,
            }
        with _override_environment(variables), _preserve_sigterm_handler():
            import ray

            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                _initialize_ray(ray, init_arguments)
        yield


def _initialize_ray(ray: Any, init_arguments: dict[str, Any]) -> None:
    address = init_arguments["address"]
    if address == "local" and ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise UserError(
            "Ray is already imported, so its cluster would listen on every interface; "
            "import it after training, or call ray.init yourself first"
        )
    try:
        ray.init(**init_arguments, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        first_line, _, _ = str(error).strip().partition("\n")
        raise UserError(f"cannot join Ray at {address}: {first_line}") from None


@contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    original_environment = dict(os.environ)
    os.environ.update(variables)
    os.environ.pop("RAY_REDIS_ADDRESS", None)  # a new cluster would connect to that server
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(original_environment)


@contextmanager
def _preserve_sigterm_handler() -> Iterator[None]:
    """Undo the SIGTERM handler that `ray.init` installs in the user's program."""
    original_handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, original_handler)
