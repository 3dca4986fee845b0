"""Converts a format-1 checkpoint, whose state is partly keyed by position, to format 2."""

from collections.abc import Iterable

import numpy as np

from ...common.state import Arrays, StateDict, Stateful
from .env_state import migrate_env_state

ADAM_STATE_NAMES = ("step", "exp_avg", "exp_avg_sq")
STEP_ARRAY_NAMES = ("obs", "mask", "alive", "first")
RENAMED_TRANSITION_FIELDS = {
    "obs": "obs",
    "mask": "action_mask",
    "alive": "is_alive",
    "actions": "actions",
    "reward": "reward",
    "terminated": "is_terminated",
    "next_obs": "next_obs",
    "next_mask": "next_action_mask",
    "next_alive": "next_is_alive",
}


def migrate_checkpoint(
    state: StateDict, format_version: int, game_name: str, learner: Stateful
) -> StateDict:
    """Return the checkpoint `state` in the current format.

    `learner` is the new learner that will load it. Format 1 keys optimizer state by position, and
    only a built network knows which of a custom module's arrays are its trainable parameters.
    """
    if format_version != 1:
        return state
    learner_state = state["learner"]
    if "school" in learner_state:
        migrated_learner = _migrate_ppo(learner_state, game_name, learner.state_dict())
    elif "buffer" in learner_state:
        migrated_learner = _migrate_ddpg(learner_state, game_name)
    else:
        migrated_learner = _migrate_dmc(learner_state)
    step_count, elapsed_seconds, command = state["run"]
    best_mean_return, best_progress, *window = state["plateau"].tolist()
    return {
        "runner": {"steps": step_count, "seconds": elapsed_seconds, "command": command},
        "early_stopping": {
            "best_mean_return": best_mean_return,
            "best_progress": best_progress,
            "window": _migrate_return_window(window),
        },
        "learner": migrated_learner,
    }


def _migrate_ppo(state: StateDict, game_name: str, template: StateDict) -> StateDict:
    arrays = state["arrays"]
    school = state["school"]
    count, total, square_total = arrays["returns"].tolist()
    migrated = {
        "ppo": {
            "network": _select_by_prefix(arrays, "network."),
            "value_normalizer": {"count": count, "total": total, "square_total": square_total},
            "optimizer": _migrate_ppo_optimizer(arrays, template["ppo"]["optimizer"]),
            "rng": state["rng"],
        },
        "schedule": _migrate_schedule(arrays["schedule"]),
        "curriculum": {
            "stage_index": school["stage"],
            "stage_start_progress": school["began"],
            "win_counts": school["curriculum"]["wins"],
            "episode_counts": school["curriculum"]["games"],
            "best_win_rates": school["curriculum"]["best"],
            "sampling_accumulator": school["curriculum"]["credit"],
        },
        "matchmaker": _migrate_league(school["league"]),
    }
    if school["batches"]:  # a run with workers stores no envs
        task_envs = []
        for batches in school["batches"]:  # one batch per task on the CPU, and two on CUDA
            task_envs.append([_migrate_task_env(batch, game_name) for batch in batches])
        migrated["collector"] = {"task_envs": task_envs}
    return migrated


def _migrate_ppo_optimizer(arrays: Arrays, template: StateDict) -> StateDict:
    """Format 1 has one optimizer per network, each in the order of the `template`'s keys."""
    optimizer_state = {}
    for prefix in ("actor.", "critic."):
        names = [name for name in template if name.startswith(prefix)]
        optimizer_state |= _migrate_optimizer(
            _select_by_prefix(arrays, prefix),
            muon_names=[name for name in names if "momentum_buffer" in template[name]],
            adam_names=[name for name in names if "exp_avg" in template[name]],
        )
    return optimizer_state


def _migrate_league(league: StateDict) -> StateDict:
    """A policy's id is its format-1 index. The only learner has id 0, and payoff row 0."""
    past_policies = [{"parent_id": 0, "weights": weights} for weights in league["snapshots"]]
    payoffs = {
        "points": league["points"][np.newaxis],
        "episode_counts": league["games"][np.newaxis],
        "ratings": league["ratings"],
    }
    return {
        "last_past_policy_progress": league["newest"],
        "pool": {"past_policies": past_policies, "payoffs": payoffs},
    }


def _migrate_ddpg(state: StateDict, game_name: str) -> StateDict:
    arrays = state["arrays"]
    buffer = state["buffer"]
    transitions = {
        new_name: buffer["arrays"][old_name]
        for old_name, new_name in RENAMED_TRANSITION_FIELDS.items()
    }
    batch = state["batch"]  # None in a run with workers
    return {
        "ddpg": {
            "actor": {"network": _migrate_batched_mlp(arrays, "actor."), "rng": state["rng"]},
            "critic": _migrate_batched_mlp(arrays, "critic."),
            "replay_rng": state["draws"],
        },
        "schedule": _migrate_schedule(arrays["schedule"]),
        "collector": _migrate_task_env(batch, game_name) if batch else {},
        "buffer": {
            "added_count": buffer["added"],
            "max_priority": buffer["highest"],
            "priority_tree": buffer["arrays"]["tree"],
            "transitions": transitions,
        },
    }


def _migrate_batched_mlp(arrays: Arrays, prefix: str) -> StateDict:
    network_arrays = _select_by_prefix(arrays, prefix)
    exp_avg, exp_avg_sq = network_arrays["moments"]
    return {
        "weights": network_arrays["weights"],
        "target_weights": network_arrays["target"],
        "exp_avg": exp_avg,
        "exp_avg_sq": exp_avg_sq,
        "step": network_arrays["steps"],
    }


def _migrate_dmc(state: StateDict) -> StateDict:
    arrays = state["arrays"]
    weights = {name: array for name, array in arrays.items() if name[0].isdecimal()}
    muon_names = _list_dmc_muon_names(weights, len(_select_by_prefix(arrays, "muon.")))
    adam_names = [name for name in weights if name not in muon_names]
    return {
        "dmc": {
            "weights": weights,
            "optimizer": _migrate_optimizer(arrays, muon_names, adam_names),
            "rng": state["rng"],
        },
        "schedule": _migrate_schedule(arrays["schedule"]),
        "requested_rollout_count": state["rollouts"],
        "queue": [_migrate_queued_rollout(weights, jobs) for weights, jobs in state["queue"]],
    }


def _list_dmc_muon_names(weights: Arrays, muon_count: int) -> list[str]:
    """Muon has the matrices of layer 0 and of the hidden layers that precede the output layer.

    The layers between them encode the history and the teammate, and belong to Adam.
    """
    if muon_count == 0:
        return []
    output_index = max(int(name.partition(".")[0]) for name in weights)
    layer_indices = [0, *range(output_index - muon_count + 1, output_index)]
    return [f"{layer_index}.weight" for layer_index in layer_indices]


def _migrate_queued_rollout(weights: Arrays, jobs: list[list[float]]) -> StateDict:
    field_names = ("seed", "deal_count", "noise_scale", "has_evaluation")
    requests = [dict(zip(field_names, job, strict=True)) for job in jobs]
    return {"weights": weights, "requests": requests}


def _migrate_optimizer(
    arrays: Arrays, muon_names: Iterable[str], adam_names: Iterable[str]
) -> StateDict:
    """Key `muon.N` and `adam.N.*` by the N-th of the parameter names of that optimizer."""
    optimizer_state = {}
    for index, name in enumerate(muon_names):
        optimizer_state[name] = {"momentum_buffer": arrays[f"muon.{index}"]}
    for index, name in enumerate(adam_names):
        optimizer_state[name] = {key: arrays[f"adam.{index}.{key}"] for key in ADAM_STATE_NAMES}
    return optimizer_state


def _migrate_task_env(batch: StateDict, game_name: str) -> StateDict:
    fields = batch["fields"]
    env_count = len(fields["obs"])
    return {
        "env": migrate_env_state(_select_by_prefix(fields, "env."), game_name, env_count),
        "step": {name: fields[name] for name in STEP_ARRAY_NAMES},
        "custom_returns": _select_by_prefix(fields, "earned."),
        "policy_ids": fields["seats"],
        "hidden_state": fields["memory"],
        "episode_counts": fields["played"],
        "rng": batch["rng"],
        "opponent_ids": [policy_id for policy_id, _ in batch["odds"]],
        "opponent_probabilities": [probability for _, probability in batch["odds"]],
        "past_policy_expiry": batch["featured_until"],
        # Format 1 does not say when the running episodes started, so they are not counted.
        "tracker": {
            "rollout_index": 0,
            "running_cohort_indices": np.full(env_count, -1),
            "finished": [],
        },
    }


def _migrate_schedule(values: np.ndarray) -> StateDict:
    adaptive_scale, recent_mean_return, *window = values.tolist()
    return {
        "adaptive_scale": adaptive_scale,
        "recent_mean_return": recent_mean_return,
        "window": _migrate_return_window(window),
    }


def _migrate_return_window(values: list[float]) -> StateDict:
    start_progress, return_sum, episode_count = values
    return {
        "start_progress": start_progress,
        "return_sum": return_sum,
        "episode_count": int(episode_count),
    }


def _select_by_prefix(arrays: Arrays, prefix: str) -> Arrays:
    """Return the arrays whose names start with `prefix`, with it removed."""
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
