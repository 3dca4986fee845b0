from support.ppo import collect_train_batch, create_small_learner, run_iterations

from furball.core import load_policy
from furball.kernels.air.heads import FIRE, HEAD_OFFSETS, HEAD_SIZES


def measure_teacher_agreement(bc_coef):
    """Return how often a trained policy fires as `veteran` would, when it can fire at all."""
    learner = create_small_learner(bc_coef=bc_coef, options={"stage": 2})
    run_iterations(learner, 40)
    batch = collect_train_batch(learner)
    obs = batch.inputs.obs.numpy()
    action_mask = batch.action_mask.numpy()
    teacher_choices = load_policy("veteran").act(obs[None], action_mask[None])[0, :, FIRE]
    fire_mask = action_mask[:, HEAD_OFFSETS[FIRE] : HEAD_OFFSETS[FIRE] + HEAD_SIZES[FIRE]]
    can_fire = fire_mask[:, 1:].any(axis=1)  # choice 0 holds fire, and is always legal
    return (batch.actions[:, FIRE].numpy() == teacher_choices)[can_fire].mean()


def test_behavior_cloning_teaches_when_to_fire():
    assert measure_teacher_agreement(bc_coef=5) > measure_teacher_agreement(bc_coef=0) + 0.15
