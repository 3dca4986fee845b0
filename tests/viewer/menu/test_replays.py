from pathlib import Path


def test_saved_episode_opens_from_list(menu):
    menu.click_widget("Spectate")
    menu.click_widget("Start")
    menu.wait_for_session()
    menu.advance_steps(3)
    menu.tap_keys("k", "escape", "escape")

    menu.click_widget("Replays")
    menu.tap_keys("return")

    assert menu.screen.clock.replay.policy_names == ("champion", "ace")
    assert len(menu.screen.clock.replay) == 4  # the initial frame and 3 steps


def test_damaged_replay_is_reported(menu):
    Path("replays").mkdir()
    Path("replays/bad.replay").write_text("invalid")

    menu.click_widget("Replays")
    menu.tap_keys("return")

    assert menu.screen.title == "Replays"
    assert "damaged" in menu.window.message
