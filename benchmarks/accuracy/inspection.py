"""One-class models of photos beside nearest-patch DINOv2, from 4 and 20 good photos."""

from functools import partial

import numpy as np
from joblib import Memory
from sklearn.metrics import roc_auc_score

from benchmarks import parts, torch_peer

STEEL = "photos/neu_steel.zip"
SETS = {
    "toothbrush": partial(parts.with_masks, "toothbrush"),
    "kolektor": partial(parts.with_masks, "kolektor"),
    "ELPV": partial(parts.one_folder, "elpv_mono_100.zip", "good"),
    "Steel, planted faults": partial(parts.planted, STEEL, "crazing"),
    "Steel, other surfaces": partial(parts.one_folder, STEEL, "inclusion"),
    "Caltech, other objects": partial(parts.one_folder, "photos/caltech20.zip", "dolphin"),
}
# The peer takes seconds a photo, so its answers are kept.
_peer = Memory(torch_peer.BENCHMARKS.parent / "build" / "peers", verbose=0).cache(torch_peer.call)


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


def rows(service, seeds, sets=SETS):
    """The splits are fixed, and `seeds` only limits how many draws of four are used."""
    yield (
        *("Set", "Good photos", "AUC", "Peer's AUC", "`ocstm`'s AUC"),
        *("Faults flagged, %", "False alarms, %", "Peak on the fault, %", "Peer's peak, %"),
    )
    for name in sets:
        found = SETS[name]()
        theirs = _peer(
            "anomaly_dino", "inspect", found.pool, parts.SPLITS, found.good + found.faulty
        )
        is_faulty = np.arange(len(theirs[0])) >= len(found.good)
        for places in (range(len(parts.SPLITS) - 1)[: len(seeds)], [-1]):
            splits = [parts.SPLITS[at] for at in places]
            peer = np.mean([roc_auc_score(is_faulty, [s for s, _ in theirs[at]]) for at in places])
            ocstm = np.mean([_ours(service, found, one, algorithm="ocstm")[0] for one in splits])
            auc, caught, alarms = np.mean([_ours(service, found, one) for one in splits], axis=0)
            peaks = ["", ""]
            if found.masks:  # of the last draw
                ours = [_peak(service, photo) for photo in found.faulty]
                peers = [peak for _, peak in theirs[places[-1]][len(found.good) :]]
                peaks = [f"{100 * _on_fault(some, found.masks):.0f}" for some in (ours, peers)]
            figures = (f"{value:.3f}" for value in (auc, peer, ocstm))
            yield (
                name,
                str(len(splits[0])),
                *figures,
                f"{100 * caught:.0f}",
                f"{100 * alarms:.1f}",
                *peaks,
            )
