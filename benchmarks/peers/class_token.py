"""The peer for classes: DINOv2's class token, of pictures prepared as its model card says."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

from benchmarks.peers.timing import seconds_each

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
NETWORK = AutoModel.from_pretrained("facebook/dinov2-small").eval()


def pixels(photo):
    """The shorter side brought to 256, and the middle 224 of both."""
    picture = Image.open(io.BytesIO(photo)).convert("RGB")
    width, height = (int(256 * side / min(picture.size)) for side in picture.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    picture = picture.resize((width, height), Image.Resampling.BICUBIC)
    levels = np.asarray(picture, np.float32)[top : top + 224, left : left + 224]
    return ((levels / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)


@torch.inference_mode()
def class_tokens(photos):
    return NETWORK(torch.from_numpy(np.stack(list(map(pixels, photos))))).pooler_output.numpy()


def _batches(photos, size):
    return [photos[start : start + size] for start in range(0, len(photos), size)]


def all_class_tokens(photos, pipelines=1):
    with ThreadPoolExecutor(pipelines) as pool:
        return np.concatenate(list(pool.map(class_tokens, _batches(photos, 4)))).tolist()


def learn(photos, labels, cores):
    from sklearn.linear_model import LogisticRegression

    torch.set_num_threads(1)
    tokens = all_class_tokens(photos, pipelines=cores)
    torch.set_num_threads(cores)
    return LogisticRegression(max_iter=1000).fit(tokens, labels)


def answer(model, photo):
    return model.predict(class_tokens([photo])).tolist()


def seconds_a_photo(photos, cores):
    """Photos that all wait may also go eight at a time."""
    in_turn, together = seconds_each(class_tokens, _batches(photos, 1), cores)
    return in_turn, min(together, seconds_each(class_tokens, _batches(photos, 8), cores)[1] / 8)
