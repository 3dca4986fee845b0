import numpy as np
import pytest
from support.device_envs import create_pair, play_both
from support.training import DEVICES

from furball.learner.collection.critic_state import CriticStateEncoder
from furball.learner.collection.device_critic_state import DeviceCriticStateEncoder


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_agent_specific", [True, False])
@pytest.mark.parametrize(
    ("case_name", "is_pooled"), [("air", True), ("spread", False), ("micro", False)]
)
def test_features_equal_those_of_the_cpu(device, is_agent_specific, case_name, is_pooled):
    cpu_env, device_env, policy = create_pair(device, case_name)
    for _ in play_both(cpu_env, device_env, policy, step_count=30):
        pass
    encoder = CriticStateEncoder(cpu_env, is_agent_specific, is_pooled)

    actual = DeviceCriticStateEncoder(encoder, device_env).encode_state()

    expected = encoder.encode_state(cpu_env, np.arange(cpu_env.num_envs * len(cpu_env.team)))
    np.testing.assert_allclose(actual.flatten(0, 1).cpu(), expected, atol=1e-3)
