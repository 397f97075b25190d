"""Models as format 1 stored them, brought up to date in memory."""

from typing import Any


def is_format_1(stored: dict[str, Any]) -> bool:
    return "intake" in stored


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """It kept no recipe and no face finder, but its report tells both."""
    model, report = dict(stored), stored["report"]
    model["input_spec"] = model.pop("intake")
    model["finder"] = "cascade" if report["crop"] == "face" else None
    model["left_out"], model["of_people"] = [], report["crop"] == "face"
    if not model["classes"]:
        parts = [
            (view, "residual" if "whitening" in scorer else "plane", scorer)
            for view, scorer in model["head"]["parts"]
        ]
        model["head"] = {"parts": parts}
    first = {"algorithm": report["algorithm"]} | report["params"]
    if "firmness" in first:
        first["relative_c"] = first.pop("firmness")
    model["recipe"] = {
        "parts": [first, *(first | other for other in first.get("also", ()))],
        "n_samples": report["n_samples"],
        "n_classes": max(1, len(model["classes"])),
        "validated": bool(report["validation"]["n_held_out"]),
    }
    return model
