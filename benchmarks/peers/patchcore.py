"""anomalib's PatchCore with its defaults: Wide ResNet-50 at 256x256, and a tenth of the patches.

The torch module is called directly, which spares it the trainer's loop.
"""

import io
from functools import partial
from unittest.mock import patch

import torch
from anomalib.models import Patchcore
from PIL import Image
from torchvision.transforms.v2.functional import pil_to_tensor

from benchmarks.peers.timing import seconds_each

PATCHCORE = Patchcore()
MODEL, BATCH = PATCHCORE.model, 8


def _pixels(photo):
    levels = pil_to_tensor(Image.open(io.BytesIO(photo)).convert("RGB")) / 255
    return PATCHCORE.pre_processor.transform(levels)


@torch.inference_mode()
def learn(photos, labels=None, cores=None):
    """The bank of patches."""
    torch.manual_seed(0)
    MODEL.train()
    for start in range(0, len(photos), BATCH):
        MODEL(torch.stack(list(map(_pixels, photos[start : start + BATCH]))))
    PATCHCORE.fit()
    return MODEL.memory_bank


@torch.inference_mode()
def _judged(bank, photo):
    MODEL.eval().memory_bank = bank
    return MODEL(_pixels(photo)[None])


def answer(bank, photo):
    return float(_judged(bank, photo).pred_score)


def _score_and_peak(bank, photo):
    """The peak is (row, column) as shares of the picture."""
    judged = _judged(bank, photo)
    distances = judged.anomaly_map[0, 0]
    place = torch.stack(torch.unravel_index(distances.argmax(), distances.shape))
    return float(judged.pred_score), ((place + 0.5) / torch.tensor(distances.shape)).tolist()


def inspect(good, splits, tested):
    """For each split of the good photos, the score and the peak of each tested photo."""
    banks, results = [learn([good[at] for at in split]) for split in splits], []
    backbone = MODEL.feature_extractor
    for photo in tested:
        with torch.inference_mode():
            features = backbone(_pixels(photo)[None])
        with patch.object(backbone, "forward", return_value=features):  # the same for every bank
            results.append([_score_and_peak(bank, photo) for bank in banks])
    return list(zip(*results, strict=True))


def seconds_a_photo(good, tested, cores):
    return seconds_each(partial(answer, learn(good)), tested, cores)
