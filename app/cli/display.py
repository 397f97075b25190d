"""The service's jobs, reports and predictions as sentences and tables."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

from tensormachines.app.cli import terminal
from tensormachines.app.cli.client import Client
from tensormachines.app.cli.terminal import MOST_LISTED, Row, percent, say, score, some

_SAMPLE_COUNTS = {
    "added": "added",
    "already_held": "already held",
    "relabelled": "relabelled",
    "set_aside": "set aside",
    "brought_back": "brought back",
    "erased": "erased",
    "no_face": "with no face",
}
_MOST_REGIONS = 3


def ended_job(ended: Any, client: Client, arguments: Namespace) -> None:
    if not arguments.json:
        job(ended, client.kept_threshold(ended["model"], ended["version"]))
        return
    terminal.warn(*_warnings(ended["report"]))
    terminal.as_json(ended)


def job(ended: Any, kept_threshold: float | None = None) -> None:
    found, version = ended["report"], f"{ended['model']}:{ended['version']}"
    say(*_warnings(found))
    if not ended.get("made_version", True):
        say(f"{version} is still served, as the samples in use are as they were.")
    elif ended["kind"] == "import" or not found:
        say(f"{'Imported' if found else 'Made'} {version}.")
    else:
        say(f"Trained {version} in {found['seconds']:.1f} s.")
    counts = (ended.get("samples") or {}).items()
    if counts and (ended["kind"] != "train" or len(counts) > 1):
        listed = ", ".join(f"{count} {_SAMPLE_COUNTS.get(name, name)}" for name, count in counts)
        say(f"Samples: {listed}.")
    if found and ended.get("made_version", True):
        report(found, kept_threshold)
    if ended.get("erased_versions"):
        erased(ended)


def _warnings(found: Row | None) -> list[str]:
    return [f"Warning: {warning}" for warning in (found or {}).get("warnings", ())]


def erased(answer: Any) -> None:
    versions = ", ".join(f"{answer['model']}:{version}" for version in answer["erased_versions"])
    say(f"Erased {versions or answer['model']}.")


def model(answer: Any) -> None:
    say(*_warnings(answer["report"]), f"{answer['name']}:{answer['version']}")
    report(answer["report"], answer["threshold"] if answer["threshold_is_kept"] else None)


def report(found: Row, kept_threshold: float | None = None) -> None:
    classes, test = found["classes"], found.get("test") or {}
    validation, anomaly = found["validation"], found["anomaly"]
    accuracy = _with_interval(validation["accuracy"], validation.get("accuracy_interval"))
    features = found["params"].get("features")
    # A network sees the photos themselves, not the small frames that `sample_shape` describes.
    of_photos = features in ("face", "photo", "photo+gradients")
    kind = "photos" if of_photos else "of " + "x".join(map(str, found["sample_shape"]))
    threshold = {
        "threshold": score(anomaly["threshold"]),
        "false alarms to expect": percent(anomaly.get("expected_false_alarm_rate")),
        "strangers let through": percent(anomaly.get("expected_stranger_rate")),
    }
    if kept_threshold is not None:  # The report's rates are of another.
        threshold = {"threshold": f"{kept_threshold:.3f}, in place of {threshold['threshold']}"}
    terminal.facts(
        {
            "algorithm": found["algorithm"],
            "features": features,
            "samples": f"{found['n_samples']} {kind}",
            "cropped to": "the face" if found["crop"] == "face" else None,
            "classes": f"{len(classes)}: {some(classes)}" if classes else "one",
            "labels from": found["labels_from"] if classes else None,
            "validation accuracy": accuracy or (validation.get("reason") if classes else None),
            "validation AUC": score(validation.get("auc")),
            "test accuracy": percent(test.get("accuracy")),
            "test AUC": score(test.get("auc")),
        }
        | threshold
    )
    say(*map(_suspicion, found["suspects"][:MOST_LISTED]), *found["notes"])
    skipped(found["skipped"])


def _with_interval(share: float | None, interval: Sequence[float] | None) -> str | None:
    if share is None or not interval:
        return percent(share)
    return f"{percent(share)} (95% interval: {interval[0]:.0%} to {interval[1]:.0%})"


def _suspicion(suspect: Row) -> str:
    name = suspect["source"] or f"Sample {suspect['index']}"
    name += f" (id {suspect['id']})" if suspect.get("id") else ""
    if "predicted" in suspect and suspect["predicted"] == suspect.get("label"):
        return f"{name} is labelled {suspect['label']} but looks like nobody known."
    if "predicted" in suspect:
        return f"{name} is labelled {suspect.get('label')} but looks like {suspect['predicted']}."
    return f"{name} stands far from the other samples."


def skipped(files: Sequence[Row], tell: Callable[[str], None] = say) -> None:
    if files:
        reasons = [f"{one['source']} ({one['reason']})" for one in files]
        tell(f"Skipped {len(files)}: {some(reasons)}")


def predictions(answer: Any) -> None:
    terminal.table([_prediction_row(one) for one in answer["predictions"]])
    skipped(answer.get("skipped", []))


def _prediction_row(one: Row) -> Row:
    row = {"input": one["index"], "source": one["source"]}
    if one.get("error"):
        return row | {"verdict": "no face"}
    nearest = one.get("nearest", one["label"])
    verdicts = ("normal", "anomaly") if nearest is None else ("known", "unknown")
    regions = [box(region) for region in one.get("regions") or ()]
    likeliest = [f"{top['label']} {percent(top['probability'])}" for top in one.get("top") or ()]
    more = len(regions) - _MOST_REGIONS
    return row | {
        "label": one["label"],
        "probability": percent(one["probability"]),
        "anomaly score": score(one["anomaly_score"]),
        "verdict": verdicts[one["is_anomaly"]],
        "nearest": nearest if one["label"] is None else None,
        "face": box(one["box"]) if one.get("box") else None,
        "regions": "; ".join(regions[:_MOST_REGIONS] + [f"{more} more"] * (more > 0)) or None,
        "likeliest": ", ".join(likeliest) or None,
    }


def box(place: Row) -> str:
    return "{width}x{height} at {left},{top}".format(**place)
