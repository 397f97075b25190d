"""Every kind of view. Selection and stored models know them only from here."""

from dataclasses import fields
from typing import Any

from tensormachines.core.features.face import FaceView
from tensormachines.core.features.gradients import Gradients
from tensormachines.core.features.patches import Patches
from tensormachines.core.features.photo import Photo, PhotoAndGradients
from tensormachines.core.features.raw import Raw, Standardised
from tensormachines.core.features.view import View

VIEWS: dict[str, type[View]] = {
    view.kind: view
    for view in (FaceView, Gradients, Patches, Photo, PhotoAndGradients, Raw, Standardised)
}


def view_to_dict(view: View) -> dict[str, Any]:
    return {"kind": view.kind} | {field.name: getattr(view, field.name) for field in fields(view)}


def view_from_dict(stored: dict[str, Any]) -> View:
    return VIEWS[stored["kind"]](**{key: stored[key] for key in stored if key != "kind"})
