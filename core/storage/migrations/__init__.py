"""Converts format-1 run configs, settings, metrics and checkpoints when they are read."""

from .checkpoint import migrate_checkpoint
from .metrics import RENAMED_METRICS, migrate_metrics_row
from .settings import (
    RENAMED_SETTINGS,
    RUN_CONFIG_FORMAT,
    get_format1_setting_name,
    migrate_run_config,
    migrate_setting_name,
    migrate_settings,
    reject_renamed_setting,
)

__all__ = [
    "RENAMED_METRICS",
    "RENAMED_SETTINGS",
    "RUN_CONFIG_FORMAT",
    "get_format1_setting_name",
    "migrate_checkpoint",
    "migrate_metrics_row",
    "migrate_run_config",
    "migrate_setting_name",
    "migrate_settings",
    "reject_renamed_setting",
]
