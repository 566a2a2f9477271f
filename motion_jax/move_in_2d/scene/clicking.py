"""A photo in a notebook, on which a user clicks where the person is to go."""

import base64
import io
import sys
import uuid

from motion_jax.files.errors import InputError
from motion_jax.move_in_2d.scene.looking import SceneLike, as_photo

_SHOWN_SIDE = 800
_PAGE = """
<div id="ID">
  <p>Click the start, then any places to pass, and last the end.
    <button>Done</button> <button>Start again</button> <code></code></p>
  <div style="position: relative; display: inline-block; line-height: 0; cursor: crosshair">
    <img src="data:image/jpeg;base64,PHOTO" alt="The photo" style="max-width: 100%">
  </div>
</div>
<script>
window["ID"] = new Promise((resolve) => {
  const root = document.getElementById("ID"), photo = root.querySelector("img"), pixels = [];
  const [done, again] = root.querySelectorAll("button"), written = root.querySelector("code");
  photo.onclick = (event) => {
    const box = photo.getBoundingClientRect(), mark = document.createElement("b");
    const [x, y] = [(event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height];
    pixels.push([Math.round(x * WIDTH), Math.round(y * HEIGHT)]);
    mark.textContent = pixels.length;
    mark.style.cssText = `position: absolute; left: ${100 * x}%; top: ${100 * y}%; color: white;
      translate: -50% -50%; padding: 10px 6px; border-radius: 50%; background: crimson;
      pointer-events: none`;
    photo.after(mark);
    written.textContent = `pixels = [${pixels.map(([x, y]) => `(${x}, ${y})`).join(", ")}]`;
  };
  again.onclick = () => {
    pixels.length = 0;
    written.textContent = "";
    root.querySelectorAll("b").forEach((mark) => mark.remove());
  };
  done.onclick = () => resolve(pixels);
});
</script>
"""


def page_for(scene: SceneLike, name: str) -> str:
    """HTML that sets `window[name]` to a promise of the pixels."""
    photo = as_photo(scene)
    page = _PAGE.replace("WIDTH", str(photo.width)).replace("HEIGHT", str(photo.height))
    photo.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    photo.save(jpeg := io.BytesIO(), "JPEG")
    return page.replace("ID", name).replace("PHOTO", base64.b64encode(jpeg.getvalue()).decode())


def click_pixels(scene: SceneLike) -> list[tuple[int, int]]:
    """Shows a photo in a notebook, and marks each click on it.

    In Colab it waits for the button Done, and returns the pixels (column, row). Other notebooks
    cannot answer a running cell, so it returns none, and the page lists them to be copied.
    """
    if not (display := sys.modules.get("IPython.display")):  # A notebook has imported it already.
        raise InputError(
            "click_pixels works in a notebook. Elsewhere, read the pixels in a viewer."
        )
    name = f"clicks_{uuid.uuid4().hex}"
    display.display(display.HTML(page_for(scene, name)))
    if "google.colab" not in sys.modules:
        return []
    pixels = sys.modules["google.colab"].output.eval_js(f'window["{name}"]')
    return [(int(x), int(y)) for x, y in pixels]
