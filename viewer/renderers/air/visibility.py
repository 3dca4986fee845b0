"""Decides which units to draw, given what the selected unit has detected.

The snapshot array `known[observer, unit]` is the freshness of a track: 1 while the unit is
detected, decaying to 0 when the track expires.
"""

import numpy as np

from ...graphics.scene import Scene

KNOWLEDGE_OVERLAY = "knowledge"  # dims undetected enemies
FOG_OVERLAY = "fog"  # hides undetected enemies, for manual control
# An aircraft with a fresher track is drawn at its true position, because detection flickers at
# long range.
VISIBLE_TRACK_FRESHNESS = 0.9
UNDETECTED_ALPHA = 0.3


def is_selected_unit_observing(scene: Scene) -> bool:
    """Return whether the frame has the selected unit's tracks. A final frame has none."""
    return bool(scene.frame["alive"][scene.selected_index]) and not scene.frame["over"]


def is_visibility_limited(scene: Scene) -> bool:
    has_overlay = KNOWLEDGE_OVERLAY in scene.overlays or FOG_OVERLAY in scene.overlays
    return has_overlay and is_selected_unit_observing(scene)


def compute_unit_alphas(scene: Scene) -> np.ndarray:
    """Return the opacity in [0, 1] with which to draw each unit."""
    frame = scene.frame
    if not is_visibility_limited(scene):
        return np.ones(len(frame["team"]))
    min_freshness = np.where(frame["flies"], VISIBLE_TRACK_FRESHNESS, 0)
    is_detected = frame["known"][scene.selected_index] > min_freshness
    is_friend = frame["team"] == frame["team"][scene.selected_index]
    undetected_alpha = UNDETECTED_ALPHA if KNOWLEDGE_OVERLAY in scene.overlays else 0.0
    return np.where(is_detected | is_friend | ~frame["alive"], 1, undetected_alpha)
