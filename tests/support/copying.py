"""The two ways in which other libraries copy an env or a policy."""

import copy
import pickle

import pytest


def copy_through_pickle(value):
    return pickle.loads(pickle.dumps(value))


for_each_copy_function = pytest.mark.parametrize(
    "copy_object", [copy.deepcopy, copy_through_pickle], ids=["deepcopy", "pickle"]
)
