"""`DeviceEnv`: a `KernelEnv` on a GPU, which takes and returns torch tensors."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...kernels.cuda.backend import CudaBackend
from ..common.errors import UserError
from ..common.state import StateDict
from .base import Entities, Env, Snapshot, Step
from .kernel_env import KernelEnv, clear_step_results

# What `DeviceEnv` copies from the env that it wraps.
_DESCRIPTIVE_ATTRIBUTES = (
    "num_envs",
    "thread_count",
    "layout",
    "team",
    "agent_types",
    "reward_terms",
    "is_symmetric",
    "has_winner",
    "opponent",
    "rewards_dead_agents",
    "is_restorable",
    "choice_names",
    "nbytes",
)


class DeviceEnv(Env):
    """Enqueues the kernels of `host_env` on torch's current stream.

    `reset()`, `step_unchecked` and `state` never wait for the device, so a CUDA graph can capture
    them, after one call outside it has loaded the kernels. The other methods copy state to or from
    `host_env`, whose numpy buffers are otherwise stale.

    Attributes:
        last_step: The tensors that every `reset` and `step` overwrites and returns. Their env axis
            is innermost in memory, so use `reshape` on them, not `view`.
        episode_totals: `[env, team, statistic]` of each env's last finished episode.
        totals_columns: The statistic index of each key of `totals`.
    """

    def __init__(self, host_env: KernelEnv) -> None:
        assert isinstance(host_env.backend, CudaBackend)
        self.host_env = host_env
        self.backend = host_env.backend
        self.device = self.backend.device
        for name in _DESCRIPTIVE_ATTRIBUTES:
            setattr(self, name, getattr(host_env, name))
        self.seed = host_env.seed
        self._has_reset = host_env._has_reset
        self._check_device_memory()

        get_tensor: Any = self.backend.get_tensor
        self.last_step = Step(*map(get_tensor, host_env.last_step))
        self.episode_totals: Tensor = get_tensor(host_env.episode_totals)
        self.totals_columns = host_env.totals_columns
        action_shape = tuple(self._get_action_axes().values())
        self._host_actions = self.backend.allocate_array(action_shape, self.layout.action_dtype)
        self._actions: Tensor = get_tensor(self._host_actions)
        limits = self.layout.bounds or [(0, choice_count - 1) for choice_count in self.heads]
        self._min_action, self._max_action = self._actions.new_tensor(limits).T
        self._entity_states: dict[bool, Entities] = {}

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """Copy and pickle the host's buffers, from which the copy fills new tensors."""
        self.backend.download_arrays()
        return DeviceEnv, (self.host_env,)

    def reset(self, seed: int | None = None) -> Step:
        if seed is not None:
            self.host_env.set_seed(seed)
            self.seed = self.host_env.seed
        self.host_env.launch_reset()
        clear_step_results(self.last_step)
        self._has_reset = True
        return self.last_step

    def step(self, actions: Any) -> Step:
        """Check `actions`, which waits for the device, and apply them.

        A CUDA graph cannot wait. So in one, an out-of-range action is clamped into range.
        """
        self._require_reset()
        actions = self._validate_action_tensor(actions)
        is_capturing = self.device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        if not is_capturing:
            self._check_action_values(actions)
        if self.layout.is_continuous:
            actions = actions.nan_to_num()
        return self.step_unchecked(actions.clamp(self._min_action, self._max_action))

    def step_unchecked(self, actions: Tensor) -> Step:
        """Apply valid `actions`. Invalid values have no defined effect, but corrupt no memory."""
        self._actions.copy_(actions)
        self.host_env.step_unchecked(self._host_actions)
        return self.last_step

    def state(self, final: bool = False) -> Entities:
        """Return the true state in tensors that the next call with the same `final` overwrites."""
        self._require_reset()
        if final not in self._entity_states:
            self._entity_states[final] = self.host_env.allocate_entity_state()
        entities = self._entity_states[final]
        self.host_env.write_entity_state(entities, final)
        get_tensor = self.backend.get_tensor
        return entities._replace(
            rows=get_tensor(entities.rows),
            present=get_tensor(entities.present),
            global_features=get_tensor(entities.global_features),
        )

    def totals(self, envs: Any) -> dict[str, Any]:
        """Return tensors. `envs` is an index of numpy's or of torch's."""
        if isinstance(envs, Tensor):
            envs = envs.cpu().numpy()
        env_indices = torch.as_tensor(self._resolve_env_indices(envs), device=self.device)
        rows = self.episode_totals[env_indices]
        return {key: rows[..., column] for key, column in self.totals_columns.items()}

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        self.backend.download_arrays(self._validate_env_index(index))
        return self.host_env.snapshot(index, final)

    def frame(self) -> Mapping[str, np.ndarray]:
        """Return numpy arrays, after copying the whole batch to the host."""
        self.backend.download_arrays()
        return self.host_env.frame()

    def state_dict(self) -> StateDict:
        self.backend.download_arrays()
        return self.host_env.state_dict()

    def load_state_dict(self, state: StateDict) -> None:
        self.backend.download_arrays()
        self.host_env.load_state_dict(state)
        self.backend.upload_all_arrays()

    def set_shaping_scale(self, scale: float) -> None:
        self.host_env.set_shaping_scale(scale)

    def _check_device_memory(self) -> None:
        if self.device.type != "cuda":
            return
        cached_bytes = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(
            self.device
        )
        free_bytes = torch.cuda.mem_get_info(self.device)[0] + cached_bytes
        if self.nbytes > free_bytes:
            raise UserError(
                f"{self.num_envs:,} envs of this size need {self.nbytes / 2**30:.1f} GB, and "
                f"{self.device} has {free_bytes / 2**30:.1f} GB free; use under "
                f"{self.num_envs * free_bytes // self.nbytes:,} envs"
            )

    def _validate_action_tensor(self, actions: Any) -> Tensor:
        if not isinstance(actions, Tensor):
            actions = self._validate_action_shape(actions)
            if actions.dtype.kind not in "fiu":
                raise UserError(f"actions must be numbers, not {actions.dtype}")
            is_float = actions.dtype.kind == "f"
            actions = torch.from_numpy(actions.astype(np.float32 if is_float else np.int64))
        if actions.shape != self._actions.shape:
            raise UserError(
                f"actions must have shape {tuple(self._actions.shape)} (env, agent, head), "
                f"not {tuple(actions.shape)}"
            )
        is_integer = not actions.is_floating_point() and actions.dtype != torch.bool
        if not is_integer and not self.layout.is_continuous:
            raise UserError(f"actions must be integers, not {actions.dtype}")
        return actions.detach().to(self.device)

    def _check_action_values(self, actions: Tensor) -> None:
        if self.layout.is_continuous:
            if not actions.isfinite().all():
                raise UserError("actions must be finite numbers")
        elif ((actions < self._min_action) | (actions > self._max_action)).any():
            raise self._create_action_range_error(actions.cpu().numpy())


def create_device_env(
    make_env: Callable[..., KernelEnv],
    device: torch.device,
    num_envs: int,
    seed: int,
    backend_class: type[CudaBackend] = CudaBackend,
    **options: Any,
) -> DeviceEnv:
    """Call a `Game.make` for `device`. With the device `cpu`, the host runs the GPU's code."""

    def create_backend(env_count: int, agent_count: int, thread_count: int) -> CudaBackend:
        return backend_class(device, env_count)

    return DeviceEnv(make_env(num_envs, seed, 1, create_backend=create_backend, **options))
