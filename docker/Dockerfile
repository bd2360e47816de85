# p4fabric on top of an official p4lang image. docker-compose.yml chooses which.
ARG BASE=p4lang/p4c:latest

FROM astral/uv:0.13.5 AS uv

FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates ethtool iperf3 iproute2 iputils-ping make mininet net-tools procps \
        tcpdump tshark \
    && rm -rf /var/lib/apt/lists/*

# Those images have been built on Ubuntu 20.04, whose Python is too old, as well as on 24.04.
COPY --from=uv /uv /usr/local/bin/uv
ENV UV_PYTHON_INSTALL_DIR=/opt/python UV_NO_CACHE=1 \
    VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH
WORKDIR /p4fabric
COPY requirements.lock .
RUN uv venv --python 3.11 --managed-python /opt/venv \
    && uv pip install --requirement requirements.lock

COPY . .
RUN uv pip install --no-deps --editable .

# A mounted checkout is to get no caches that belong to root.
ENV PYTHONDONTWRITEBYTECODE=1 NUMBA_CACHE_DIR=/tmp/numba
