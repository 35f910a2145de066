# The evaluation container for Grand Challenge. Build it from the repository's root, or with evaluation/export.sh.
ARG BASE_IMAGE=python:3.11-slim

# hadolint ignore=DL3029
FROM --platform=linux/amd64 ${BASE_IMAGE}
RUN groupadd --system user && useradd --system --create-home --gid user user \
    && install -d -o user -g user /opt/app /input /output
WORKDIR /opt/app

# The versions are those of the submission image.
COPY requirements.txt build/versions.txt
COPY evaluation/requirements.txt build/
RUN PIP_BREAK_SYSTEM_PACKAGES=1 python -m pip install --no-cache-dir --no-compile \
    -r build/requirements.txt -c build/versions.txt

COPY --chown=user:user dragon_baseline dragon_baseline
# hadolint ignore=DL3066
USER user
# The platform passes no arguments, so a phase with only some tasks or folds names them here, with commas.
ARG TASKS="" FOLDS=""
ENV DRAGON_TASKS=${TASKS} \
    DRAGON_FOLDS=${FOLDS} \
    PYTHONPATH=/opt/app \
    PYTHONUNBUFFERED=1 \
    PYTHONIOENCODING=utf-8:backslashreplace
RUN python -m dragon_baseline.benchmark.evaluation --help >/dev/null

ENTRYPOINT ["python", "-m", "dragon_baseline.benchmark.evaluation"]
