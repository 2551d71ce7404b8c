# One image for every node. On Linux, torch's own wheel brings the CUDA libraries.
FROM python:3.14-slim-trixie

# KubeRay's health probes use wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[atari,s3,sweep]" \
    && pip install --no-cache-dir --no-deps flappy-bird-gymnasium==0.4.0 \
    && useradd --create-home --uid 1000 flapx

# By default Ray would keep gigabytes of its own logs over a week.
ENV RAY_ROTATION_MAX_BYTES=4194304 RAY_ROTATION_BACKUP_COUNT=1
USER 1000
WORKDIR /home/flapx
CMD ["flapx", "--help"]
