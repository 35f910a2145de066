#!/usr/bin/env bash
# Set up what `make test-container` needs on a Debian machine with no registry: Podman, and a small base image
# with Python and torch that stands in for PyTorch's. Needs root.
#
# usage: stand_in_base.sh PYTHON TORCH_REQUIREMENT
set -euo pipefail
image=localhost/dragon-kit-stand-in

if ! command -v podman >/dev/null || ! command -v debootstrap >/dev/null || ! command -v runc >/dev/null; then
    apt-get update -q
    apt-get install -y -q podman buildah runc debootstrap
fi
if podman image exists "$image"; then exit; fi

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root" >/dev/null
chroot "$root" python3 -m venv /opt/venv
"$1" -m pip install -q --target "$root/opt/venv/lib/python3.11/site-packages" --python-version 3.11 \
    --only-binary :all: --upgrade "$2"

# Downloads during a build have to trust and time out as they do on this machine.
bundle=/etc/ssl/certs/ca-certificates.crt
cp "${SSL_CERT_FILE:-$bundle}" "$root$bundle"
changes=(--change "ENV PATH=/opt/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin")
for variable in "SSL_CERT_FILE=$bundle" "PIP_CERT=$bundle" $(env | grep '^HF_HUB_' || true); do
    changes+=(--change "ENV $variable")
done
tar -C "$root" -c . | podman import -q "${changes[@]}" - "$image"
