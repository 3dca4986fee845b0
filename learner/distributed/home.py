"""Gives Ray's own processes a temporary home directory, and its workers the user's."""

import json
import os
from pathlib import Path

HOME_VARIABLE_NAMES = ("HOME", "USERPROFILE")
USER_HOME_VARIABLE_NAME = "FURBALL_USER_HOME"  # JSON: the driver's values of the variables above


def get_home_variables(home_directory: Path) -> dict[str, str]:
    """Return the environment variables that change the home, and record the current one."""
    user_values = {name: os.environ.get(name) for name in HOME_VARIABLE_NAMES}
    variables = dict.fromkeys(HOME_VARIABLE_NAMES, str(home_directory))
    return variables | {USER_HOME_VARIABLE_NAME: json.dumps(user_values)}


def restore_user_home() -> None:
    """In a worker of the private cluster, make `~` the user's home directory again."""
    for name, value in json.loads(os.environ.get(USER_HOME_VARIABLE_NAME, "{}")).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
