FROM python:3.11-slim

ARG PIP_NO_CACHE_DIR=1
ARG PIP_DISABLE_PIP_VERSION_CHECK=1
ARG PIP_ROOT_USER_ACTION=ignore
# Keeps pip's own bytecode out. What pip installs is still compiled.
ARG PYTHONDONTWRITEBYTECODE=1

# The base ships no bytecode and a read-only root can cache none, so every start would compile its imports anew.
RUN python -m compileall -q -j 0 /usr/local/lib/python3.*/ \
        -x '/(pip|pkg_resources|setuptools|wheel|tests?|lib2to3|idlelib|distutils|pydoc_data|tkinter|turtledemo)/'

# Dependencies come before the source, so that a change to the source does not install them again.
# Of plotly, the report needs one script: that and its licence are kept, without its Python or its dependencies.
# numba is not among them: it would more than double the image, and only makes the model faster.
# Pygments comes with rich, and its lexers are never imported, so they go.
COPY pyproject.toml /src/
RUN python -c 'import sys, tomllib; hatch = tomllib.load(sys.stdin.buffer)["tool"]["hatch"]; \
        print(*hatch["metadata"]["hooks"]["custom"]["dependencies"], sep="\n")' \
        </src/pyproject.toml >/src/all.txt \
    && grep -v '^plotly' /src/all.txt >/src/whole.txt \
    && python -m pip install --quiet --only-binary :all: --requirement /src/whole.txt \
    && python -m pip install --quiet --only-binary :all: --no-deps --no-compile --target /src/plotly \
        "$(grep '^plotly' /src/all.txt)" \
    && site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))') \
    && rm "$site"/pygments/lexers/[a-z]*.py "$site"/pygments/lexers/__pycache__/[a-z]*.pyc \
    && rm "$site"/pygments/lexers/_*_builtins.py "$site"/pygments/lexers/__pycache__/_*_builtins.*.pyc \
    && kept=$site/plotly/package_data \
    && mkdir -p "$kept" \
    && cp /src/plotly/plotly/package_data/plotly.min.js $(find /src/plotly/plotly-*.dist-info -name 'LICENSE*') "$kept" \
    && rm -r /src

COPY . /src/
# /consumer is where upstream's image has its server, and manifests written for that image name it.
RUN python -m pip install --quiet --no-deps /src \
    && cp /src/docker/as_folder_owner.py /usr/local/bin/as-folder-owner && chmod 755 /usr/local/bin/as-folder-owner \
    && ln -s /usr/local/bin/resource-consumer-server /consumer \
    && rm -r /src

# Variables, not arguments, so that they outlive a manifest's own command.
ENV RESOURCE_CONSUMER_HOST="*" RESOURCE_CONSUMER_MEASURE=container
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/consumer"]
