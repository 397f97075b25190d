"""Views: the ways of turning frames into the tensors that a machine sees."""

from dataclasses import fields
from typing import Any

from tensormachines.core.features.gradients import Gradients
from tensormachines.core.features.raw import Raw, Standardised

__all__ = ["Gradients", "Raw", "Standardised", "View", "view_from_dict", "view_to_dict"]

View = Gradients | Raw | Standardised

_KINDS: dict[str, type[View]] = {"gradients": Gradients, "raw": Raw, "standardised": Standardised}


def view_to_dict(view: View) -> dict[str, Any]:
    kind = next(name for name, form in _KINDS.items() if isinstance(view, form))
    return {"kind": kind} | {field.name: getattr(view, field.name) for field in fields(view)}


def view_from_dict(stored: dict[str, Any]) -> View:
    return _KINDS[stored["kind"]](**{key: stored[key] for key in stored if key != "kind"})
