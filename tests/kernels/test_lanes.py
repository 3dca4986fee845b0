"""Compares the lanes DSL with numpy."""

from functools import cache
from typing import Annotated
from unittest import mock

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from furball.kernels import lanes
from furball.kernels.records import (
    LANES,
    Bools,
    Floats,
    Ints,
    Table,
    allocate_aligned,
    make_lane_dtype,
    make_scalar_dtype,
)

LANE_INDICES = np.arange(LANES)
ROW_INDICES = LANE_INDICES % 7 - 1  # from -1 to 5, so some are out of range at both ends
FIELD_COUNT = 21  # of a `Row`; not a multiple of 16, so the last tile of a transpose overlaps
FLOAT_OPERANDS = arrays("f4", (2, LANES), elements=st.floats(-100, 100, width=32))
INT_OPERANDS = arrays("i4", (2, LANES), elements=st.integers(-1000, 1000))


class Pair:
    real: Floats
    integer: Ints


class Row:
    flag: Bools
    pair: Pair
    results: Annotated[Table[Pair], 9]


def allocate_rows(row_count):
    return allocate_aligned((row_count,), make_lane_dtype(Row))


@pytest.fixture(scope="module", params=[True, False], ids=["avx512", "avx2"])
def jit(request):
    """Compiles with the idioms for either instruction set. Both run on any processor."""
    with mock.patch.object(lanes.llvm, "has_avx512", return_value=request.param):
        yield cache(numba.njit)


@numba.njit
def evaluate_expressions(records):
    table = lanes.view_table(records)
    a = table[0].pair
    b = table[1].pair
    results = table[2].results
    results[0].real = (a.real + b.real) * 0.5 - a.integer / 4
    results[1].real = lanes.sqrt(abs(-a.real)) + min(a.real, b.real) - max(b.real, 1)
    results[2].real = lanes.where(~(a.real < b.real) | (a.integer == 3), a.real, 7)
    results[0].integer = ((a.integer * 3 - b.integer) ^ 5) << 2
    results[1].integer = (a.integer >> 28) + (a.real >= 0) + lanes.to_ints(b.real)


def compute_results(reals, integers):
    records = allocate_rows(3)
    records["pair"]["real"][:2] = reals
    records["pair"]["integer"][:2] = integers
    evaluate_expressions(records)
    return records["results"][2]


@given(FLOAT_OPERANDS, INT_OPERANDS)
def test_float_arithmetic_matches_numpy(reals, integers):
    actual = compute_results(reals, integers)["real"]

    np.testing.assert_allclose(actual[0], reals.sum(0) / 2 - integers[0] / 4, atol=1e-4)
    expected = np.sqrt(np.abs(reals[0])) + reals.min(0) - np.maximum(reals[1], 1)
    np.testing.assert_allclose(actual[1], expected, atol=1e-4)


@given(FLOAT_OPERANDS, INT_OPERANDS)
def test_where_matches_numpy(reals, integers):
    expected = np.where((reals[0] >= reals[1]) | (integers[0] == 3), reals[0], 7)

    np.testing.assert_array_equal(compute_results(reals, integers)["real"][2], expected)


@given(FLOAT_OPERANDS, INT_OPERANDS)
def test_integer_arithmetic_matches_numpy(reals, integers):
    actual = compute_results(reals, integers)["integer"]

    np.testing.assert_array_equal(actual[0], ((integers[0] * 3 - integers[1]) ^ 5) * 4)
    top_four_bits = np.where(integers[0] < 0, 0b1111, 0)  # the shift is logical
    np.testing.assert_array_equal(actual[1], top_four_bits + (reals[0] >= 0) + reals[1].astype(int))


def access_indexed_rows(records, shared_records):
    table = lanes.view_table(records)
    row = table[0]
    indexed_row = table[row.pair.integer]
    row.results[0].real = indexed_row.pair.real
    lanes.mask_writes(indexed_row, row.flag).pair.real = -1
    lanes.copy_record(row.results[1], lanes.view_table(shared_records)[row.pair.integer])


@pytest.fixture(params=[1, 2, 5])
def indexed_records(jit, request):
    """The records after `access_indexed_rows`, and their values before. Even lanes write."""
    row_count = request.param
    initial_values = 1 + np.arange(row_count * LANES).reshape(row_count, LANES)
    records = allocate_rows(row_count)
    records["pair"]["real"] = initial_values
    records["pair"]["integer"][0] = ROW_INDICES
    records["flag"][0] = LANE_INDICES % 2 == 0
    shared_records = np.zeros(row_count, make_scalar_dtype(Pair))
    shared_records["real"] = 10 + np.arange(row_count)
    jit(access_indexed_rows)(records, shared_records)
    return records, initial_values


def test_indexed_read_gives_each_lane_its_row_or_zero(indexed_records):
    records, initial_values = indexed_records
    is_in_range = np.isin(ROW_INDICES, range(len(records)))

    expected = is_in_range * initial_values[ROW_INDICES % len(records), LANE_INDICES]
    np.testing.assert_array_equal(records["results"]["real"][0, 0], expected)


def test_indexed_read_of_scalar_records_gives_each_lane_its_row_or_zero(indexed_records):
    records, _ = indexed_records
    is_in_range = np.isin(ROW_INDICES, range(len(records)))

    np.testing.assert_array_equal(
        records["results"]["real"][0, 1], is_in_range * (10 + ROW_INDICES)
    )


def test_indexed_write_changes_only_the_masked_lanes_rows(indexed_records):
    records, initial_values = indexed_records

    is_written = (LANE_INDICES % 2 == 0) & (np.arange(len(records))[:, None] == ROW_INDICES)
    np.testing.assert_array_equal(records["pair"]["real"], np.where(is_written, -1, initial_values))


def copy_through_record(records, source, target):
    record = lanes.view_table(records)[0]
    lanes.load_rows(record, source)
    lanes.store_rows(record, target)


@pytest.mark.parametrize("env_count", [1, 5, LANES])
def test_load_rows_transposes_into_fields(jit, env_count):
    records = allocate_rows(1)
    source = np.random.default_rng(0).random((env_count, FIELD_COUNT), np.float32)

    jit(copy_through_record)(records, source, np.zeros_like(source))

    fields = records.view(np.float32).reshape(FIELD_COUNT, LANES)
    np.testing.assert_array_equal(fields[:, :env_count], source.T)


@pytest.mark.parametrize("env_count", [1, 5, LANES])
def test_store_rows_writes_only_the_given_rows(jit, env_count):
    source = np.random.default_rng(0).random((env_count, FIELD_COUNT), np.float32)
    target = np.zeros((LANES + 1, 2, FIELD_COUNT), np.float32)
    expected = target.copy()
    expected[:env_count, 1] = source

    jit(copy_through_record)(allocate_rows(1), source, target[:env_count, 1])

    np.testing.assert_array_equal(target, expected)


def gather_from_index_minus_three(source, output):
    lanes.store_column(lanes.gather_values(source, lanes.get_lane_indices() - 3), output)


@pytest.mark.parametrize("length", [0, 1, 9])
def test_gather_values_gives_zero_out_of_range(jit, length):
    source = np.arange(1, 10, dtype=np.float32)[:length]
    output = np.ones(LANES, np.float32)

    jit(gather_from_index_minus_three)(source, output)

    np.testing.assert_array_equal(output, np.pad(source, (3, LANES - 3 - length)))


@numba.njit
def store_29_flags(words, output):
    lanes.store_flags(lanes.gather_values(words, lanes.get_lane_indices()), output, 29)


def test_store_flags_unpacks_the_low_bits_into_the_given_rows():
    words = np.random.default_rng(0).integers(0, 2**31, LANES, "i4")
    output = np.zeros((17, 32), bool)
    bits = np.unpackbits(words.view("u1"), bitorder="little").reshape(LANES, 32)
    expected = np.zeros((17, 32), "u1")
    expected[:11, :29] = bits[:11, :29]

    store_29_flags(words, output[:11])

    np.testing.assert_array_equal(output.view("u1"), expected)


@numba.njit
def gather_diagonal_flags(flags, output):
    lanes.store_column(lanes.gather_flags(flags, lanes.get_lane_indices()), output)


def test_gather_flags_reads_each_lanes_own_column():
    flags = np.random.default_rng(0).random((11, LANES)) < 0.5
    output = np.zeros(11, bool)

    gather_diagonal_flags(flags, output)

    np.testing.assert_array_equal(output, flags.diagonal())


@numba.njit
def copy_odd_rows(target, source):
    lanes.copy_rows(target, source, (lanes.get_lane_indices() & 1) == 1)


def test_copy_rows_copies_only_the_selected_rows():
    source = np.random.default_rng(0).random((LANES, 2, 3), np.float32)
    target = np.zeros_like(source)
    expected = np.zeros_like(source)
    expected[1:11:2] = source[1:11:2]

    copy_odd_rows(target[:11], source[:11])

    np.testing.assert_array_equal(target, expected)
