# One image for every node. On Linux, torch's own wheel brings the CUDA 13 libraries, which need
# an NVIDIA driver of 580 or newer on the node.
FROM python:3.14-slim-trixie

# KubeRay's health probes use wget if a manifest gives no rayVersion.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[atari,s3,sweep]" \
    && pip install --no-cache-dir --no-deps flappy-bird-gymnasium==0.4.0 \
    && useradd --create-home --uid 1000 flapx

# GKE mounts the node's NVIDIA driver here, and leaves it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
# By default Ray would keep gigabytes of its own logs over a week.
ENV RAY_ROTATION_MAX_BYTES=4194304 RAY_ROTATION_BACKUP_COUNT=1
USER 1000
WORKDIR /home/flapx
CMD ["flapx", "--help"]
