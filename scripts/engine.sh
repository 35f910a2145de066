# shellcheck shell=bash
# Shared by build.sh, test.sh and export.sh. ENGINE and IMAGE can be set in the environment.

IMAGE=${IMAGE:-dragon-kit}
# Given a name without a tag, `docker save` saves every tag, and the platform takes only one image.
case ${IMAGE##*/} in
*:* | *@*) ;;
*) IMAGE=$IMAGE:latest ;;
esac

fail() {
    echo "Error: $*" >&2
    exit 1
}

# A client may be installed without an engine behind it, so ask each.
if [ -z "${ENGINE:-}" ]; then
    for candidate in docker podman; do
        if "$candidate" info >/dev/null 2>&1; then
            ENGINE=$candidate
            break
        fi
    done
fi
[ -n "${ENGINE:-}" ] || fail "neither Docker nor Podman answers; install or start one of them"

is_podman() {
    "$ENGINE" --version | grep -qi podman
}
