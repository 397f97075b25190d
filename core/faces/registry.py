"""Every face finder, by its name in stored models."""

from tensormachines.core.faces.aligned import EmbeddingFinder, HeadFinder
from tensormachines.core.faces.crop import CascadeFinder, PortraitFinder
from tensormachines.core.faces.finder import FaceFinder

FINDERS: dict[str, FaceFinder] = {
    finder.kind: finder
    for finder in (CascadeFinder(), PortraitFinder(), HeadFinder(), EmbeddingFinder())
}
