# LychD itself: podman build --tag lychd .
# The base needs Python 3.11 or later with pip, and either git or apt-get.
ARG BASE=python:3.13-slim
FROM $BASE

RUN command -v git >/dev/null || { apt-get update -q \
    && apt-get install -qy --no-install-recommends git git-lfs openssh-client \
    && rm -rf /var/lib/apt/lists/*; }

# Only what the wheel is made of, so that nothing else in a checkout can reach the image.
COPY pyproject.toml README.md /usr/src/lychd/
COPY base /usr/src/lychd/base
COPY crypt /usr/src/lychd/crypt
COPY extensions /usr/src/lychd/extensions
COPY lychd /usr/src/lychd/lychd
COPY snapshots /usr/src/lychd/snapshots
COPY tomb /usr/src/lychd/tomb

ENV LYCHD_CACHE=/var/cache/lychd LYCHD_HOME=/var/lib/lychd/home
# jj and bubblewrap are fetched now, so that the first command needs no download.
RUN python3 -m venv /opt/lychd \
    && /opt/lychd/bin/pip install --quiet --no-cache-dir '/usr/src/lychd[postgres]' \
    && /opt/lychd/bin/python -c 'from lychd_base import tools; tools.jj(); tools.bwrap()' \
    && rm -rf /var/cache/lychd/conda

ENTRYPOINT ["/opt/lychd/bin/lychd"]
CMD ["--help"]
