import pytest
from support.commands import run_command, run_failing_command, run_json_command

FORMATIONS_COMMAND = "tournament air rookie ace --formations --games 2"
FORMATION_COUNT = 10


@pytest.fixture(scope="module")
def formations_result():
    return run_json_command(FORMATIONS_COMMAND)


@pytest.fixture(scope="module")
def formations_output():
    return run_command(FORMATIONS_COMMAND)


def test_each_formation_gets_the_episode_count(formations_result):
    assert len(formations_result["win_rate_by_variant"]) == FORMATION_COUNT
    assert formations_result["games_per_pair"] == 2 * FORMATION_COUNT


def test_stronger_policy_is_ranked_first(formations_result):
    assert [standing["policy"] for standing in formations_result["standings"]] == ["ace", "rookie"]


@pytest.mark.parametrize(
    "expected_text", ["95% interval", "each row against each column", "finger_four"]
)
def test_output_has_all_three_tables(formations_output, expected_text):
    assert expected_text in formations_output


def test_formations_conflicts_with_a_teams_formation():
    message = run_failing_command(f"{FORMATIONS_COMMAND} --red-formation finger_four")

    assert "remove --red-formation" in message
