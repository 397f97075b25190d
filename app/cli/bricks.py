"""Photos to inspect in the demo: pieces of scikit-image's brick wall (CC0, from CC0Textures)."""

import io

from PIL import Image, ImageDraw
from skimage import data

_SIDE = 170
# The path of a crack across a piece, as (x, y).
_CRACK = ((52, 96), (63, 101), (69, 112), (82, 115), (90, 127), (103, 130))


def good_pieces() -> list[tuple[str, bytes]]:
    """PNG files from the top and the bottom third of the wall."""
    corners = [(left, top) for top in (0, 342) for left in range(0, 343, 68)]
    return [_png(f"good/{index}.png", _piece(*corner)) for index, corner in enumerate(corners)]


def unseen_pieces() -> list[tuple[str, bytes]]:
    """A piece from the middle third, as it is and with a crack drawn on it."""
    sound, cracked = _piece(171, 171), _piece(171, 171)
    ImageDraw.Draw(cracked).line(_CRACK, fill=45, width=2)
    return [_png("sound.png", sound), _png("cracked.png", cracked)]


def _piece(left: int, top: int) -> Image.Image:
    return Image.fromarray(data.brick()[top : top + _SIDE, left : left + _SIDE])


def _png(name: str, picture: Image.Image) -> tuple[str, bytes]:
    picture.save(file := io.BytesIO(), "PNG")
    return name, file.getvalue()
