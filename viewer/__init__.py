"""Renders replays with pygame, to a window or a file, and writes reports. It has no game rules."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
