import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from furball.core import UserError, load_policy
from furball.core.policy_loader import list_pretrained_policies, load_policy_file
from furball.core.storage.policy_file import save_policy


@pytest.fixture
def policy_path():
    return Path(shutil.copy(list_pretrained_policies("air")["cadet"], "copy.safetensors"))


def read_header_json(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["furball"])


def assert_refused_in_one_line(path, message):
    with pytest.raises(UserError, match=message) as error:
        load_policy(path, game="air")
    assert "\n" not in str(error.value)
    assert path.name in str(error.value)


def test_the_header_is_written_with_the_keys_of_format_1(policy_path):
    policy, header = load_policy_file(policy_path)
    save_policy(policy, Path("saved.safetensors"), header.training)
    stored_header = read_header_json("saved.safetensors")
    expected_keys = ["format", "layout", "layers", "checksum", "training", "roles", "greedy"]
    assert list(stored_header) == expected_keys
    assert list(stored_header["layout"]) == ["game", "version", "features", "heads", "bounds"]
    assert list(stored_header["layers"][0]) == ["inputs", "outputs", "activation", "kind", "part"]


def test_a_saved_policy_loads_unchanged(policy_path):
    policy, header = load_policy_file(policy_path)
    save_policy(policy, Path("saved.safetensors"), header.training)
    _, saved_header = load_policy_file(Path("saved.safetensors"))
    assert saved_header == header  # includes the checksum of the arrays


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: b"", "damaged, or not a policy"),
        (lambda data: data[:-100], "damaged, or not a policy"),
        (lambda data: b"\x80\x04not a pickle either", "damaged, or not a policy"),
        (lambda data: data[:-4] + b"oops", "weights are damaged"),
        (lambda data: safetensors.numpy.save({"a": np.zeros(1)}), "not a Furball policy"),
    ],
)
def test_a_corrupt_file_is_refused(policy_path, corrupt, message):
    policy_path.write_bytes(corrupt(policy_path.read_bytes()))
    assert_refused_in_one_line(policy_path, message)


@pytest.mark.parametrize(
    ("edit_header", "message"),
    [
        (lambda header: header.pop("layers"), "header is damaged"),
        (lambda header: header["layers"][0].update(outputs=0), "header is damaged"),
        (lambda header: header["layers"].pop(), "layers do not lead"),
        (lambda header: header.update(format=3), "newer Furball"),
        (lambda header: header["layout"].update(game="chess"), "plays 'chess', not air"),
        (lambda header: header["layout"].update(version=0), "version 0 of air"),
        (lambda header: header["layout"]["features"].reverse(), "another observation layout"),
    ],
)
def test_an_invalid_header_is_refused(policy_path, edit_header, message):
    header = read_header_json(policy_path)
    edit_header(header)
    arrays = safetensors.numpy.load(policy_path.read_bytes())
    policy_path.write_bytes(safetensors.numpy.save(arrays, {"furball": json.dumps(header)}))
    assert_refused_in_one_line(policy_path, message)
