import copy
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from support.copying import for_each_copy_function

from furball.core.common.copying import MemoryLayoutMixin
from furball.kernels.records import ALIGNMENT, allocate_aligned


class Columns(NamedTuple):
    first: np.ndarray
    reversed_last: np.ndarray


class Physics:
    def __init__(self, owner, positions):
        self.owner = owner
        self.positions = positions


class Simulation(MemoryLayoutMixin):
    def __init__(self):
        self.table = allocate_aligned((5, 3), np.float32)
        self.table[:] = np.arange(15).reshape(5, 3)
        self.columns = Columns(self.table[:, 0], self.table[::-1, 2])
        self.world = {"rows": [self.table[1]]}
        self.physics = Physics(self, self.table)
        self.read_only_table = self.table.view()
        self.read_only_table.flags.writeable = False
        self.labels = SimpleNamespace(names=np.array([None, "red"], object)[1:])


@for_each_copy_function
def test_views_follow_their_base_in_the_copy(copy_object):
    simulation = copy_object(Simulation())

    simulation.table += 100

    assert simulation.columns.first.tolist() == [100, 103, 106, 109, 112]
    assert simulation.columns.reversed_last.tolist() == [114, 111, 108, 105, 102]
    assert simulation.world["rows"][0].tolist() == [103, 104, 105]
    assert simulation.read_only_table[0, 0] == 100


@for_each_copy_function
def test_nested_object_keeps_its_references(copy_object):
    simulation = copy_object(Simulation())

    assert simulation.physics.positions is simulation.table
    assert simulation.physics.owner is simulation
    assert simulation.labels.names.tolist() == ["red"]


@for_each_copy_function
def test_copy_shares_no_memory_with_the_original(copy_object):
    original = Simulation()

    copy_object(original).table.fill(-1)

    assert original.physics.positions.min() == 0


@for_each_copy_function
def test_copy_of_a_copy_stays_aligned(copy_object):
    simulations = [copy_object(copy_object(Simulation())) for _ in range(8)]

    assert {simulation.table.ctypes.data % ALIGNMENT for simulation in simulations} == {0}


@for_each_copy_function
def test_read_only_view_stays_read_only(copy_object):
    with pytest.raises(ValueError, match="read-only"):
        copy_object(Simulation()).read_only_table.fill(0)


def test_shallow_copy_shares_the_arrays():
    original = Simulation()

    assert copy.copy(original).table is original.table is original.physics.positions
