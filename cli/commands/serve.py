"""`furball serve`: serves a Dou Dizhu policy over HTTP."""

import socket

from ...core.common.console import print_progress
from ...core.common.errors import UserError, require_extra
from ...core.common.runtime import limit_blas_threads
from ...core.common.validation import validate_integer
from ...core.policy_loader import load_policy
from ...core.registry import find_game

MAX_PORT = 65_535


def serve_policy(
    game: str = "doudizhu",
    /,
    *,
    policy: str = "champion",
    port: int = 8000,
    host: str = "127.0.0.1",
) -> None:
    """Serve a Dou Dizhu policy over HTTP.

    POST /v1/move returns the best move of a position, and GET /docs documents the API.

    Parameters
    ----------
    game
        The game to serve. Only doudizhu is supported.
    policy
        The policy that chooses the moves: a scripted or pretrained policy, a run directory or a
        policy file.
    port
        The TCP port to listen on. 0 chooses a free port.
    host
        The address to listen on. The default accepts only local connections; the service has no
        authentication.
    """
    if not find_game(game).turn_based:
        raise UserError(f"only doudizhu can be served; for {game}, use load_policy in Python")
    require_extra("serve", "fastapi", "uvicorn")
    import uvicorn

    from ...adapters.service import create_service
    from ...core.doudizhu.players import Player

    loaded_policy = load_policy(policy, game=game)
    assert isinstance(loaded_policy, Player)
    port = validate_integer(port, "port", 0, MAX_PORT)
    with _create_server_socket(host.strip(), port) as server_socket:
        app = create_service(loaded_policy, policy)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        url = _get_base_url(server_socket)
        print_progress(f"Serving {policy} at {url}; see {url}/docs")
        with limit_blas_threads():
            server.run([server_socket])


def _create_server_socket(host: str, port: int) -> socket.socket:
    if not host:  # an empty host would listen on every interface
        raise UserError("--host is empty; give an address, or omit the flag")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server_socket = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise UserError(
            f"cannot listen on {host}:{port} ({error}); choose another --port or --host"
        ) from None
    # With Nagle's algorithm, each response would wait 40 ms for a delayed acknowledgment.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server_socket


def _get_base_url(server_socket: socket.socket) -> str:
    address, port = server_socket.getsockname()[:2]
    if server_socket.family == socket.AF_INET6:
        address = f"[{address}]"
    return f"http://{address}:{port}"
