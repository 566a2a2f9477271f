import pytest

from motion_jax.data.takes import Skipped, found_takes, read_each


@pytest.mark.parametrize("spell", [str, lambda path: path, lambda path: [path]])
def test_one_source_needs_no_list(tmp_path, spell):
    (tmp_path / "a.bvh").touch()
    with found_takes(spell(tmp_path), [".bvh"]) as takes:
        assert [take.name for take in takes] == ["a.bvh"]


def test_a_take_that_does_not_fit_in_memory_is_counted(tmp_path):
    (tmp_path / "a.bvh").touch()
    with found_takes(tmp_path, [".bvh"]) as takes:
        assert not list(read_each(takes, lambda _: bytes(1 << 60), skipped := Skipped()))
    assert skipped.counts() == {"too large": 1}
