"""BERTopic with its defaults: a JSON list of texts on stdin, and of topics on stdout.

It runs in an environment of its own, which has `bertopic` installed.
"""

import json
import sys

from bertopic import BERTopic

if __name__ == "__main__":
    topics, _ = BERTopic().fit_transform(json.load(sys.stdin))
    json.dump([int(topic) for topic in topics], sys.stdout)
