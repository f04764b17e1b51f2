# Debian 13, because falkordblite's wheels need glibc 2.38 or later.
FROM python:3.13-slim-trixie AS build
RUN python -m venv /opt/whilom
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY core core
COPY bots bots
RUN --mount=type=cache,target=/var/cache/pip \
    /opt/whilom/bin/pip install --cache-dir /var/cache/pip --only-binary falkordblite --constraint constraints.txt .

FROM python:3.13-slim-trixie
# FalkorDB needs OpenMP, and `/memory graph` the fonts.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 fonts-noto-cjk fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 whilom \
    && install -d -o whilom -g whilom -m 700 /data /models
COPY --from=build /opt/whilom /opt/whilom
ENV PATH=/opt/whilom/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    WHILOM_DATA_DIR=/data \
    HF_HOME=/models
USER 10001
WORKDIR /home/whilom
VOLUME ["/data", "/models"]
ENTRYPOINT ["whilom"]
CMD ["run"]
