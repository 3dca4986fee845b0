"""The playback and manual-control screens, with their clock, camera and simulation thread."""
