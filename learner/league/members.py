"""How the league identifies policies, and describes the opponents of a rollout."""

from dataclasses import dataclass
from typing import Literal, NewType

# A pool assigns ids in order and never removes a member, so an id holds for the whole run.
PolicyId = NewType("PolicyId", int)
MemberKind = Literal["learner", "past", "scripted", "pretrained"]

LEARNER_ID = PolicyId(0)  # the main learner, which is the first member of every pool
ANY_PAST_POLICY = PolicyId(-1)  # a placeholder in `Matchup.opponent_ids`


@dataclass(frozen=True)
class LeagueMember:
    policy_id: PolicyId
    kind: MemberKind
    parent_id: PolicyId | None = None  # the learner of which a past policy is a frozen copy


@dataclass(frozen=True)
class Matchup:
    """The distribution from which each new episode draws its opponent.

    Each distinct opponent costs a forward pass per step, so `opponent_ids` is short. The collector
    replaces ANY_PAST_POLICY with one of `past_policy_ids` at a time, drawn with
    `past_policy_probabilities`.
    """

    opponent_ids: tuple[PolicyId, ...]
    probabilities: tuple[float, ...]
    past_policy_ids: tuple[PolicyId, ...] = ()
    past_policy_probabilities: tuple[float, ...] = ()
