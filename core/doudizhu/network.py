"""The Q(state, move) network: it encodes a state once, and a small head scores each legal move."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...kernels.doudizhu import features
from ..common.errors import UserError
from ..common.state import Arrays
from ..envs.base import Layout
from ..policies.neural import NeuralPolicy
from ..policies.numpy_network import Layer, NumpyNetwork
from .players import Player, encode_moves
from .turn import LegalMoves

ROUND_SIZE = features.SEAT_COUNT * features.WORD_SIZE
HISTORY_FEATURES = features.get_word_slice(0, features.HISTORY_LENGTH)
# The last round of the history, and everything after it.
STATE_FEATURES = slice(HISTORY_FEATURES.stop - ROUND_SIZE, len(features.FEATURES))

ArrayOrTensor = Any


@dataclass(frozen=True, kw_only=True)
class QArchitecture:
    width: int
    depth: int
    rnn_hidden_size: int  # of the LSTM over the history; 0 omits it
    teammate: int  # the hidden size of the encoder of the partner's moves; 0 omits it
    is_bounded: bool  # whether tanh bounds the values to [-1, 1]

    @classmethod
    def infer_from_layers(cls, layers: tuple[Layer, ...]) -> Self:
        first_output_sizes: dict[str, int] = {}
        for layer in layers:
            first_output_sizes.setdefault(layer.part, layer.output_size)
        return cls(
            width=first_output_sizes.get("state", 0),
            depth=1 + sum(layer.part == "trunk" for layer in layers),
            rnn_hidden_size=first_output_sizes.get("history", 0),
            teammate=first_output_sizes.get("teammate", 0),
            is_bounded=any(layer.activation == "tanh" for layer in layers),
        )

    def build_layers(self) -> tuple[Layer, ...]:
        width = self.width
        head_width = max(width // 2, 2)
        state_size = STATE_FEATURES.stop - STATE_FEATURES.start
        layers = [Layer(state_size, width, "none", part="state")]
        if self.rnn_hidden_size:
            layers += [
                Layer(ROUND_SIZE, self.rnn_hidden_size, "none", kind="lstm", part="history"),
                Layer(self.rnn_hidden_size, width, "none", part="history"),
            ]
        if self.teammate:
            partner_moves_size = features.HISTORY_ROUND_COUNT * features.WORD_SIZE
            layers += [
                Layer(partner_moves_size, self.teammate, "relu", part="teammate"),
                Layer(self.teammate, width, "none", part="teammate"),
            ]
        layers += [Layer(width, width, "relu", part="trunk") for _ in range(self.depth - 1)]
        layers += [
            Layer(width, head_width, "none", part="context"),
            Layer(features.MOVE_WORD_COUNT * features.WORD_SIZE, head_width, "none", part="move"),
            Layer(head_width, head_width // 2, "relu", part="head"),
            Layer(head_width // 2, 1, "tanh" if self.is_bounded else "none", part="head"),
        ]
        return tuple(layers)


def run_q_network(
    *,
    apply_part: Callable[[str, ArrayOrTensor], ArrayOrTensor],
    apply_relu: Callable[[ArrayOrTensor], ArrayOrTensor],
    part_names: Collection[str],
    obs: ArrayOrTensor,
    move_features: ArrayOrTensor,
    turn_indices: ArrayOrTensor | slice,
) -> ArrayOrTensor:
    """Return the head's output `[move]`. This defines the network for both numpy and torch.

    `apply_part(name, inputs)` applies the layers of one part, and `turn_indices` gives the row of
    `obs` to which each row of `move_features` belongs.
    """
    state = apply_part("state", obs[:, STATE_FEATURES])
    rounds = obs[:, HISTORY_FEATURES].reshape(-1, features.HISTORY_ROUND_COUNT, ROUND_SIZE)
    if "history" in part_names:
        state = state + apply_part("history", rounds)
    if "teammate" in part_names:
        seat_one_hot = obs[:, features.SEAT_FEATURES]
        is_down_seat = seat_one_hot[:, features.DOWN_SEAT, None, None]
        is_up_seat = seat_one_hot[:, features.UP_SEAT, None, None]
        next_seat_moves = rounds[:, :, features.get_word_slice(1)]
        previous_seat_moves = rounds[:, :, features.get_word_slice(2)]
        partner_moves = next_seat_moves * is_down_seat + previous_seat_moves * is_up_seat
        state = state + apply_part("teammate", partner_moves.reshape(len(obs), -1))
    context = apply_part("context", apply_part("trunk", apply_relu(state)))
    head_inputs = apply_relu(context[turn_indices] + apply_part("move", move_features))
    return apply_part("head", head_inputs)[:, 0]


class QPlayer(NeuralPolicy, Player):
    """Plays greedily by a trained Q-network, in numpy."""

    is_greedy = True

    def __init__(self, layout: Layout, layers: tuple[Layer, ...], arrays: Arrays) -> None:
        super().__init__(layout)
        self.layers = layers
        self.arrays = arrays
        self._network = NumpyNetwork(layers, arrays)
        self._part_names = {layer.part for layer in layers}
        self.architecture = QArchitecture.infer_from_layers(layers)
        self.objective = "wp" if self.architecture.is_bounded else "adp"
        if layers != self.architecture.build_layers():
            raise UserError("its layers are not those of a Dou Dizhu player")

    def compute_values(self, legal_moves: LegalMoves) -> np.ndarray:
        return run_q_network(
            apply_part=self._apply_part,
            apply_relu=_apply_relu_in_place,
            part_names=self._part_names,
            obs=legal_moves.obs,
            move_features=encode_moves(legal_moves),
            turn_indices=legal_moves.turn_indices,
        )

    def _apply_part(self, part: str, inputs: np.ndarray) -> np.ndarray:
        return self._network.forward(inputs.astype(np.float32, copy=False), part=part)


def _apply_relu_in_place(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0, out=values)
