"""The samples that PPO learns from, and their division into minibatches."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ...collection.base import ROW_BLOCK_SIZE, RolloutBatch
from ...common.tensors import map_tensors
from ...networks.base import PolicyInput


class TrainBatch(NamedTuple):
    """One row per agent step. Rows that are not `is_valid` are padding, and are in no loss."""

    inputs: PolicyInput  # with one `hidden_state` per row
    action_mask: Tensor
    actions: Tensor
    log_prob: Tensor  # under the policy that collected the rollout
    value: Tensor  # from the same network, normalized
    advantage: Tensor
    value_target: Tensor
    is_valid: Tensor
    teacher_actions: Tensor | None = None  # [row, 1], for behavior cloning
    # For a recurrent network, each run of this many rows is one agent's consecutive steps.
    sequence_length: int | None = None


def build_train_batch(rollout: RolloutBatch, advantage: Tensor, value_target: Tensor) -> TrainBatch:
    """Join the rows of `rollout` with `advantage` and `value_target`, both `[horizon, agent]`."""
    if rollout.inputs.hidden_state is None:
        return _build_step_batch(rollout, advantage, value_target)
    return _build_sequence_batch(rollout, advantage, value_target)


def iterate_minibatches(
    batch: TrainBatch,
    minibatch_size: int,
    epoch_count: int,
    rng: torch.Generator,
    padded_size: int = 0,
) -> Iterator[TrainBatch]:
    """Yield shuffled minibatches of one size, in which each valid row occurs once per epoch.

    The rows that the last minibatch would lack are spread over all of them as padding. A batch
    smaller than `minibatch_size` is one minibatch, unless `padded_size` fixes the size.
    """
    block_size = batch.sequence_length or math.gcd(minibatch_size, ROW_BLOCK_SIZE)
    block_count = len(batch.is_valid) // block_size
    blocks_per_minibatch = min(max(minibatch_size // block_size, 1), block_count)
    if padded_size:
        blocks_per_minibatch = max(padded_size // block_size, 1)
    padded_block_count = math.ceil(block_count / blocks_per_minibatch) * blocks_per_minibatch
    blocks = map_tensors(lambda rows: rows.unflatten(0, (block_count, block_size)), batch)
    for _ in range(epoch_count):
        permutation = torch.randperm(padded_block_count, generator=rng, device=rng.device)
        for padded_indices in permutation.split(blocks_per_minibatch):
            block_indices = padded_indices % block_count
            minibatch = map_tensors(partial(_select_blocks, block_indices=block_indices), blocks)
            is_original_block = padded_indices < block_count
            minibatch.is_valid.view(-1, block_size).logical_and_(is_original_block[:, None])
            yield minibatch


def _select_blocks(blocks: Tensor, block_indices: Tensor) -> Tensor:
    return blocks.index_select(0, block_indices).flatten(0, 1)


def _build_step_batch(rollout: RolloutBatch, advantage: Tensor, value_target: Tensor) -> TrainBatch:
    """Keep the rollout's rows where they are, and scatter the estimates to them."""
    row_count = rollout.train_row_count
    row_index = rollout.row_index[:-1].flatten()
    has_row = row_index >= 0
    # Steps without a row go to one extra element, which is dropped.
    destination_indices = torch.where(has_row, row_index, row_count)

    def scatter_to_rows(values: Tensor) -> Tensor:
        rows = values.new_zeros(row_count + 1)
        return rows.scatter_(0, destination_indices, values.flatten())[:row_count]

    return TrainBatch(
        inputs=map_tensors(lambda rows: rows[:row_count], rollout.inputs),
        action_mask=rollout.action_mask[:row_count],
        actions=rollout.actions[:row_count],
        log_prob=rollout.log_prob[:row_count],
        value=rollout.value[:row_count],
        advantage=scatter_to_rows(advantage),
        value_target=scatter_to_rows(value_target),
        is_valid=scatter_to_rows(has_row),
    )


def _build_sequence_batch(
    rollout: RolloutBatch, advantage: Tensor, value_target: Tensor
) -> TrainBatch:
    """Gather one sequence of `horizon` rows for each agent, including the steps when it is dead."""
    row_index = rollout.row_index[:-1]
    has_row = row_index >= 0
    # A step without a row is padded with a copy of the latest row before it.
    padded_row_index = row_index.flatten().cummax(0).values.clamp(min=0).view(row_index.shape)
    source_indices = padded_row_index.T.flatten()
    inputs = map_tensors(lambda rows: rows[source_indices], rollout.inputs)
    if inputs.agent_index is not None:
        # Padding is copied from other agents, but a whole sequence must have one role.
        agent_index = inputs.agent_index.view(has_row.T.shape)
        agent_index[:] = (agent_index * has_row.T).amax(1, keepdim=True)
    return TrainBatch(
        inputs=inputs,
        action_mask=rollout.action_mask[source_indices],
        actions=rollout.actions[source_indices],
        log_prob=rollout.log_prob[source_indices],
        value=rollout.value[source_indices],
        advantage=advantage.T.flatten(),
        value_target=value_target.T.flatten(),
        is_valid=has_row.T.flatten(),
        sequence_length=len(row_index),
    )
