from pathlib import Path

from tests.released import api

ROOT = Path(__file__).parents[2]


def test_names_arguments_flags_and_config_keys_are_as_pinned():
    """A release's line may gain optional arguments at its end, and may change in no other way."""
    assert api.lines() == Path(api.__file__).with_suffix(".txt").read_text().splitlines()


def test_the_manual_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    names = [name for _, name, _ in api.public_names()]
    members = [f".{member}" for name in names for member in api.MEMBERS.get(name, "").split()]
    assert [name for name in (*names, *members) if f"`{name}`" not in page] == []
