"""Scores a rule for packing items into bins as they arrive. It never enters the sandbox."""

import numpy as np

CAPACITY = 100
ITEMS = np.random.default_rng(0).integers(10, 70, 200).tolist()


def evaluate(program):
    gaps = [CAPACITY]
    for item in ITEMS:
        chosen = program.choose(item, np.array(gaps))
        if gaps[chosen] < item:
            raise ValueError(f"an item of {item} does not fit a gap of {gaps[chosen]}")
        gaps[chosen] -= item
        if gaps[-1] < CAPACITY:
            gaps.append(CAPACITY)
    used = len(gaps) - 1
    return {
        "fitness": sum(ITEMS) / (CAPACITY * used),
        "feedback": f"It used {used} bins, and left a mean gap of {np.mean(gaps[:-1]):.1f}.",
    }
