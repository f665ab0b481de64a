def choose(item, gaps):
    """The index of a gap that the item fits. The last gap is a new, empty bin."""
    # EVOLVE-BLOCK-START
    scores = gaps - item
    # EVOLVE-BLOCK-END
    scores = [score if gap >= item else -1e9 for score, gap in zip(scores, gaps, strict=True)]
    return scores.index(max(scores))
