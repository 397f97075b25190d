ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv /opt/tensormachines
COPY . /source
# Build with --build-arg EXTRAS='[dask]' to train on a cluster.
ARG EXTRAS=""
RUN /opt/tensormachines/bin/pip install --no-cache-dir "/source${EXTRAS}" \
    && /opt/tensormachines/bin/pip uninstall --yes pip setuptools \
    && find /opt/tensormachines -type d -name tests -prune -exec rm -r {} +
# Build with --build-arg NETWORKS=true for an image that never downloads. What the folder
# `networks` beside this file holds is taken from there, and the rest from the model hub.
ARG NETWORKS=false
RUN mkdir /opt/networks && case "${NETWORKS}" in \
        true | 1 | yes) TENSORMACHINES_NETWORKS=/source/networks \
            /opt/tensormachines/bin/tensormachines networks --to /opt/networks ;; \
        false | 0 | no) ;; \
        *) echo "NETWORKS must be true or false." >&2; exit 1 ;; \
    esac

FROM ${BASE}
RUN useradd --uid 10001 --create-home tensormachines \
    && install --directory --owner tensormachines --group tensormachines --mode 700 /store
COPY --from=build /opt/tensormachines /opt/tensormachines
COPY --from=build /opt/networks /opt/networks
ENV PATH=/opt/tensormachines/bin:$PATH \
    HF_HOME=/store/cache \
    TENSORMACHINES_HOST=0.0.0.0 \
    TENSORMACHINES_NETWORKS=/opt/networks \
    TENSORMACHINES_PORT=8000 \
    TENSORMACHINES_STORE=/store
USER 10001
VOLUME /store
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s CMD ["python", "-c", \
    "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f'http://127.0.0.1:{os.environ[\"TENSORMACHINES_PORT\"]}/health')"]
CMD ["tensormachines", "serve"]
