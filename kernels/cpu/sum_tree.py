"""A sum tree in one array: node `i` is the sum of nodes `2i` and `2i + 1`; the leaves are last."""

from ..jit import jit_entry_point
from ..records import Array


@jit_entry_point
def set_leaves(tree: Array, leaf_indices: Array, values: Array) -> None:
    """Recompute each ancestor from its two children, so that rounding errors do not accumulate."""
    for index in range(len(leaf_indices)):
        node = len(tree) // 2 + leaf_indices[index]
        tree[node] = values[index]
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@jit_entry_point
def find_leaves(tree: Array, fractions: Array, leaf_indices: Array) -> None:
    """Fill `leaf_indices` with the leaf at each of `fractions` of the total; never a zero leaf."""
    for index in range(len(fractions)):
        node = 1
        remainder = fractions[index] * tree[1]
        while node < len(tree) // 2:
            node *= 2
            if remainder >= tree[node] and tree[node + 1] > 0:
                remainder -= tree[node]
                node += 1
        leaf_indices[index] = node - len(tree) // 2
