import sys
import types

import pytest
from PIL import Image

from motion_jax.move_in_2d import click_pixels
from tests.support.browsing import open_offline


@pytest.mark.slow
def test_clicks_come_back_in_the_photos_own_pixels(tab, tmp_path, monkeypatch):
    def display(page):
        (tmp_path / "cell.html").write_text(page)
        faults = open_offline(tab, tmp_path / "cell.html")
        tab.click("img", position={"x": 5, "y": 5})
        tab.click("text=Start again")
        scale = tab.locator("img").bounding_box()["width"] / 2400
        for x, y in ((300, 900), (1800, 600)):
            tab.click("img", position={"x": scale * x, "y": scale * y})
        assert tab.inner_text("code").startswith("pixels = [(") and tab.locator("b").count() == 2
        tab.click("text=Done")
        assert set(faults) <= {tab.url}

    colab = types.SimpleNamespace(output=types.SimpleNamespace(eval_js=tab.evaluate))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    notebook = types.SimpleNamespace(display=display, HTML=str)
    monkeypatch.setitem(sys.modules, "IPython.display", notebook)
    first, second = click_pixels(Image.new("RGB", (2400, 1200)))
    assert [*first, *second] == pytest.approx([300, 900, 1800, 600], abs=4)
