"""Adjusted mutual information (Vinh, Epps and Bailey 2010), with the arithmetic mean."""

from collections import Counter

import numpy as np


def ami(first: list, second: list) -> float:
    """None, which is in no cluster, counts as one more cluster."""
    n, a, b = len(first), Counter(first), Counter(second)
    both = Counter(zip(first, second, strict=True))
    shared = sum(k / n * np.log(n * k / (a[x] * b[y])) for (x, y), k in both.items())
    most = sum(-k / n * np.log(k / n) for k in (*a.values(), *b.values())) / 2
    f = np.concatenate([[0], np.log(np.arange(1, n + 1)).cumsum()])  # log factorials
    chance = 0.0
    for i, many in Counter(a.values()).items():
        for j, more in Counter(b.values()).items():
            k = np.arange(max(1, i + j - n), min(i, j) + 1)
            ways = f[i] + f[j] + f[n - i] + f[n - j] - f[n]
            odds = np.exp(ways - f[k] - f[i - k] - f[j - k] - f[n - i - j + k])
            chance += many * more * (k / n * np.log(n * k / (i * j)) * odds).sum()
    return float((shared - chance) / (most - chance)) if most > chance else 1.0
