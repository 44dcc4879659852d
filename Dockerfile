# Any base with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
WORKDIR /src
# Both locks have the extra `notify`. LOCK=brokers adds the clients of Celery, RQ and Sidekiq.
ARG LOCK=runtime
COPY requirements/${LOCK}.lock runtime.lock
# Both secrets are optional. They let pip use a private index, and reach no layer.
RUN --mount=type=secret,id=pip-conf,target=/etc/pip.conf --mount=type=secret,id=pip-ca \
    python3 -m venv /opt/scanner \
    && /opt/scanner/bin/pip install --no-cache-dir --require-hashes -r runtime.lock
COPY pyproject.toml README.md ./
COPY scanner scanner
COPY sql sql
RUN --mount=type=secret,id=pip-conf,target=/etc/pip.conf --mount=type=secret,id=pip-ca \
    /opt/scanner/bin/pip install --no-cache-dir --no-deps . \
    && /opt/scanner/bin/pip uninstall --yes pip

FROM ${BASE}
COPY --from=build /opt/scanner /opt/scanner
ENV PATH=/opt/scanner/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    SCANNER_HTTP_HOST=0.0.0.0
# A number lets Kubernetes verify runAsNonRoot.
USER 10001:10001
EXPOSE 9741
# http.client ignores proxy variables, which would send the check elsewhere.
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s CMD ["python3", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('SCANNER_HTTP_PORT') or 9741), timeout=4); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
# PID 1 gets only the signals that it handles. Every command handles SIGINT, but not SIGTERM.
STOPSIGNAL SIGINT
# No shell stands in between, so the daemon is PID 1 and gets the signals.
ENTRYPOINT ["scanner"]
CMD ["run"]
