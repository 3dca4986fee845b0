import sys
from pathlib import Path

import pytest

from furball.core import registry

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"


@pytest.fixture(autouse=True, scope="module")
def isolate_imported_games():
    """Make the examples importable, and undo the module's registered games and import paths."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_registered_games", {})
        patch.setattr(sys, "path", [*sys.path, str(EXAMPLES_DIRECTORY)])
        yield
