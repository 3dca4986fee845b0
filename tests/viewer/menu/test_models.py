import shutil

import pytest

from furball.viewer.menu.home import HomeScreen


def set_default_policy(menu, name):
    menu.click_widget("Models")
    menu.select_list_item("Models", name)
    menu.tap_keys("return")


def test_unusable_policy_cannot_become_default(menu):
    set_default_policy(menu, "runs/broken")

    assert menu.get_widget("Models").starred_value == "air/champion"


@pytest.mark.parametrize("mode", ["Deploy", "Spectate", "Fly"])
def test_stored_default_policy_applies_to_mode(menu, mode):
    set_default_policy(menu, "runs/mine")

    menu.open_screen(HomeScreen())  # loads the preferences again
    menu.click_widget(mode)
    menu.click_widget("Start")
    menu.wait_for_session()

    assert "mine" in menu.screen.clock.replay.policy_names


def test_deleted_default_policy_is_reported(menu):
    set_default_policy(menu, "runs/mine")
    menu.tap_keys("escape")
    shutil.rmtree("runs/mine")

    menu.click_widget("Spectate")

    assert "mine" in menu.screen.get_validation_error()
