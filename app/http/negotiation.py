"""Choosing the type of an answer by the request's Accept header (RFC 9110, section 12.5.1)."""

import re

from starlette.requests import Request

_WEIGHT = re.compile(r";\s*q\s*=\s*([01]?\.\d*|[01])")


def preferred_type(request: Request, *offered: str) -> str:
    """The offer with the highest weight, then the most exactly named, then the one named first.

    If none is acceptable, it is the first.
    """
    lines = [value for name, value in request.scope["headers"] if name == b"accept"]
    if lines in ([], [b"*/*"]):
        return offered[0]
    accept = b",".join(lines).decode("latin-1").lower()
    ranges: dict[str, tuple[float, int]] = {}
    for position, entry in enumerate(accept.split(",")):
        found = _WEIGHT.search(entry)
        weight = float(f"0{found[1]}") if found else 1.0
        ranges.setdefault(entry.partition(";")[0].strip(), (weight, position))

    def rank(media_type: str) -> tuple[float, int, int]:
        patterns = media_type, f"{media_type.partition('/')[0]}/*", "*/*"
        for vagueness, pattern in enumerate(patterns):
            if pattern in ranges:
                weight, position = ranges[pattern]
                return (-weight, vagueness, position) if weight else (0, 0, 0)
        return 0, 0, 0

    return min(offered, key=rank)
