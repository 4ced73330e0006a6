# Build from the repository's root: docker build -f deploy/Dockerfile -t driftline:0.1.0 .
FROM python:3.11.13-slim-bookworm AS build
# Use "kafka,fleet,embeddings" to measure semantic drift.
ARG EXTRAS=kafka,fleet
WORKDIR /src
COPY . .
RUN python -m venv /opt/driftline \
    && /opt/driftline/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --create-home driftline
COPY --from=build /opt/driftline /opt/driftline
ENV PATH="/opt/driftline/bin:${PATH}" PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/driftline
EXPOSE 4318 4319 9464
COPY deploy/healthcheck.py /opt/driftline/
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["python", "-I", "/opt/driftline/healthcheck.py"]
ENTRYPOINT ["driftline"]
CMD ["serve", "--host", "0.0.0.0"]
