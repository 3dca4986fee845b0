"""Describes a user's factory of PettingZoo envs as a `Game`."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pettingzoo import ParallelEnv

from ..common.errors import UserError
from ..game import Game, Options
from .env import PettingZooEnv
from .isolation import check_independent_envs

MAX_EXTERNAL_ENV_COUNT = 32  # each env is stepped in Python, and may be a separate program

# Samples are expensive, so each is used for several epochs.
TRAINING_SETTINGS = {
    "parameter_sharing": "team",
    "width": 128,
    # With a cost on every step, a ReLU critic extrapolates that larger observations are worse, and
    # the policy learns to avoid them before it has found a goal. A tanh critic extrapolates
    # toward 0 instead. If the values are not centered, that is optimistic, and drives exploration.
    "activation": "tanh",
    "value_scale": "rms",
    "rollout": 4096,
    "minibatch": 512,
    "epochs": 4,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "ent_coef": 0.01,
    "vf_coef": 1.0,
    "team_reward": 0.0,
    "muon_learning_rate": 0.01,
    "learning_rate": 0.003,
}


@dataclass(frozen=True)
class ExternalOptions:
    arguments: str | None = None
    """Keyword arguments of the factory, in TOML: "N = 4, continuous_actions = true"."""


def create_external_game(name: str, factory: object) -> Game:
    """Return the game `name`, whose envs `factory(**options)` creates one at a time."""
    if not callable(factory):
        raise UserError(f"{name} must be a Game, or a function that makes a PettingZoo ParallelEnv")

    def create_batch(
        num_envs: int, seed: int, threads: int | None, **options: Any
    ) -> PettingZooEnv:
        create_env = partial(_call_factory, name, factory, options)
        create_envs = partial(PettingZooEnv, name, create_env, seed=seed, threads=threads)
        batch = create_envs(num_envs)
        if batch.num_envs > 1:
            check_independent_envs(name, create_envs)
        return batch

    return Game(
        name=name,
        make=create_batch,
        options=ExternalOptions,
        settings=lambda options: TRAINING_SETTINGS,
        max_env_count=MAX_EXTERNAL_ENV_COUNT,
    )


def _call_factory(name: str, factory: Callable[..., object], options: Options) -> ParallelEnv:
    keywords = dict(options)
    keywords |= _parse_arguments(keywords.pop("arguments", ""))
    try:
        env = factory(**keywords)
    except (TypeError, ValueError, AssertionError) as error:
        raise UserError(f"{name} refused its arguments: {error}") from None
    if not isinstance(env, ParallelEnv) or not getattr(env, "possible_agents", None):
        raise UserError(
            f"{name} returns {type(env).__name__}, "
            "not a PettingZoo ParallelEnv with possible_agents"
        )
    return env


def _parse_arguments(arguments: str) -> dict[str, Any]:
    """Parse the contents of a TOML inline table."""
    try:
        return tomllib.loads(f"table = {{{arguments}}}")["table"]
    except ValueError:
        raise UserError(
            f"cannot parse {arguments!r}; write the arguments in TOML, "
            "as \"N = 4, name = 'x', on = true\""
        ) from None
