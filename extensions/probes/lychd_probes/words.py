"""The control that knows which words and signs were used, and nothing of their order."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lychd_probes.linear import Array

_MOST = 5000


def bag(texts: Sequence[str], is_test: Array) -> Array:
    """TF-IDF, with the vocabulary and the frequencies of the training texts."""
    # Chinese and Japanese have no spaces, and so count by the character.
    counts = [Counter(re.findall(r"[\u3040-\u9fff]|\w+|\S|\n", text.lower())) for text in texts]
    used = Counter(word for n in np.flatnonzero(~is_test) for word in counts[n])
    columns = {word: n for n, (word, _) in enumerate(used.most_common(_MOST))}
    rows, total = np.zeros((len(texts), len(columns) + 1), np.float32), (~is_test).sum()
    for row, count in zip(rows, counts, strict=True):
        for word in count.keys() & columns.keys():
            row[columns[word]] = (1 + np.log(count[word])) * (1 + np.log(total / used[word]))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
    rows[:, -1] = [np.log1p(count.total()) / 4 for count in counts]  # length is no secret either
    return rows
