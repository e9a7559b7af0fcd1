# Every service's image: `--build-arg SERVICE=gateway`.
# The base must be Debian or Ubuntu, with Python 3.11 or later.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ARG PIP_INDEX_URL
# Set this to PyTorch's index of CPU wheels, or torch brings its CUDA libraries.
ARG PIP_EXTRA_INDEX_URL
ENV PATH=/opt/modelyard/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY requirements.txt ./
# Before SERVICE, so that the images built with PREINSTALL=torch share one download of it.
ARG PREINSTALL=pip
RUN python3 -m venv /opt/modelyard && pip install -c requirements.txt $PREINSTALL
# Dependencies before the source, so that a change to the code rebuilds quickly.
# SERVICE is a folder of services/. EXTRAS replaces its extra, as in `deployer,predictor`.
ARG SERVICE
ARG EXTRAS
COPY pyproject.toml ./
RUN test -n "$SERVICE" || { echo "name the service: --build-arg SERVICE=gateway" >&2; exit 1; }
RUN touch README.md && pip install -c requirements.txt ".[${EXTRAS:-$SERVICE}]"
COPY . .
RUN pip install --no-deps --force-reinstall .

FROM ${BASE}
ARG SERVICE
ARG EXTRAS
# llama.cpp needs OpenMP.
RUN case "$SERVICE,$EXTRAS" in *quantizer*|*predictor*) \
      apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* ;; \
    esac
RUN useradd --uid 10001 --create-home --home-dir /var/lib/modelyard modelyard
# A new volume takes its owner from the folder that it is mounted on.
RUN install -d -m 700 -o modelyard /var/lib/modelyard/artifacts /var/lib/modelyard/data
COPY --from=build /opt/modelyard /opt/modelyard
ENV PATH=/opt/modelyard/bin:$PATH MODELYARD_HOME=/var/lib/modelyard MODELYARD_HOST=0.0.0.0 MODELYARD_PORT=8080
ENV SERVICE=$SERVICE
USER 10001
WORKDIR /var/lib/modelyard
EXPOSE 8080
# vLLM's image has an entry point of its own.
ENTRYPOINT []
CMD ["sh", "-c", "exec modelyard service \"$SERVICE\""]
