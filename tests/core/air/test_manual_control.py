import numpy as np
import pytest
from support.air_replay import STRIKE_AIRCRAFT_COUNT, record_strike_replay

from furball.core import load_policy, make
from furball.core.air.manual_control import COMMANDS, ManualController, get_rejection_reason
from furball.kernels.air.heads import FIRE, HEAD_OFFSETS


@pytest.mark.parametrize(
    ("command", "event"),
    [("missile", "launched"), ("bomb", "bombed"), ("gun", "fired"), ("decoy", "decoyed")],
)
def test_a_command_is_accepted_exactly_when_the_game_executes_it(command, event):
    """The scripted pilots' choices in a replay show when the game executes each command."""
    replay = record_strike_replay()
    head_index, choice = COMMANDS[command]
    choice_index = HEAD_OFFSETS[head_index] + choice
    executed_count = 0
    for frame_index in range(len(replay) - 1):
        snapshot = replay[frame_index]
        is_alive = snapshot["alive"][:STRIKE_AIRCRAFT_COUNT]
        for unit_index in np.flatnonzero(snapshot["chosen"][:, choice_index] & is_alive):
            is_accepted = not get_rejection_reason(command, snapshot, unit_index)
            is_executed = replay.get_column(event)[frame_index + 1, unit_index]
            assert is_accepted == is_executed
            executed_count += is_executed
    assert executed_count > 0


def hold_command(command):
    """Return the snapshots of a strike in which `veteran` steers while `command` is held."""
    env = make("air", stage=1)
    veteran = load_policy("veteran")
    controller = ManualController()
    controller.press_command(command)
    snapshots = []
    step = env.reset()
    for _ in range(400):
        snapshots.append(env.snapshot(0) | {"legal": step.mask[0].copy()})
        actions = veteran.act(step.obs, step.mask)
        actions[0, 0, FIRE] = controller.compute_action(snapshots[-1])[FIRE]
        step = env.step(actions)
    return snapshots


@pytest.mark.parametrize(
    ("command", "expected_event"), [("missile", "launched"), ("bomb", "bombed")]
)
def test_holding_one_weapon_never_releases_the_other(command, expected_event):
    snapshots = hold_command(command)
    events = [
        event
        for event in ("launched", "bombed")
        if any(snapshot[event][0] for snapshot in snapshots)
    ]
    assert events == [expected_event]


@pytest.mark.parametrize(
    ("command", "expected_reason"), [("missile", "no lock"), ("bomb", "not over the target")]
)
def test_a_rejected_command_has_a_reason(command, expected_reason):
    reasons = {get_rejection_reason(command, snapshot) for snapshot in hold_command(command)}
    assert expected_reason in {reason.partition(",")[0] for reason in reasons}
