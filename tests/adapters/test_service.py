import json

import pytest
from fastapi.testclient import TestClient

from furball.adapters.service import MAX_REQUEST_BYTES, create_service
from furball.core import load_policy

# The pair of tens is the only move that beats the pair of nines.
POSITION = {"seat": "landlord_down", "hand": "4466789TTJQKA2R", "history": ["33", "55", "", "99"]}
JSON_HEADERS = {"Content-Type": "application/json"}
ENDGAME_HISTORY = ["3456789TJQKA", "", "", "34567", "", ""]  # the landlord has 3 of 20 cards left


@pytest.fixture(scope="module")
def client():
    return TestClient(create_service(load_policy("doudizhu/champion"), "champion"))


def request_moves(client, position):
    """Return the best move, followed by the alternatives."""
    response = client.post("/v1/move", json=position)
    assert response.status_code == 200, response.text
    best_move = response.json()
    alternatives = best_move.pop("alternatives")
    return [best_move, *alternatives]


def test_response_has_every_legal_move(client):
    moves = request_moves(client, POSITION | {"bottom": "7QB"})

    assert sorted(move["move"] for move in moves) == ["", "TT"]


def test_moves_are_in_order_of_decreasing_value(client):
    best_move, other_move = request_moves(client, POSITION | {"bottom": "7QB"})

    assert 1 >= best_move["value"] >= other_move["value"] >= -1


def test_health_names_the_policy(client):
    assert client.get("/health").json() == {"status": "ok", "policy": "champion"}


def test_docs_page_is_served(client):
    assert client.get("/docs").status_code == 200


def test_openapi_example_is_a_valid_position(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    (example,) = schemas["Position"]["examples"]

    assert client.post("/v1/move", json=example).status_code == 200


def test_openapi_operation_ids_are_stable(client):
    paths = client.get("/openapi.json").json()["paths"]

    assert paths["/health"]["get"]["operationId"] == "health_health_get"
    assert paths["/v1/move"]["post"]["operationId"] == "move_v1_move_post"


def test_winning_move_is_ranked_first(client):
    position = {"seat": "landlord", "hand": "222", "history": ENDGAME_HISTORY}

    best_move, *_ = request_moves(client, position)

    assert best_move["move"] == "222"
    assert best_move["value"] > 0.8


def test_spelling_does_not_change_the_response(client):
    respelled_position = {
        "seat": " Landlord Down",
        "hand": "r 2 a k q j 10 10 9,8,7 66 \uff14\uff14",  # with fullwidth fours
        "history": ["3 3", "55 ", "Pass", "99"],
    }

    assert request_moves(client, respelled_position) == request_moves(client, POSITION)


def test_history_accepts_both_jokers_as_kickers(client):
    position = {"seat": "landlord_down", "hand": "5555 67 89TJQKA2 678", "history": ["3333BR"]}

    moves = request_moves(client, position)

    # Only a pass, or a move with all four fives, can follow four threes with kickers.
    assert {move["move"].count("5") for move in moves} <= {0, 4}


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"seat": "farmer"}, "unknown seat"),
        ({"seat": "landlord"}, "landlord_down's turn"),
        ({"hand": "4466789TTJQKA2X"}, "hand: 'X' is not a card"),
        ({"hand": "4466789TTJQKA2"}, "holds 15; the hand has 14"),
        ({"hand": "4466999TTJQKA2R"}, "5 of 9"),
        ({"hand": "4" * 16}, "a deck has 4 of 4"),
        ({"hand": 44}, "hand: Input should be a valid string"),
        ({"hand": "\ud800"}, "not a card"),
        ({"history": ["34"]}, "history[0]: 34 is not a move"),
        ({"history": [""]}, "cannot pass"),
        ({"history": ["33", "", "", ""]}, "history[3]: landlord leads"),
        ({"history": ["55", "33", "", "99"]}, "33 does not beat 55"),
        ({"history": ["33", "5", "", "99"]}, "5 does not beat 33"),
        ({"history": [*ENDGAME_HISTORY, "222"]}, "the game is over"),
        ({"history": [*ENDGAME_HISTORY, "2222"]}, "more than were dealt"),
        ({"history": ["33", "", ""] * 3}, "6 of 3"),
        ({"history": [""] * 200}, "at most 162"),
        ({"history": "33"}, "history: Input should be a valid list"),
        ({"bottom": "7Q"}, "three extra cards"),
        ({"bottom": "7QR"}, "cannot have been given 7QR"),
        ({"botom": "7QB"}, "botom"),
    ],
)
def test_invalid_position_is_rejected_with_its_cause(client, overrides, expected_message):
    body = json.dumps(POSITION | overrides)  # escapes the lone surrogate, which `json=` rejects

    response = client.post("/v1/move", content=body, headers=JSON_HEADERS)

    assert response.status_code == 422
    assert expected_message in response.json()["detail"]


def test_malformed_json_is_rejected(client):
    response = client.post("/v1/move", content="{", headers=JSON_HEADERS)

    assert response.status_code == 422
    assert "JSON object" in response.json()["detail"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_oversized_body_is_rejected(client, is_chunked):
    chunks = [b" " * MAX_REQUEST_BYTES, b" "]
    body = iter(chunks) if is_chunked else b"".join(chunks)

    assert client.post("/v1/move", content=body, headers=JSON_HEADERS).status_code == 413
