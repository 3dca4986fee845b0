def test_user_scenario_is_played(menu, user_assets):
    menu.click_widget("Scenarios")
    menu.select_list_item("Scenarios", user_assets["scenarios/my fight.toml"])

    menu.click_widget("Start")

    assert menu.wait_for_session().team.tolist() == [0, 0, 0, 1, 1, 1]  # blue mirrors red


def test_invalid_user_scenario_shows_its_error(menu, user_assets):
    menu.click_widget("Scenarios")

    menu.select_list_item("Scenarios", user_assets["scenarios/invalid.toml"])

    assert "unknown_key" in menu.screen.get_validation_error()
