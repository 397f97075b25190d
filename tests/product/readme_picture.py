"""Draws docs/answers.jpg from a real service's answers: python -m tests.product.readme_picture

It needs all three networks. The photos are scikit-image's, and the README credits them.
"""

import io
import os
import tempfile

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from skimage import data

from tensormachines.app.cli.bricks import good_pieces, unseen_pieces
from tests.service import ROOT, Service

SIDE, GAP, CAPTION = 300, 12, 34
GREEN, RED, INK = "#1a7f37", "#cf222e", "#1f2328"
FONT = ImageFont.load_default(16)


def png(picture):
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def post(service, route, model, photo, **options):
    response = service.client.post(route, params={"model": model}, content=photo, **options)
    return response.raise_for_status()


def answers(service, model, photo):
    return post(service, "/predict", model, photo).json()["predictions"]


def tag(picture, corner, text, colour):
    draw = ImageDraw.Draw(picture)
    left, _, right, _ = draw.textbbox(corner, text, FONT)
    draw.rectangle((left, corner[1], right + 8, corner[1] + 22), colour)
    draw.text((corner[0] + 4, corner[1] + 1), text, "white", FONT)


def outline(picture, box, zoom, text, colour):
    left, top, width, height = (box[key] * zoom for key in ("left", "top", "width", "height"))
    ImageDraw.Draw(picture).rectangle((left, top, left + width, top + height), None, colour, 3)
    tag(picture, (left, top + height), text, colour)


def faces(service):
    astronaut, photographer = Image.fromarray(data.astronaut()), Image.fromarray(data.camera())
    enrolled = [("Eileen/1.png", png(astronaut))]
    service.train("faces", enrolled, labels_from="folders")
    altered = ImageEnhance.Brightness(ImageOps.mirror(astronaut)).enhance(0.85)
    altered = altered.rotate(18, Image.Resampling.BICUBIC, center=(288, 170))
    scene = Image.new("RGB", (2 * SIDE, 2 * SIDE))
    scene.paste(altered.crop((185, 30, 365, 390)).resize((SIDE, 2 * SIDE)))
    scene.paste(photographer.crop((150, 40, 300, 340)).resize((SIDE, 2 * SIDE)), (SIDE, 0))
    panel = scene.resize((SIDE, SIDE))
    for face in answers(service, "faces", png(scene)):
        verdict = ("stranger", RED) if face["is_anomaly"] else ("enrolled", GREEN)
        outline(panel, face["box"], 0.5, *verdict)
    return panel


def classes(service):
    """Trained on the left half of each photo, and asked about the right half and a rocket."""
    half = SIDE // 2
    photos = {"cat": data.cat(), "coffee": data.coffee(), "grass": data.grass()}
    photos |= {"gravel": data.gravel()}
    files, unseen = [], []
    for label, levels in photos.items():
        photo = Image.fromarray(levels).convert("RGB")
        middle = photo.width // 2
        for number in range(5):
            side = middle * (4 + 3 * number % 7) // 10
            left, top = number % 2 * (middle - side), number * (photo.height - side) // 4
            piece = photo.crop((left, top, left + side, top + side))
            files.append((f"{label}/{number}.png", png(piece)))
        top = (photo.height - middle) // 3
        unseen.append(photo.crop((middle, top, 2 * middle, top + middle)))
    unseen[2] = Image.fromarray(data.rocket()).crop((120, 27, 520, 427))
    service.train("classes", files)
    panel = Image.new("RGB", (SIDE, SIDE))
    for place, photo in enumerate(unseen):
        (answer,) = answers(service, "classes", png(photo))
        left, top = place % 2 * half, place // 2 * half
        panel.paste(photo.resize((half, half)), (left, top))
        verdict = ("unknown", RED) if answer["is_anomaly"] else (answer["label"], GREEN)
        tag(panel, (left, top + half - 23), *verdict)
    return panel


def defects(service):
    service.train("defects", good_pieces())
    photo = dict(unseen_pieces())["cracked.png"]
    heat = post(service, "/explain", "defects", photo, headers={"Accept": "image/png"})
    heat = Image.open(io.BytesIO(heat.content))
    panel = heat.resize((SIDE, SIDE))
    for region in answers(service, "defects", photo)[0]["regions"]:
        outline(panel, region, SIDE / heat.width, "defect", RED)
    return panel


def main():
    panels = {
        "Faces, from 1 photo": faces,
        "Classes, from 5 photos each": classes,
        f"Defects, from {len(good_pieces())} good photos": defects,
    }
    sheet = Image.new("RGB", (len(panels) * (SIDE + GAP) + GAP, SIDE + GAP + CAPTION), "white")
    networks = os.environ.get("TENSORMACHINES_NETWORKS")
    with tempfile.TemporaryDirectory() as store, Service(store, networks=networks) as service:
        for place, (caption, panel) in enumerate(panels.items()):
            left = GAP + place * (SIDE + GAP)
            sheet.paste(panel(service), (left, CAPTION))
            ImageDraw.Draw(sheet).text((left, 9), caption, INK, FONT)
    sheet.save(ROOT / "docs/answers.jpg", quality=82, optimize=True, subsampling=0)


if __name__ == "__main__":
    main()
