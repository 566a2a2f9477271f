"""Text on pictures, in the font that Pillow bundles."""

from PIL import Image, ImageDraw, ImageFont

_INK = (60, 60, 64)


def caption(
    picture: Image.Image, text: str, point: tuple[float, float], size: int, anchor: str = "la"
) -> None:
    """Draws one line at `point`, in pixels, and cuts it short if it would leave the picture.

    `anchor` is Pillow's: "la" hangs the text from its top left corner, and "ms" centres it.
    """
    font = ImageFont.load_default(size)
    room = picture.width - size - (point[0] if anchor.startswith("l") else 0)
    kept, line = min(len(text), picture.width // 2), text[: picture.width // 2]
    while kept and font.getlength(line) > room:
        kept -= 1
        line = f"{text[:kept]}..."
    ImageDraw.Draw(picture).text(point, line, _INK, font, anchor)
