"""The HTTP API of `furball serve`, which ranks the legal moves of a Dou Dizhu position.

The class names and docstrings of the models below appear in the OpenAPI schema.
"""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Request, status
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from ..core.common.errors import UserError
from ..core.doudizhu.cards import get_move_kind, move_text
from ..core.doudizhu.players import Player
from ..core.doudizhu.position import position

MAX_REQUEST_BYTES = 16_384
MAX_ALTERNATIVE_COUNT = 5
MAX_ERROR_LENGTH = 300  # characters; a message can quote the request
EXAMPLE_POSITION: dict[str, Any] = {
    "seat": "landlord_down",
    "hand": "4466789TJQKA22R",
    "history": ["33", "55", "", "99"],
    "bottom": "7QB",
}
_VALUE_DESCRIPTION = (
    "The expected outcome, from -1 (a certain loss) to 1 (a certain win). For a policy trained "
    "with the adp objective, the expected points in stakes."
)


class Position(BaseModel):
    """Cards are `3456789TJQKA2BR`, where B and R are the jokers, in any order and letter case."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [EXAMPLE_POSITION]})

    seat: Annotated[
        str, Field(description="The seat to move: landlord, landlord_down or landlord_up.")
    ]
    hand: Annotated[str, Field(description="The cards that this seat still holds.")]
    history: list[str] = Field(
        default=[], description='Every move so far, from the landlord\'s first; "" is a pass.'
    )
    bottom: str | None = Field(
        default=None, description="The landlord's three extra cards, if known."
    )


class Move(BaseModel):
    move: Annotated[str, Field(description='The cards to play, or "" to pass.')]
    kind: Annotated[str, Field(description="The type of combination, such as pair.")]
    value: Annotated[float, Field(description=_VALUE_DESCRIPTION)]


class MoveResponse(Move):
    alternatives: Annotated[
        list[Move], Field(description="The next best moves, in order of decreasing value.")
    ]


class ErrorResponse(BaseModel):
    detail: str


def create_service(policy: Player, policy_name: str) -> FastAPI:
    app = FastAPI(title="Furball: Dou Dizhu", version=version("furball"), redoc_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    error_responses: dict[int | str, dict[str, Any]] = {
        status.HTTP_413_CONTENT_TOO_LARGE: {"description": f"Over {MAX_REQUEST_BYTES:,} bytes"},
        status.HTTP_422_UNPROCESSABLE_CONTENT: {"model": ErrorResponse},
    }

    # A route's `name` determines its OpenAPI operationId, which generated clients depend on.
    @app.get("/health", name="health")
    async def get_health() -> dict[str, str]:
        return {"status": "ok", "policy": policy_name}

    # `async` runs this on the event loop: ranking the moves takes less time than a thread handoff.
    @app.post("/v1/move", name="move", responses=error_responses)
    async def choose_move(request_position: Position) -> MoveResponse:
        return _rank_moves(policy, request_position)

    @app.exception_handler(UserError)
    async def handle_impossible_position(request: Request, error: UserError) -> JSONResponse:
        return _create_error_response(str(error))

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_body(request: Request, error: RequestValidationError) -> JSONResponse:
        first_error = error.errors()[0]
        field_path = first_error["loc"][1:]  # the first element is "body"
        if first_error["type"] == "json_invalid" or not field_path:
            return _create_error_response(
                "the body must be a JSON object, with Content-Type: application/json"
            )
        field_name = ".".join(map(str, field_path))
        return _create_error_response(f"{field_name}: {first_error['msg']}")

    _rank_moves(policy, Position(**EXAMPLE_POSITION))  # compiles the kernels before any request
    return app


def _rank_moves(policy: Player, request: Position) -> MoveResponse:
    turn = position(request.seat, request.hand, request.history, request.bottom)
    best_move, *alternatives = (
        Move(move=move_text(move), kind=get_move_kind(move), value=round(value, 4))
        for move, value in policy.ranked(turn)[: 1 + MAX_ALTERNATIVE_COUNT]
    )
    return MoveResponse(
        move=best_move.move, kind=best_move.kind, value=best_move.value, alternatives=alternatives
    )


def _create_error_response(message: str) -> JSONResponse:
    # The message can quote a lone surrogate from the request, which UTF-8 cannot encode.
    detail = message[:MAX_ERROR_LENGTH].encode(errors="replace").decode()
    return JSONResponse({"detail": detail}, status.HTTP_422_UNPROCESSABLE_CONTENT)
