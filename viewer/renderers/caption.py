"""The caption over every game: the policies, their living agents, the clock and the result."""

import numpy as np

from ..graphics import colors
from ..graphics.scene import Scene
from ..graphics.text import MULTIPLICATION_SIGN
from ..graphics.ui_painter import UiPainter
from .registry import get_renderer

CAPTION_HEIGHT = 36
CAPTION_MARGIN = 14
MAX_POLICY_NAME_LENGTH = 22


def draw_caption(painter: UiPainter, scene: Scene) -> None:
    agent_teams = scene.frame["team"][: scene.agent_count]
    team_indices = np.unique(agent_teams).tolist()
    painter.darken_rect((0, 0, painter.bounds.width, CAPTION_HEIGHT))
    for team_index in team_indices:
        _draw_team_label(painter, scene, agent_teams, team_index)
    _draw_clock(painter, scene)
    if not scene.has_winner:
        for team_index in team_indices:
            mean_return = scene.frame["earned"][agent_teams == team_index].mean()
            x, anchor = _get_team_alignment(painter, team_index)
            painter.draw_text(f"return {mean_return:.2f}", (x, 54), 16, anchor=anchor)
    elif scene.has_episode_ended:
        _draw_result_banner(painter, scene)


def _get_team_alignment(painter: UiPainter, team_index: int) -> tuple[float, str]:
    """Return the x and the anchor of a team's text: left for team 0, right for team 1."""
    if team_index == 0:
        return CAPTION_MARGIN, "midleft"
    return painter.bounds.right - CAPTION_MARGIN, "midright"


def _draw_team_label(
    painter: UiPainter, scene: Scene, agent_teams: np.ndarray, team_index: int
) -> None:
    is_alive = scene.frame["alive"][: scene.agent_count]
    alive_count = np.count_nonzero(is_alive[agent_teams == team_index])
    policy_name = scene.replay.policy_names[team_index][-MAX_POLICY_NAME_LENGTH:]
    is_competitive = agent_teams.any() or scene.has_winner
    x, anchor = _get_team_alignment(painter, team_index)
    painter.draw_text(
        f"{policy_name}  {MULTIPLICATION_SIGN}{alive_count}",
        (x, CAPTION_HEIGHT / 2),
        17,
        colors.TEAM_COLORS[team_index] if is_competitive else colors.WHITE,
        anchor=anchor,
        is_bold=True,
        max_width=painter.bounds.width / 3,
    )


def _draw_clock(painter: UiPainter, scene: Scene) -> None:
    frame = scene.frame
    elapsed_seconds = (frame["step"] - 1 + scene.blend_fraction) * frame["decision"]
    text = f"{frame.get('map', '')}   {max(elapsed_seconds, 0):.1f} s".replace("_", " ")
    position = (painter.bounds.centerx, CAPTION_HEIGHT / 2)
    painter.draw_text(text, position, 15, colors.LIGHT_GRAY, anchor="center")


def _draw_result_banner(painter: UiPainter, scene: Scene) -> None:
    winner_index = int(scene.frame["winner"])
    if winner_index < 0:
        message = "Draw"
        color = colors.WHITE
    else:
        message = get_renderer(scene.replay.game).win_messages[winner_index]
        color = colors.TEAM_COLORS[winner_index]
    center_x = painter.bounds.centerx
    painter.darken_rect((center_x - 160, 64, 320, 56))
    painter.draw_text(message, (center_x, 92), 32, color, anchor="center", is_bold=True)
