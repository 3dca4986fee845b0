"""The panels that every game shares: the loading indicator, the score and the action chart."""

import math

import numpy as np
import pygame
from pygame import FRect

from ..graphics import colors
from ..graphics.scene import Scene
from ..graphics.text import format_label
from ..graphics.ui_painter import PANEL_CONTENT_WIDTH, UiPainter
from .playback_clock import PlaybackClock
from .simulation_worker import NO_WINNER, SimulationWorker

HEADER_HEIGHT = 76
ACTION_HEAD_HEIGHT = 54
MAX_BAR_HEIGHT = 23  # of a choice with probability 1


def draw_loading_indicator(painter: UiPainter, viewport: FRect) -> None:
    x, y = viewport.center
    for dot_index in range(3):
        bounce_height = 8 * max(math.sin(pygame.time.get_ticks() / 160 - dot_index), 0)
        painter.draw_box((x - 25 + 20 * dot_index, y - 40 - bounce_height, 10, 10), colors.GOLD)
    painter.draw_text("Getting ready", (x, y), 20, anchor="center")
    painter.draw_text(
        "The first start compiles the game.", (x, y + 30), 14, colors.LIGHT_GRAY, anchor="center"
    )


def draw_header(painter: UiPainter, clock: PlaybackClock) -> None:
    """Draw a live session's score or a replay's frame counter, in HEADER_HEIGHT layout units."""
    if clock.worker:
        _draw_score(painter, clock.worker)
    else:
        frame_index = min(int(clock.time), clock.last_frame_index)
        counter = f"frame {frame_index} of {clock.last_frame_index}"
        painter.draw_text("Replay", (0, 14), 22, is_bold=True)
        painter.draw_text(counter, (0, 42), 13, colors.LIGHT_GRAY)
    painter.draw_divider(0, 64, PANEL_CONTENT_WIDTH)


def _draw_score(painter: UiPainter, worker: SimulationWorker) -> None:
    env = worker.session.env
    win_counts = worker.win_counts
    width = PANEL_CONTENT_WIDTH
    if env.has_winner:
        draws = f"{win_counts[NO_WINNER]} drawn"
        painter.draw_text(str(win_counts[0]), (0, 16), 30, colors.RED_TEAM, is_bold=True)
        painter.draw_text(draws, (width / 2, 18), 14, colors.LIGHT_GRAY, anchor="center")
        painter.draw_text(
            str(win_counts[1]), (width, 16), 30, colors.BLUE_TEAM, anchor="midright", is_bold=True
        )
    else:
        painter.draw_text(f"Round {win_counts.total() + 1}", (0, 14), 22, is_bold=True)
    env_label = f"env {worker.env_index:,} of {env.num_envs:,}   seed {env.seed}"
    painter.draw_text(env_label, (0, 46), 13, colors.LIGHT_GRAY, max_width=width)


def draw_action_probabilities(painter: UiPainter, scene: Scene) -> None:
    """Draw one bar chart for each action head of the selected agent, if it acts in this frame."""
    frame = scene.frame
    agent_index = scene.selected_index
    has_probabilities = agent_index < len(frame.get("odds", ()))
    if not has_probabilities or not frame["alive"][agent_index] or frame["over"]:
        return
    painter.draw_text("Next action and its probability", (0, 20), 13, colors.LIGHT_GRAY)
    head_offsets = np.cumsum(frame["heads"])[:-1]
    head_choice_indices = np.split(np.arange(len(frame["choice_names"])), head_offsets)
    heads = zip(frame["head_names"], head_choice_indices, strict=False)
    for head_index, (head_name, choice_indices) in enumerate(heads):
        y = 48 + ACTION_HEAD_HEIGHT * head_index
        painter.draw_text(format_label(head_name), (0, y), 14, colors.LIGHT_GRAY)
        _draw_choice_bars(painter, scene, choice_indices, y)


def _draw_choice_bars(
    painter: UiPainter, scene: Scene, choice_indices: np.ndarray, y: float
) -> None:
    """Draw a bar for each choice of a head. Legal choices are underlined; the action is gold."""
    frame = scene.frame
    agent_index = scene.selected_index
    column_width = PANEL_CONTENT_WIDTH / len(choice_indices)
    bar_width = max(column_width - 3, 1)
    baseline_y = y + 35
    for column, choice_index in enumerate(choice_indices):
        probability = float(frame["odds"][agent_index, choice_index])
        is_chosen = frame["chosen"][agent_index, choice_index]
        is_legal = frame["legal"][agent_index, choice_index]
        if is_chosen:
            label = f"{frame['choice_names'][choice_index]}  {probability:.0%}"
            painter.draw_text(label, (PANEL_CONTENT_WIDTH, y), 14, anchor="midright")
        x = column * column_width
        bar_height = MAX_BAR_HEIGHT * probability
        underline_color = colors.DARK_GRAY if is_legal else colors.PANEL
        bar_color = colors.GOLD if is_chosen else colors.LIGHT_GRAY
        painter.draw_box((x, baseline_y, bar_width, 2), underline_color, radius=0)
        painter.draw_box((x, baseline_y - bar_height, bar_width, bar_height), bar_color, radius=0)
