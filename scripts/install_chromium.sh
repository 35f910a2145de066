#!/usr/bin/env bash
# Install Chromium for the tests of the HTML pages, where that takes no password. Without it, those tests are skipped.
set -euo pipefail

if command -v chromium >/dev/null; then exit; fi
if [ "$(id -u)" -eq 0 ] && grep -qsx ID=debian /etc/os-release; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium >/dev/null
else
    echo "There is no chromium on the PATH, so the tests of the HTML pages are skipped."
fi
