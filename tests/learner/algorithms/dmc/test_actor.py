import numpy as np
import pytest
from support.off_policy import create_dmc_factory

from furball.kernels.doudizhu.features import LANDLORD_SEAT, SEAT_FEATURES
from furball.learner.algorithms.dmc.actor import Decisions, RolloutRequest, compute_targets

MAX_BOMB_COUNT = 14  # 13 ranks and the rocket


def create_decisions(seat, chosen_value, best_value):
    return Decisions(
        env_indices=np.array([0]),
        seats=np.array([seat]),
        chosen_values=np.array([chosen_value]),
        best_values=np.array([best_value]),
    )


@pytest.mark.parametrize(
    ("trace_decay", "expected_targets"),
    [
        # The landlord's first target gains the 0.2 that exploration cost in its second turn.
        (1, [0.5 + (1 - 0.3), -1, 0.8 + (1 - 0.8), 1]),
        (0.5, [0.5 + 0.5 * (0.9 - 0.3), -1, 0.8 + 0.5 * (1 - 0.8), 1]),
    ],
)
def test_targets_match_a_hand_calculation(trace_decay, expected_targets):
    final_rewards = np.array([[1, -1, -1]], np.float32)
    decisions_by_step = [
        create_decisions(seat=0, chosen_value=0.1, best_value=0.1),
        create_decisions(seat=1, chosen_value=-0.2, best_value=-0.2),
        create_decisions(seat=0, chosen_value=0.3, best_value=0.5),
        create_decisions(seat=0, chosen_value=0.8, best_value=0.8),
    ]

    targets = compute_targets(final_rewards, decisions_by_step, trace_decay)

    np.testing.assert_allclose(targets, expected_targets, rtol=1e-6)


@pytest.fixture(scope="module")
def greedy_batches():
    """Episodes without exploration or bootstrapping, by objective."""
    batches = {}
    for objective in ("wp", "adp"):
        factory = create_dmc_factory(objective=objective, gae_lambda=1.0, epsilon=0.0)
        request = RolloutRequest(
            weights=factory.create_dmc().export_weights(),
            seed=0,
            deal_count=400,
            noise_scale=0.0,
            has_evaluation=False,
        )
        batches[objective] = factory.create_actor().play_request(request)
    return batches


def get_target_magnitudes(batch):
    return set(np.abs(batch.targets).round(4).tolist())


def test_greedy_wp_targets_are_wins_or_losses(greedy_batches):
    assert get_target_magnitudes(greedy_batches["wp"]) == {1}


def test_greedy_adp_targets_are_stakes(greedy_batches):
    magnitudes = get_target_magnitudes(greedy_batches["adp"])

    assert magnitudes >= {1, 2, 4}
    assert magnitudes <= {2**bomb_count for bomb_count in range(MAX_BOMB_COUNT)}


@pytest.mark.parametrize("objective", ["wp", "adp"])
def test_every_seat_contributes_samples(greedy_batches, objective):
    seat_fractions = greedy_batches[objective].obs[:, SEAT_FEATURES].mean(axis=0)

    assert (seat_fractions > 0.2).all()


@pytest.mark.parametrize("objective", ["wp", "adp"])
def test_the_two_teams_have_opposite_targets(greedy_batches, objective):
    batch = greedy_batches[objective]
    is_landlord = batch.obs[:, SEAT_FEATURES].argmax(axis=1) == LANDLORD_SEAT

    assert batch.targets[is_landlord].mean() * batch.targets[~is_landlord].mean() < 0
