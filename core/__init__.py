"""The games, their policies and their file formats. Nothing here imports torch or pygame."""

from .common.errors import UserError
from .envs.base import Env, Layout, Step
from .envs.simple import SimpleEnv
from .evaluation.evaluate import evaluate
from .game import Game
from .policies.base import Policy
from .policies.lineup import Lineup
from .policy_loader import load_policy
from .registry import make, register

__all__ = [
    "Env",
    "Game",
    "Layout",
    "Lineup",
    "Policy",
    "SimpleEnv",
    "Step",
    "UserError",
    "evaluate",
    "load_policy",
    "make",
    "register",
]
