# Any image with Python 3.11 or newer as python3, its venv module and libstdc++ will do.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ONLY_BINARY=:all:
WORKDIR /src
# pip and the build backend get an environment of their own, which stays in this stage.
RUN python3 -m venv /opt/build && python3 -m venv --without-pip /opt/ontick

# For a private package index, build with --secret id=pip.conf,src=FILE.
COPY requirements/ requirements/
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf \
    /opt/build/bin/pip install --constraint requirements/dev.txt hatchling \
    && /opt/build/bin/pip --python /opt/ontick install --no-deps --require-hashes --requirement requirements/runtime.txt

COPY pyproject.toml README.md ./
COPY operator/ operator/
RUN /opt/build/bin/hatchling build --target wheel \
    && /opt/build/bin/pip --python /opt/ontick install --no-deps dist/*.whl \
    && /opt/build/bin/pip --python /opt/ontick check

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="ontick" \
      org.opencontainers.image.description="A Kubernetes operator that runs containers on time."
COPY --from=build /opt/ontick /opt/ontick
ENV PATH=/opt/ontick/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["ontick"]
CMD ["operator", "--listen=0.0.0.0:8080"]
