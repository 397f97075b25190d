"""One-class models of photos beside AnomalyDINO and PatchCore, from 4 and 20 good photos."""

from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import parts
from benchmarks.peers import environments

STEEL = "photos/neu_steel.zip"
SETS = {
    "toothbrush": partial(parts.with_masks, "toothbrush"),
    "kolektor": partial(parts.with_masks, "kolektor"),
    "ELPV": partial(parts.one_folder, "elpv_mono_100.zip", "good"),
    "Steel, planted faults": partial(parts.planted, STEEL, "crazing"),
    "Steel, other surfaces": partial(parts.one_folder, STEEL, "inclusion"),
    "Caltech, other objects": partial(parts.one_folder, "photos/caltech20.zip", "dolphin"),
}


def _as_files(photos):
    return [(f"{at}.{parts.opened(one).format}", one) for at, one in enumerate(photos)]


def _post(service, route, photos, **fields):
    files = [("files", file) for file in _as_files(photos)]
    return service.client.post(f"{route}?model=parts", files=files, data=fields).raise_for_status()


def _ours(service, found, split, **options):
    """AUC, and the shares of faulty and of good photos that are flagged."""
    learned = _as_files([found.pool[at] for at in split])
    service.train("parts", learned, labels_from="none", crop="none", **options)
    answers = _post(service, "/predict", found.good + found.faulty).json()["predictions"]
    scores, flags = (
        np.array([one[key] for one in answers]) for key in ("anomaly_score", "is_anomaly")
    )
    is_faulty = np.arange(len(scores)) >= len(found.good)
    return roc_auc_score(is_faulty, scores), flags[is_faulty].mean(), flags[~is_faulty].mean()


def _peak(service, photo):
    values = np.array(_post(service, "/explain", [photo]).json()["importance"])
    return (np.array(np.unravel_index(values.argmax(), values.shape)) + 0.5) / values.shape


def _on_fault(peaks, masks):
    pairs = zip(peaks, masks, strict=True)
    return np.mean([mask[tuple(np.multiply(at, mask.shape).astype(int))] for at, mask in pairs])


def _shown(values, digits):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def rows(service, seeds, sets=SETS):
    """The splits are fixed, and `seeds` only limits how many draws of four are used."""
    both = " / ".join(["ours", *parts.PEERS.values()])
    yield (
        *("Set", "Good photos", f"AUC: {both}", "`ocstm`'s AUC"),
        *("Faults flagged, %", "False alarms, %", "Peak on the fault, %"),
    )
    for name in sets:
        found = SETS[name]()
        tested, good = found.good + found.faulty, len(found.good)
        is_faulty = np.arange(len(tested)) >= good
        peers = [
            environments.kept_call(peer, "inspect", found.pool, parts.SPLITS, tested)
            for peer in parts.PEERS
        ]
        for splits in (parts.SPLITS[:-1][: len(seeds)], parts.SPLITS[-1:]):
            theirs = [[draws[parts.SPLITS.index(split)] for split in splits] for draws in peers]
            aucs = [
                np.mean([roc_auc_score(is_faulty, [score for score, _ in one]) for one in draws])
                for draws in theirs
            ]
            ocstm = np.mean([_ours(service, found, one, algorithm="ocstm")[0] for one in splits])
            auc, caught, alarms = np.mean([_ours(service, found, one) for one in splits], axis=0)
            hits = []
            if found.masks:  # of the last draw
                peaks = [[_peak(service, photo) for photo in found.faulty]]
                peaks += [[peak for _, peak in draws[-1][good:]] for draws in theirs]
                hits = [100 * _on_fault(some, found.masks) for some in peaks]
            yield (
                *(name, str(len(splits[0])), _shown([auc, *aucs], 3), f"{ocstm:.3f}"),
                *(f"{100 * caught:.0f}", f"{100 * alarms:.1f}", _shown(hits, 0)),
            )
