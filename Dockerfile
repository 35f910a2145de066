# The submission image. Layers run from what changes least to what changes most.
ARG BASE_IMAGE=pytorch/pytorch:2.9.1-cuda12.6-cudnn9-runtime

# Boils the settings down to a list of models, so that editing any other setting fetches nothing again.
# hadolint ignore=DL3029
FROM --platform=linux/amd64 ${BASE_IMAGE} AS model-list
ARG SETTINGS=resources/settings.toml
COPY scripts/image/list_models.py /build/
COPY resources /build/resources
COPY ${SETTINGS} /build/resources/settings.toml
RUN python /build/list_models.py /build/resources /build/lists

# hadolint ignore=DL3029
FROM --platform=linux/amd64 ${BASE_IMAGE}
RUN groupadd --system user && useradd --system --create-home --gid user user \
    && install -d -o user -g user /opt/app /input /output
WORKDIR /opt/app

COPY requirements.txt scripts/image/check_torch.py build/
RUN python build/check_torch.py record build/torch.txt \
    && PIP_BREAK_SYSTEM_PACKAGES=1 python -m pip install --no-cache-dir -r build/requirements.txt -c build/torch.txt \
    && python build/check_torch.py verify build/torch.txt

COPY scripts/image/bake_models.py build/
COPY --from=model-list /build/lists/fetch.txt build/
RUN python build/bake_models.py fetch build/fetch.txt models

# From here on, everything runs as it does on the platform: offline, unprivileged, and writing only to /tmp.
# hadolint ignore=DL3066
USER user
ENV HF_HUB_OFFLINE=1 \
    USE_HUB_KERNELS=0 \
    HF_HOME=/tmp/huggingface \
    XDG_CACHE_HOME=/tmp/cache \
    PYTHONUNBUFFERED=1 \
    PYTHONIOENCODING=utf-8:backslashreplace \
    PYTHONPATH=/opt/app \
    DRAGON_SETTINGS=/opt/app/resources/settings.toml \
    DRAGON_MODEL_FOLDERS=/opt/ml/model,/opt/app/resources,/opt/app/models,/opt/app \
    DRAGON_GUIDELINE_FOLDER=/opt/app/resources/guidelines \
    DRAGON_DROP_BAD_CASES=true \
    DRAGON_DROP_BAD_MODELS=true

COPY --from=model-list /build/lists/load.txt build/
COPY --from=model-list --chown=user:user /build/resources resources
RUN python build/bake_models.py load build/load.txt /opt/app

COPY --chown=user:user dragon_baseline dragon_baseline
COPY --chown=user:user process.py .
RUN python -m compileall -q dragon_baseline process.py \
    && python -c "from dragon_baseline.pipeline.submission import check_settings; check_settings()"

ENTRYPOINT ["python", "/opt/app/process.py"]
