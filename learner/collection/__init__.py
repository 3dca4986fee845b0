"""Rollout collection: running the learner's policy in the envs, and recording the results."""
