"""Converts a player's pressed and held commands to one action per step."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ...kernels.air import heads, rules
from ...kernels.air.heads import FIRE, LOOK, SHARE, TARGET, THROTTLE, TURN
from ..envs.base import Snapshot

HUMAN_AGENT_INDEX = 0  # red's leader
MAX_QUEUED_COMMANDS = 4  # per head


class Command(NamedTuple):
    head_index: int
    choice: int


COMMANDS = {
    "afterburner": Command(THROTTLE, heads.AFTERBURNER),
    "airbrake": Command(THROTTLE, heads.AIRBRAKE),
    "turn left": Command(TURN, heads.LEFT),
    "turn right": Command(TURN, heads.RIGHT),
    "gun": Command(FIRE, heads.GUN),
    "missile": Command(FIRE, heads.RELEASE),
    "bomb": Command(FIRE, heads.RELEASE),
    "decoy": Command(FIRE, heads.DECOY),
    "lock aircraft": Command(TARGET, heads.NEAREST_AIRCRAFT),
    "lock ground target": Command(TARGET, heads.NEAREST_GROUND),
    "next target": Command(TARGET, heads.NEXT_CONTACT),
    "unlock": Command(TARGET, heads.UNLOCK),
}
LOOK_COMMANDS = {"look left": 1, "look right": -1}  # the change of the sector


class ManualController:
    """Tracks the keys of `COMMANDS` and `LOOK_COMMANDS` that a player presses and releases."""

    def __init__(self) -> None:
        self.look_sector = 0
        self.rejection_message = ""  # the last pressed command that was not legal, and the reason
        self._held_commands: list[str] = []
        self._queues = [deque[str](maxlen=MAX_QUEUED_COMMANDS) for _ in heads.HEAD_SIZES]

    def press_command(self, command: str) -> None:
        if command in self._held_commands:  # keyboard auto-repeat
            return
        self._held_commands.append(command)
        if command in LOOK_COMMANDS:
            self.look_sector = (self.look_sector + LOOK_COMMANDS[command]) % heads.SECTOR_COUNT
        else:
            self._queues[COMMANDS[command].head_index].append(command)

    def release_command(self, command: str) -> None:
        if command in self._held_commands:
            self._held_commands.remove(command)

    def reset(self) -> None:
        """Prepare for a new episode. Held commands stay held."""
        self.look_sector = 0
        for queue in self._queues:
            queue.clear()

    def compute_action(self, snapshot: Snapshot) -> np.ndarray:
        """Each head takes its oldest legal queued command, or else its newest legal held one.

        Target commands do not repeat while held. The lock is always shared with teammates.
        """
        action = np.zeros(len(heads.HEAD_SIZES), np.int32)
        action[LOOK] = self.look_sector
        action[SHARE] = heads.SHARE_LOCK
        for command in self._held_commands:
            if command in LOOK_COMMANDS:
                continue
            head_index, choice = COMMANDS[command]
            if head_index != TARGET and not get_rejection_reason(command, snapshot):
                action[head_index] = choice
        for head_index, queue in enumerate(self._queues):
            while queue:
                command = queue.popleft()
                reason = get_rejection_reason(command, snapshot)
                if not reason:
                    action[head_index] = COMMANDS[command].choice
                    break
                self.rejection_message = f"{command.capitalize()}: {reason}"
        return action


def get_rejection_reason(
    command: str, snapshot: Snapshot, unit_index: int = HUMAN_AGENT_INDEX
) -> str:
    """Return why `command` would have no effect, or "" if it would. The action mask decides."""
    head_index, choice = COMMANDS[command]
    is_legal = snapshot["legal"][unit_index, heads.HEAD_OFFSETS[head_index] + choice]
    if command in ("missile", "bomb"):
        # Both are the choice RELEASE, which drops a bomb if it can and launches a missile if not.
        bomb_reason = _get_bomb_rejection_reason(snapshot, unit_index)
        released_weapon = "missile" if bomb_reason else "bomb"
        if is_legal and command == released_weapon:
            return ""
        if command == "bomb":
            reason = bomb_reason
        else:
            reason = _get_missile_rejection_reason(snapshot, unit_index)
    else:
        reason = "" if is_legal else _get_mask_reason(command, snapshot, unit_index)
    if snapshot["over"] or not snapshot["alive"][unit_index]:
        return "out of the fight"
    return reason


def _compute_lock_distance(snapshot: Snapshot, unit_index: int) -> float:
    x = snapshot["lock_x"][unit_index] - snapshot["x"][unit_index]
    y = snapshot["lock_y"][unit_index] - snapshot["y"][unit_index]
    return abs(complex(x, y))


def _format_delay(cause: str, step_count: float) -> str:
    return f"{cause}, {abs(step_count) * rules.STEP_DURATION:.1f} s"


def _get_supply_reason(count: float, reload_steps: float) -> str:
    if not count:
        return "none aboard"
    return _format_delay("reloading", reload_steps) if reload_steps else ""


def _get_bomb_rejection_reason(snapshot: Snapshot, unit_index: int) -> str:
    reason = _get_supply_reason(snapshot["bombs"][unit_index], snapshot["reload"][unit_index])
    if reason:
        return reason
    locked_unit_id = snapshot["lock"][unit_index]
    if locked_unit_id < 0 or snapshot["flies"][locked_unit_id]:
        return "no ground lock"
    if _compute_lock_distance(snapshot, unit_index) >= rules.BOMB_RELEASE_RANGE:
        return "not over the target"
    return ""


def _get_missile_rejection_reason(snapshot: Snapshot, unit_index: int) -> str:
    """Assumes that RELEASE would not launch a missile."""
    reason = _get_supply_reason(snapshot["missiles"][unit_index], snapshot["reload"][unit_index])
    if reason:
        return reason
    if snapshot["lock"][unit_index] < 0:
        return "no lock"
    if not _get_bomb_rejection_reason(snapshot, unit_index):
        return "too close; bomb it"
    if snapshot["missile_fuel"][unit_index].all():
        return "two in the air"
    if _compute_lock_distance(snapshot, unit_index) >= snapshot["missile_range"][unit_index]:
        return "out of range"
    return "too far off the nose"


def _get_mask_reason(command: str, snapshot: Snapshot, unit_index: int) -> str:
    """Return why the action mask forbids `command`."""
    match command:
        case "gun":
            return "no target in reach" if snapshot["rounds"][unit_index] else "empty"
        case "decoy":
            decoy_count = snapshot["decoys"][unit_index]
            reason = _get_supply_reason(decoy_count, snapshot["decoy_reload"][unit_index])
            return reason or "no missile warning"
        case "afterburner" | "airbrake":
            return _format_delay("cooling", snapshot[command][unit_index])
        case "unlock":
            return "no lock"
        case _:
            return "none is known"
