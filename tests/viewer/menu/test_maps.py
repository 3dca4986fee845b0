from pathlib import Path

import pytest

from furball.viewer.menu.home import HomeScreen


@pytest.mark.parametrize("mode", ["Deploy", "Spectate", "Fly"])
def test_stored_map_applies_to_mode(menu, mode):
    menu.click_widget("Maps")
    menu.tap_keys("down", "right", "right", "right", "return")  # the last card, Urban
    menu.select_option("Variant", 2)
    menu.click_widget("Done")

    menu.open_screen(HomeScreen())  # loads the preferences again
    menu.click_widget(mode)
    menu.click_widget("Start")
    menu.wait_for_session()

    assert menu.frame["map"] == "urban"
    assert menu.frame["variant"] == 2


def test_map_choice_is_stored_under_released_keys(menu):
    menu.click_widget("Maps")
    menu.click_widget("Coastal")
    menu.select_option("Variant", 0)

    menu.tap_keys("escape")

    assert Path("menu.toml").read_text() == 'map = "coastal"\nvariant = 0\n'


def test_user_map_is_played(menu, user_assets):
    menu.click_widget("Maps")
    menu.select_option("Map", user_assets["maps/isle.png"])
    menu.click_widget("Done")

    menu.click_widget("Deploy")
    menu.click_widget("Start")
    menu.wait_for_session()

    assert menu.frame["map"] == "isle"


def test_invalid_user_map_shows_its_error(menu, user_assets):
    menu.click_widget("Maps")

    menu.select_option("Map", user_assets["maps/invalid.toml"])

    assert "unknown_key" in menu.screen.get_validation_error()
