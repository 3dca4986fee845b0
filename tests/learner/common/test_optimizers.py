import pytest
import torch

from furball.core import UserError
from furball.learner.common.device import DeviceSpec
from furball.learner.common.optimizers import MuonWithAdam, ParameterGroup
from furball.learner.config.sections import OptimizerConfig


def create_optimizer(names):
    """Return parameters of one shape, and their optimizer. Muon updates the one named "hidden"."""
    parameters = {name: torch.ones(3, 3, requires_grad=True) for name in names}
    group = ParameterGroup(parameters, muon_parameters=[parameters["hidden"]])
    device_spec = DeviceSpec(torch.device("cpu"), torch.float32)
    return parameters, MuonWithAdam([group], OptimizerConfig(), device_spec)


def take_step(parameters, optimizer, seed):
    rng = torch.Generator().manual_seed(seed)
    for name in sorted(parameters):
        parameters[name].grad = torch.randn(3, 3, generator=rng)
    optimizer.step(learning_rate_scale=1)


def test_state_is_keyed_by_parameter_name_before_the_first_step():
    _, optimizer = create_optimizer(["hidden", "output"])

    state = optimizer.state_dict()

    assert {name: set(arrays) for name, arrays in state.items()} == {
        "hidden": {"momentum_buffer"},
        "output": {"step", "exp_avg", "exp_avg_sq"},
    }


def test_state_loads_into_parameters_in_another_order():
    parameters, optimizer = create_optimizer(["first", "hidden", "second"])
    take_step(parameters, optimizer, seed=0)
    reordered_parameters, reordered_optimizer = create_optimizer(["second", "first", "hidden"])
    for name, parameter in parameters.items():
        reordered_parameters[name].data.copy_(parameter.data)

    reordered_optimizer.load_state_dict(optimizer.state_dict())
    take_step(parameters, optimizer, seed=1)
    take_step(reordered_parameters, reordered_optimizer, seed=1)

    torch.testing.assert_close(reordered_parameters, parameters, atol=0, rtol=0)


def test_state_without_a_parameter_is_refused():
    _, saved_optimizer = create_optimizer(["hidden", "output"])
    _, optimizer = create_optimizer(["hidden", "renamed"])

    with pytest.raises(UserError, match="no optimizer state for the parameter renamed"):
        optimizer.load_state_dict(saved_optimizer.state_dict())
