FROM python:3.11-slim

ARG PIP_NO_CACHE_DIR=1
ARG PIP_DISABLE_PIP_VERSION_CHECK=1
ARG PIP_ROOT_USER_ACTION=ignore

# The base ships no bytecode and a read-only root can cache none, so every start would compile its imports anew.
RUN python -m compileall -q -j 0 -x '/(site-packages|tests?|lib2to3|idlelib)/' /usr/local/lib/python3.*/

# Dependencies come before the source, so that a change to the source does not install them again.
# Where one has no wheel (hdrhistogram on Arm), a compiler is installed for the length of this step.
COPY pyproject.toml /src/
RUN python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        </src/pyproject.toml >/src/requirements.txt \
    && if ! python -m pip install --quiet --only-binary :all: --requirement /src/requirements.txt; then \
        apt-get update -qq \
        && apt-get install -y -qq --no-install-recommends gcc libc6-dev \
        && python -m pip install --quiet --prefer-binary --requirement /src/requirements.txt \
        && apt-get purge -y -qq --auto-remove gcc libc6-dev \
        && rm -r /var/lib/apt/lists/*; \
    fi

COPY . /src/
# /consumer is where upstream's image has its server, and manifests written for that image name it.
RUN python -m pip install --quiet --no-deps /src \
    && cp /src/docker/as_folder_owner.py /usr/local/bin/as-folder-owner && chmod 755 /usr/local/bin/as-folder-owner \
    && ln -s /usr/local/bin/resource-consumer-server /consumer \
    && rm -r /src

# Variables, not arguments, so that they outlive a manifest's own command.
ENV RESOURCE_CONSUMER_HOST=0.0.0.0 RESOURCE_CONSUMER_MEASURE=container
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/consumer"]
