"""Plays a batch for the viewer, and records its episodes as replays."""
