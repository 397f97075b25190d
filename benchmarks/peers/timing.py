"""Timing a peer that runs in torch, at its best."""

import time
from concurrent.futures import ThreadPoolExecutor

import torch


def seconds_each(work, items, cores):
    """Where an item comes only when the last is done, and where they all wait.

    The second is the better of one pipeline on all the cores, and one on each.
    """
    work(items[0])
    runs = []
    for own_threads, pipelines in ((cores, 1), (1, cores)):
        torch.set_num_threads(own_threads)
        with ThreadPoolExecutor(pipelines) as pool:
            started = time.perf_counter()
            list(pool.map(work, items))
            runs.append((time.perf_counter() - started) / len(items))
    return runs[0], min(runs)
