"""The file formats: policies, checkpoints, replays, metrics and run directories."""
