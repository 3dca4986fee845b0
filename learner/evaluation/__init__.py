"""Periodic evaluation of the current policy on fresh episodes, during training."""
