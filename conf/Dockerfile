# From the repository's root: docker build -f conf/Dockerfile -t foretell .
# BASE is the JVM image that your Spark's docker-image-tool.sh builds. It needs a python3 of 3.11 or later in apt.
ARG BASE=spark:latest
FROM ${BASE}
USER root
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /source/
COPY conf /source/conf
COPY jobs /source/jobs
COPY lib /source/lib
COPY schemas /source/schemas
RUN python3 -m venv /opt/foretell \
    && /opt/foretell/bin/pip install --no-cache-dir --constraint /source/conf/requirements.txt /source
ENV PATH=/opt/foretell/bin:$PATH
USER 185
