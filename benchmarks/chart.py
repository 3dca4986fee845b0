"""Draws the bar chart of speeds."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

FURBALL_COLOR = "#e8643a"
BASELINE_COLOR = "#8b95a3"


def draw_chart(panels: dict[str, dict[str, float]], output_path: Path) -> None:
    """Draw one panel per entry of `panels`, which maps a title to agent-steps/s by bar label."""
    figure = Figure(figsize=(10, 2.9), layout="constrained")
    max_bar_count = max(len(speeds) for speeds in panels.values())
    for axes, (title, speeds) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        labels = list(speeds)
        colors = [
            FURBALL_COLOR if label.startswith("Furball") else BASELINE_COLOR for label in labels
        ]
        bars = axes.barh(labels, [speed / 1e6 for speed in speeds.values()], color=colors)
        axes.bar_label(bars, fmt="{:.3g}M", padding=3)
        axes.set_title(f"{title}: agent-steps/s, one core", loc="left", fontsize=10, weight="bold")
        axes.set(xticks=[], xmargin=0.16, ylim=(max_bar_count - 0.4, -0.6))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    # A fixed salt and no date make the SVG identical for identical speeds.
    with rc_context({"svg.hashsalt": "furball"}):
        figure.savefig(output_path, metadata={"Date": None})
