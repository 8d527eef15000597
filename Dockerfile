FROM python:3.11-slim-bookworm AS build

RUN python -m venv /opt/switchyard
WORKDIR /source

# Dependencies first: their layer stays cached when the code changes.
COPY requirements/runtime.txt requirements/
RUN /opt/switchyard/bin/pip install --no-cache-dir --requirement requirements/runtime.txt

COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN /opt/switchyard/bin/pip install --no-cache-dir --no-deps .


FROM python:3.11-slim-bookworm

# The Graphviz in pygraphviz's wheel, which lays out the console's graphs, does not load without these libraries.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home --home-dir /var/lib/switchyard switchyard
COPY --from=build /opt/switchyard /opt/switchyard

ENV PATH=/opt/switchyard/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    SWITCHYARD_DATA_DIR=/var/lib/switchyard
USER 10001
WORKDIR /var/lib/switchyard
EXPOSE 8080

# Not urllib, which would send the probe to HTTP_PROXY if that is set.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]

CMD ["switchyard", "serve", "--host", "0.0.0.0"]
