import io
import shutil
import tarfile

import pytest

from motion_jax import InputError
from motion_jax.files.atomic import atomic_file, atomic_folder
from motion_jax.files.folders import find_files, unpacked
from motion_jax.files.tables import read_table


@pytest.mark.parametrize(
    "text",
    [
        "source_path,start\na b,1\nc,2\n",
        "\ufeffSource Path;START\r\na b;1\r\n\r\n;\r\nc;2",
        "My takes\n\nstart\tnote\tsource_path\n1\tx\ta b\n2\t\tc\n",
        '"source_path", "start"\r"a b", "1"\rsource_path,start\r c ,2,\r',
    ],
)
def test_tables_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    rows = [row for _, row in read_table(tmp_path / "t.csv", ["source_path", "start"])]
    assert rows == [{"source_path": "a b", "start": "1"}, {"source_path": "c", "start": "2"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,c\n1,2\n", "no header with the columns a, b"),
        ("a,b\n\n1\n", "line 3: no b"),
        ("Résumé\na,b,note\n1,2,é\ncafé,2\n", "line 4: not UTF-8"),
    ],
)
def test_a_broken_table_says_where(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, "cp1252")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv", ["a", "b"])


def test_an_interrupted_write_keeps_the_old_output_and_leaves_nothing_else(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "folder/file") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "folder") as draft:
        draft.mkdir()
        raise KeyboardInterrupt
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]
    assert (tmp_path / "folder/file").read_text() == "old"


@pytest.mark.parametrize("kind", ["zip", "xztar", "bztar"])
def test_archives_give_their_files_without_shadow_copies(tmp_path, kind):
    for name in ("takes/a/x.BVH", "takes/a/._x.bvh", "__MACOSX/y.bvh", "takes/b.txt"):
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).touch()
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path / "tree")
    with unpacked(archive) as root:
        assert [str(path.relative_to(root)) for path in find_files(root, [".bvh"])] == ["a/x.BVH"]
    archive.write_bytes(archive.read_bytes()[:60])
    with pytest.raises(InputError, match="cannot be unpacked"), unpacked(archive):
        pass


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    with pytest.raises(InputError, match="outside the destination"), unpacked(tmp_path / "a.tar"):
        pass
