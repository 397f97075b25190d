"""Every face finder, by its name in stored models."""

from tensormachines.core.faces.crop import CascadeFinder
from tensormachines.core.faces.finder import FaceFinder

FINDERS: dict[str, FaceFinder] = {finder.kind: finder for finder in (CascadeFinder(),)}
