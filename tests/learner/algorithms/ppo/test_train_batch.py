import pytest
import torch
from support.ppo import collect_train_batch, create_small_learner

from furball.learner.algorithms.ppo.train_batch import iterate_minibatches

SAMPLE_COUNT = 160  # not a multiple of the block size, so the batch has padding


@pytest.fixture(scope="module")
def batch():
    return collect_train_batch(create_small_learner(rollout=SAMPLE_COUNT))


@pytest.mark.parametrize("minibatch_size", [1, 100, 512, 10**6])
def test_each_epoch_uses_every_sample_once(batch, minibatch_size):
    numbered_batch = batch._replace(value_target=torch.arange(len(batch.is_valid)))

    minibatches = iterate_minibatches(
        numbered_batch, minibatch_size, epoch_count=2, rng=torch.Generator()
    )

    row_numbers = [minibatch.value_target[minibatch.is_valid] for minibatch in minibatches]
    assert torch.cat(row_numbers).bincount().tolist() == [2] * SAMPLE_COUNT


def test_all_minibatches_have_one_size(batch):
    minibatches = iterate_minibatches(batch, 100, epoch_count=1, rng=torch.Generator())

    assert {len(minibatch.is_valid) for minibatch in minibatches} == {100}
