"""Made-up photos: drawn people in a room, and coloured tiles."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def _rng(*seeds):
    return np.random.default_rng(list(str(seeds).encode()))


def _head(person):
    """160x200, with features whose places and tones belong to the name."""
    rng = _rng(person)
    skin = rng.integers(170, 225) * np.array([1, 0.82, 0.7])
    eyes, mouth, gap = rng.integers(84, 94), rng.integers(146, 158), rng.integers(25, 32)
    head = Image.new("RGBA", (160, 200))
    draw = ImageDraw.Draw(head)

    def oval(x, y, across, down, tone):
        colour = tuple((skin * tone).clip(0, 255).astype(int))
        draw.ellipse((x - across, y - down, x + across, y + down), colour)

    oval(80, 85, 74, 83, rng.uniform(0.15, 0.5))
    oval(80, 110, 64, rng.integers(72, 86), 0.9)
    oval(80, 62, 44, 18, 1.05)
    for side in (-1, 1):
        oval(80 + side * gap, eyes - 2, 20, 14, 0.65)
        oval(80 + side * gap, eyes - 14, 20, rng.integers(2, 6), 0.3)
        oval(80 + side * gap, eyes, 12, 5, 0.25)
        oval(80 + side * 34, eyes + 28, 17, 12, 1.05)
    oval(80, eyes + 14, 7, 26, 1.12)
    oval(80, eyes + 41, 15, 5, 0.55)
    oval(80, mouth, rng.integers(20, 30), 5, 0.45)
    return head


def room(people, shot):
    """(240, 320, 3): the people side by side, at a place and size that belong to the shot."""
    rng = _rng(people, shot)
    wall = Image.new("RGB", (320, 240), tuple(rng.integers(110, 190, 3)))
    for place, person in enumerate(people):
        zoom = rng.uniform(0.55, 0.75)
        head = _head(person).resize((round(160 * zoom), round(200 * zoom)))
        wall.paste(head, (160 * place + int(rng.integers(5, 40)), int(rng.integers(80))), head)
    return np.asarray(wall.filter(ImageFilter.GaussianBlur(1.5)))


def tile(hue, shot):
    """(24, 24, 3) with random edges, so that only colour tells one hue from another."""
    coarse = _rng(hue, shot).uniform(0.5, 1, (4, 4, 1)) * _rng(hue).uniform(90, 250, 3)
    return np.asarray(Image.fromarray(coarse.astype(np.uint8)).resize((24, 24)))
