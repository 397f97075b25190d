"""The peer for inspection: nearest-patch DINOv2 at 448 pixels (AnomalyDINO), in torch.

Each patch scores its cosine distance to the nearest patch of a good photo, and a photo the mean
of its top 1%.
"""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from transformers import AutoModel

from benchmarks.peers.timing import seconds_each

SIDE, PATCH = 448, 14
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
NETWORK = AutoModel.from_pretrained("facebook/dinov2-small").eval()


@torch.inference_mode()
def _patches(photo):
    """Unit vectors (row, column, feature)."""
    picture = Image.open(io.BytesIO(photo)).convert("RGB")
    columns, rows = (round(side * SIDE / min(picture.size) / PATCH) for side in picture.size)
    picture = picture.resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC)
    levels = (torch.from_numpy(np.array(picture)) / 255 - MEAN) / DEVIATION
    tokens = NETWORK(levels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:]
    return torch.nn.functional.normalize(tokens, dim=1).reshape(rows, columns, -1)


def _score(distances):
    return float(distances.flatten().topk(max(1, round(distances.numel() / 100))).values.mean())


def _peak(distances):
    """(row, column) as shares of the picture, on the map enlarged and smoothed."""
    rows, columns = distances.shape
    large = Image.fromarray(distances.numpy()).resize(
        (columns * PATCH, rows * PATCH), Image.Resampling.BILINEAR
    )
    smooth = gaussian_filter(np.asarray(large), 4)
    return (
        (np.array(np.unravel_index(smooth.argmax(), smooth.shape)) + 0.5) / smooth.shape
    ).tolist()


def inspect(good, splits, tested):
    """For each split of the good photos, the score and the peak of each tested photo."""
    banks = [_patches(photo).flatten(0, 1) for photo in good]
    results = [[] for _ in splits]
    for patches in map(_patches, tested):
        nearest = torch.stack([(patches @ bank.T).amax(dim=2) for bank in banks])
        for split, found in zip(splits, results, strict=True):
            distances = 1 - nearest[split].amax(dim=0)
            found.append((_score(distances), _peak(distances)))
    return results


def learn(photos, labels, cores):
    """The bank of patches, from a pipeline on each core."""
    torch.set_num_threads(1)
    with ThreadPoolExecutor(cores) as pool:
        bank = torch.cat([patches.flatten(0, 1) for patches in pool.map(_patches, photos)])
    torch.set_num_threads(cores)
    return bank


def answer(bank, photo):
    return _score(1 - (_patches(photo) @ bank.T).amax(dim=2))


def seconds_a_photo(good, tested, cores):
    return seconds_each(partial(answer, learn(good, None, cores)), tested, cores)
