import pygame
import pytest

from furball.core import UserError
from furball.core.storage.replay import Replay
from furball.viewer.graphics.scene import Scene
from furball.viewer.renderers import air, particles
from furball.viewer.renderers.registry import get_renderer, render_scene


def test_builtin_game_uses_module_of_its_name():
    assert get_renderer("air") is air.RENDERER


# "caption" is a module of the renderers package that is not a game.
@pytest.mark.parametrize("game", ["spread", "my_package:make_env", "caption"])
def test_game_without_renderer_is_drawn_as_particles(game):
    assert get_renderer(game) is particles.RENDERER


def test_missing_snapshot_array_is_named_in_error(duel_replay):
    snapshot = {name: array for name, array in duel_replay[0].items() if name != "outline"}
    scene = Scene(Replay("air", ("red", "blue"), snapshot), time=0)

    with pytest.raises(UserError, match="no array 'outline'"):
        render_scene(pygame.Surface((100, 100)), scene)
