"""What the algorithms share: devices, optimizers, schedules, statistics and timing."""
