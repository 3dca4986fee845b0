"""The policies that the menu offers."""

from collections.abc import Sequence

from ...core.policy_loader import (
    PolicyInfo,
    describe_policy,
    find_policy_file,
    list_policies,
    resolve_policy_name,
)
from .preferences import Preferences
from .simulation import GAME
from .widgets import ListItem

DEFAULT_POLICY = f"{GAME}/champion"
DEFAULT_OPPONENT = f"{GAME}/ace"


class PolicyList:
    """The policies that exist when it is created, by the names that `load_policy` accepts."""

    def __init__(self, preferences: Preferences) -> None:
        policies = list_policies(GAME)
        default_policy = _find_policy(preferences.model or DEFAULT_POLICY, policies)
        self.default_name = default_policy.name
        self.policies = {policy.name: policy for policy in (*policies, default_policy)}
        self.names = list(self.policies)

    def list_scripted_names(self) -> list[str]:
        return [
            name
            for name, policy in self.policies.items()
            if policy.is_usable and not find_policy_file(name, GAME)
        ]

    def create_list_items(self) -> list[ListItem]:
        return [
            ListItem(name, format_policy_name(name), policy.detail, policy.is_usable)
            for name, policy in self.policies.items()
        ]

    def get_policy_error(self, name: str | None) -> str:
        """Return why the policy cannot be loaded, or "" if it can or `name` is None."""
        if name is None or self.policies[name].is_usable:
            return ""
        return self.policies[name].detail


def _find_policy(name: str, listed_policies: Sequence[PolicyInfo]) -> PolicyInfo:
    """Describe a policy. A preference has an absolute path, so prefer the entry in the listing."""
    policy = describe_policy(name, GAME)
    if not policy.is_usable:
        return policy
    resolved_name = resolve_policy_name(policy.name, GAME)
    for candidate in listed_policies:
        if candidate.is_usable and resolve_policy_name(candidate.name, GAME) == resolved_name:
            return candidate
    return policy


def format_policy_name(name: str) -> str:
    return name.removeprefix(f"{GAME}/")
