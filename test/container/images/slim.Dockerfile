# Stands in for python:3.11-slim: the stand-in base without torch, in one layer.
FROM localhost/dragon-kit-stand-in AS stand-in
RUN rm -rf /opt/venv /var/cache/apt /var/lib/apt/lists /usr/share/doc /usr/share/locale /usr/share/man \
    && /usr/bin/python3 -m venv /opt/venv

FROM scratch
COPY --from=stand-in / /
ENV PATH=/opt/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin PIP_CERT=/etc/ssl/certs/ca-certificates.crt
