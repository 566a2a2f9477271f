import lzma
import os
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from motion_jax import InputError
from motion_jax.assets import OPEN_BODY
from motion_jax.files.npz import read_npz
from motion_jax.files.pickles import read_pickle


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_pickles_saved_by_python_3_load_exactly(tmp_path, protocol):
    dense = np.random.default_rng(0).normal(size=(4, 5))
    content = {
        "c": dense,
        "fortran": np.asfortranarray(dense),
        "big_endian": dense.astype(">f8"),
        "csc": scipy.sparse.csc_matrix(dense),
        "csr": scipy.sparse.csr_array(dense),
    }
    ignored = {"name": "lbs", "set": {1}, "scalar": np.float32(1), "empty": np.zeros(0)}
    ignored["joint2num"] = np.array({"Global": 0})  # As in SMPL-X's files.
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content | ignored, protocol))
    arrays = read_pickle(tmp_path / "a.pkl", [*content, "absent"])
    assert list(arrays) == list(content)
    for array in arrays.values():
        assert_array_equal(array, dense)


def test_a_python_2_chumpy_pickle_loads_exactly(tmp_path, real_data):
    packed = real_data("open-body/python2_chumpy_male.pkl.xz")
    (tmp_path / "a.pkl").write_bytes(lzma.decompress(packed.read_bytes()))
    expected = np.load(OPEN_BODY / "open_male.npz")
    arrays = read_pickle(tmp_path / "a.pkl", expected.files)
    for key in expected.files:
        assert_array_equal(arrays[key], expected[key])


def test_a_chumpy_array_in_python_2s_opcodes_loads(tmp_path):
    dtype = b"cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNNK\0K\0K\0tb"
    empty = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
    array = empty + b"(K\1K\2\x85" + dtype + b"\x89U\2\x07\xe9tb"  # Its data is no ASCII.
    (tmp_path / "a.pkl").write_bytes(b"\x80\2}U\1fcchumpy.ch\nCh\n)\x81}U\1x" + array + b"sbs.")
    assert_array_equal(read_pickle(tmp_path / "a.pkl", ["f"])["f"], [7, 233])


def test_a_foreign_class_is_named_and_not_run(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"f": MakesAFolder(tmp_path / "made")}))
    with pytest.raises(InputError, match=r"a\.pkl names \w+\.mkdir"):
        read_pickle(tmp_path / "a.pkl", ["f"])
    assert not (tmp_path / "made").exists()


def test_a_pickle_inside_an_npz_is_never_run(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1], trap=np.array(MakesAFolder(tmp_path / "made")))
    assert_array_equal(read_npz(tmp_path / "a.npz", ["x"])["x"], [1])
    with pytest.raises(InputError, match="'trap' is no plain array"):
        read_npz(tmp_path / "a.npz", ["trap"])
    assert not (tmp_path / "made").exists()


def test_a_sparse_matrix_with_an_index_out_of_range_is_refused(tmp_path):
    matrix = scipy.sparse.csc_matrix(np.eye(3))
    matrix.indices[1] = 10**6
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"m": matrix}))
    with pytest.raises(InputError, match="no whole pickle"):
        read_pickle(tmp_path / "a.pkl", ["m"])


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.95])
def test_truncated_files_get_a_message(tmp_path, share):
    np.savez(tmp_path / "a.npz", x=np.arange(99))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"x": np.arange(99)}))
    for path, read in ((tmp_path / "a.npz", read_npz), (tmp_path / "a.pkl", read_pickle)):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        with pytest.raises(InputError, match="Copy it again"):
            read(path, ["x"])
