"""Timing a peer that runs in torch, at its best."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch


def least_seconds_each(work, items, cores, in_turn=False):
    """By the clock and of CPU: the better of a pipeline on each core, and one on all of them.

    in_turn: an item comes only when the last is done, so there is one pipeline.
    """
    work(items[0])
    runs = []
    for own_threads, pipelines in ((cores, 1), (1, cores))[: 2 - in_turn]:
        torch.set_num_threads(own_threads)
        with ThreadPoolExecutor(pipelines) as pool:
            started = time.perf_counter(), time.process_time()
            list(pool.map(work, items))
            runs.append(np.subtract((time.perf_counter(), time.process_time()), started))
    return (np.min(runs, axis=0) / len(items)).tolist()
