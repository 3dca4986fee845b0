import shutil

import pygame
from support.runs import TEAM_OPTIONS, copy_run

from furball.core.air.units import AIRCRAFT_TYPES


def start_match(menu):
    """Press Enter, and return the env of the match that starts."""
    menu.tap_keys("return")
    return menu.wait_for_session()


def test_deploy_offers_every_aircraft_type(menu):
    menu.click_widget("Deploy")

    assert list(menu.get_widget("Red: Type").options) == AIRCRAFT_TYPES.list_names()


def test_deploy_starts_fleet_chosen_by_keyboard(menu):
    menu.click_widget("Deploy")
    menu.tap_keys("left")  # Type: the one before standard
    menu.tap_keys("down", "right", "right")  # Count: from 4 to 8
    menu.tap_keys("tab", "right")  # Formation: the one after finger_four
    menu.tap_keys("down", "left")  # Aggression: from 0.5 to 0.4
    menu.post_event(pygame.KEYDOWN, key=pygame.K_TAB, mod=pygame.KMOD_SHIFT)
    menu.post_key_up("tab")
    menu.tap_keys("left", "left")  # Formation again: the one before finger_four

    red, _ = start_match(menu).scenario.teams

    assert red.aircraft_types == ["speedy"] * 8
    assert red.formations == ("box",)
    assert red.aggression == (0.4, 0.4)


def test_deploy_starts_fleet_chosen_by_mouse(menu):
    menu.click_widget("Deploy")
    menu.select_option("Blue: Type", "jet")
    menu.select_option("Blue: Count", 3)
    menu.select_option("Blue: Formation", "box")
    menu.select_option("Blue: Aggression", 1)
    menu.select_option("Blue: Pilot", "runs/mine")

    _, blue = start_match(menu).scenario.teams

    assert blue.aircraft_types == ["jet"] * 3
    assert blue.formations == ("box",)
    assert blue.aggression == (1, 1)
    assert menu.screen.clock.replay.policy_names == ("champion", "mine")


def test_deploy_keeps_choices_after_match(menu):
    menu.click_widget("Deploy")
    menu.select_option("Blue: Type", "jet")
    start_match(menu)

    menu.tap_keys("escape")

    assert menu.get_widget("Blue: Type").value == "jet"


def test_unusable_policy_blocks_start(menu):
    menu.click_widget("Deploy")
    menu.select_option("Red: Pilot", "runs/broken")

    menu.click_widget("Start")
    menu.tap_keys("return")

    assert menu.screen.title == "Deploy"
    assert "damaged" in menu.screen.get_validation_error()


def test_policy_deleted_before_start_is_reported_on_form(menu):
    menu.click_widget("Deploy")
    menu.select_option("Red: Pilot", "runs/mine")
    shutil.rmtree("runs/mine")

    menu.click_widget("Start")
    menu.wait_until(lambda: "runs/mine" in menu.window.message)

    assert menu.screen.title == "Deploy"


def test_deploy_starts_user_aircraft(menu, user_assets):
    menu.click_widget("Deploy")
    menu.select_option("Red: Type", user_assets["aircraft/kestrel.toml"])

    start_match(menu)

    assert menu.frame["type"][0] == "kestrel"


def test_invalid_user_aircraft_shows_its_error(menu, user_assets):
    menu.click_widget("Deploy")

    menu.select_option("Red: Type", user_assets["aircraft/invalid.toml"])

    assert "unknown_key" in menu.screen.get_validation_error()


def test_spectate_starts_policies_from_scrolled_lists(menu):
    menu.click_widget("Spectate")
    menu.select_list_item("Red", "runs/more-6")
    menu.tap_keys("page up", "page down")
    menu.scroll_wheel(menu.get_widget_pixel("Blue"), -100)  # to the end of the list
    menu.click_widget("Blue", y_fraction=0.95)  # the last row

    menu.click_widget("Start")
    menu.wait_for_session()

    assert menu.screen.clock.replay.policy_names == ("more-6", "more-7")


def test_spectate_plays_the_scenario_of_a_run(menu, short_run):
    copy_run(short_run, "runs/team", **TEAM_OPTIONS)
    menu.click_widget("Spectate")
    menu.select_list_item("Red", "runs/team")

    assert start_match(menu).team.tolist() == [0, 0, 1, 1]


def test_fly_offers_only_scripted_wingmen(menu):
    menu.click_widget("Fly")

    options = menu.get_widget("You: Their pilot").options
    assert "air/ace" in options
    assert "air/champion" not in options


def test_fly_starts_chosen_teams(menu):
    menu.click_widget("Fly")
    menu.select_option("You: Type", "heavy")
    menu.select_option("You: Wingmen", 2)
    menu.select_option("Enemy: Type", "jet")
    menu.select_option("Enemy: Count", 2)
    menu.select_option("Ground targets", True)

    start_match(menu)

    assert menu.frame["type"][:6].tolist() == ["heavy", "heavy", "heavy", "jet", "jet", "building"]
    assert menu.screen.clock.replay.policy_names == ("you", "cadet")
