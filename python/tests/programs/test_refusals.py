"""What a program cannot be given is refused, with a message that says what was wrong."""

import re

import pytest
import torch
from running import BAKED, LOADED, Folder, loaded_on

from .catalogue import Export, data_options
from .dynamic_shapes import LONGEST
from .interface import file_for_each_layer, with_external_weights

pytestmark = pytest.mark.parametrize(
    "mode", [BAKED, LOADED, loaded_on("cortex-m55")], ids=["baked", "loaded", "loaded on a core"]
)


@pytest.fixture
def refusal(command, exported, tmp_path, mode):
    """The message that refuses a call of a program."""
    return lambda name, *inputs: Folder.write(tmp_path, exported(name).pte, [inputs]).refusal(command, mode)


def numbers_in(message):
    return set(map(int, re.findall(r"\b\d+\b", message)))


def test_a_size_past_its_bound_is_refused_with_both(refusal):
    assert numbers_in(refusal("dynamic_batch", torch.zeros(7, 3, 4))) >= {7, 6}
    tokens = torch.zeros(1, LONGEST + 1, dtype=torch.int64)
    assert numbers_in(refusal("dynamic_sequence", tokens)) >= {LONGEST + 1, LONGEST}


def test_each_dim_has_its_own_bound(refusal):
    assert numbers_in(refusal("dynamic_image", torch.zeros(1, 3, 21, 8))) >= {21, 20}


def test_a_smaller_size_where_the_weights_fix_it_is_refused(refusal):
    assert refusal("dynamic_image", torch.zeros(1, 2, 12, 16))


def test_an_index_from_an_input_is_checked(refusal):
    assert "index" in refusal("item_as_an_index", torch.zeros(8, 3), torch.tensor(8))
    assert "index" in refusal("kv_cache", torch.zeros(2, 1, 6), torch.tensor([8]))


def test_a_number_other_than_the_exported_one_is_refused(refusal):
    """The program would ignore it, and answer for the exported one."""
    assert numbers_in(refusal("numbers_in_and_out", torch.zeros(5, 2), 4, 0.75, True)) >= {3}


def test_weights_without_their_file_are_refused_by_name(command, exported, mode):
    folder = exported("weights_in_one_file").runs["forward"].folder
    assert re.search(r"(first|second)\.(weight|bias)", folder.refusal(command, mode))

    export = exported("weights_in_two_files")
    options = [*data_options(export.data_files[:1]), *mode]
    assert "second.weight" in export.runs["forward"].folder.refusal(command, options)


def test_a_data_file_that_does_not_exist_is_refused_by_name(command, exported, mode):
    folder = exported("weights_in_one_file").runs["forward"].folder
    assert "absent.ptd" in folder.refusal(command, [*data_options(["absent.ptd"]), *mode])


@pytest.mark.parametrize("width", [5, 9])
def test_weights_of_another_shape_are_refused_by_name(command, exported, tmp_path, mode, width):
    export = exported("weights_in_two_files")
    other = Export.write(with_external_weights(file_for_each_layer, width), tmp_path)
    options = [*data_options([export.data_files[0], other.data_files[1]]), *mode]
    assert "second.weight" in export.runs["forward"].folder.refusal(command, options)
