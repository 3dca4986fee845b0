"""The members of a league: learners, scripted and pretrained policies, and past policies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...core.common.errors import normalize_name
from ...core.common.state import Arrays, StateDict
from ...core.envs.base import Layout
from ...core.policies.base import Policy
from ...core.policies.neural import NeuralPolicy
from ...core.policy_loader import load_policy
from .members import LEARNER_ID, LeagueMember, MemberKind, PolicyId
from .payoffs import PayoffTable


@dataclass(frozen=True)
class PastPolicy:
    """A frozen copy of the weights of the learner `parent_id`."""

    policy_id: PolicyId
    parent_id: PolicyId
    weights: Arrays


def is_current_policy(opponent_name: str) -> bool:
    """Return whether `opponent_name` is "self", the learner's current policy."""
    return normalize_name(opponent_name) == "self"


def load_opponent(name: str, layout: Layout) -> Policy:
    """Load the scripted or saved policy `name` for envs with `layout`."""
    return load_policy(name, game=layout.game).fitted(layout)


class LeaguePool:
    """An append-only list of members, which starts with the main learner and `opponent_names`.

    `members` and `policies` are indexed by policy id. A learner's policy is None, because the
    collector runs its network. `build_policy` makes a policy from a learner's exported weights.
    """

    def __init__(
        self,
        layout: Layout,
        opponent_names: Iterable[str],
        build_policy: Callable[[Arrays], Policy],
    ) -> None:
        self.members: list[LeagueMember] = []
        self.policies: list[Policy | None] = []
        self.past_policies: list[PastPolicy] = []
        self.payoffs = PayoffTable()
        self._build_policy = build_policy
        self._ids_by_name: dict[str, PolicyId] = {}
        self.add_learner()
        for name in opponent_names:
            if not is_current_policy(name) and name not in self._ids_by_name:
                policy = load_opponent(name, layout)
                kind = "pretrained" if isinstance(policy, NeuralPolicy) else "scripted"
                self._ids_by_name[name] = self._add_member(kind, policy)

    @property
    def opponent_names(self) -> list[str]:
        """The names of the scripted and pretrained members."""
        return list(self._ids_by_name)

    @property
    def past_policy_ids(self) -> tuple[PolicyId, ...]:
        return tuple(past_policy.policy_id for past_policy in self.past_policies)

    def get_policy_id(self, opponent_name: str, learner_id: PolicyId = LEARNER_ID) -> PolicyId:
        """Return the id of a scripted or pretrained member, or `learner_id` for "self"."""
        return learner_id if is_current_policy(opponent_name) else self._ids_by_name[opponent_name]

    def add_learner(self) -> PolicyId:
        learner_id = self._add_member("learner", policy=None)
        self.payoffs.add_learner(learner_id)
        return learner_id

    def add_past_policy(self, weights: Arrays, parent_id: PolicyId = LEARNER_ID) -> PolicyId:
        """Add a frozen copy of the learner `parent_id`, with that learner's current Elo rating."""
        rating = self.payoffs.estimate_rating(parent_id, self.past_policy_ids)
        policy_id = self._add_member("past", self._build_policy(weights), parent_id, rating)
        self.past_policies.append(PastPolicy(policy_id, parent_id, weights))
        return policy_id

    def compute_metrics(self, learner_id: PolicyId) -> dict[str, float]:
        """Return the learner's Elo rating (the first past policy has 0) and its worst score."""
        past_policy_ids = self.past_policy_ids
        if not past_policy_ids:
            return {}
        scores = self.payoffs.compute_scores(learner_id, past_policy_ids)
        return {
            "rating": self.payoffs.estimate_rating(learner_id, past_policy_ids),
            "worst_against_past": float(scores.min()),
        }

    def state_dict(self) -> StateDict:
        past_policies = [
            {"parent_id": past_policy.parent_id, "weights": past_policy.weights}
            for past_policy in self.past_policies
        ]
        return {"past_policies": past_policies, "payoffs": self.payoffs.state_dict()}

    def load_state_dict(self, state: StateDict) -> None:
        """Add the saved past policies that this pool does not have yet, and load the payoffs."""
        for past_policy in state["past_policies"][len(self.past_policies) :]:
            self.add_past_policy(past_policy["weights"], past_policy["parent_id"])
        self.payoffs.load_state_dict(state["payoffs"])

    def _add_member(
        self,
        kind: MemberKind,
        policy: Policy | None,
        parent_id: PolicyId | None = None,
        rating: float = 0.0,
    ) -> PolicyId:
        policy_id = PolicyId(len(self.members))
        self.members.append(LeagueMember(policy_id, kind, parent_id))
        self.policies.append(policy)
        self.payoffs.add_opponent(rating)
        return policy_id
