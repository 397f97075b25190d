"""DINOv2's class token, of pictures prepared as its model card says.

It runs in the torch environment, through `benchmarks.torch_peer.call`.
"""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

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


def all_class_tokens(photos, batch=4, pipelines=1):
    batches = [photos[start : start + batch] for start in range(0, len(photos), batch)]
    with ThreadPoolExecutor(pipelines) as pool:
        return np.concatenate(list(pool.map(class_tokens, batches))).tolist()


def seconds_a_photo(photos, cores):
    """By the clock and of CPU: the least over the ways of sharing the cores."""
    class_tokens(photos[:1])
    runs = []
    for batch, threads, pipelines in ((1, 1, cores), (8, 1, cores), (1, cores, 1), (8, cores, 1)):
        torch.set_num_threads(threads)
        started = time.perf_counter(), time.process_time()
        all_class_tokens(photos, batch, pipelines)
        runs.append(np.subtract((time.perf_counter(), time.process_time()), started))
    return (np.min(runs, axis=0) / len(photos)).tolist()
