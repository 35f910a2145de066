import subprocess

import pytest
from suites import SLIM_IMAGE, build, command, podman

pytestmark = pytest.mark.container

NAME = "localhost/dragon-to-check"


def variant(tmp_path, base, lines):
    (tmp_path / "Dockerfile").write_text(f"FROM {base}\n{lines}\n")
    return build(tmp_path / "Dockerfile", NAME)


@pytest.mark.parametrize(
    ("lines", "code", "finding", "remedy"),
    [
        ("", 0, "valid predictions", "The image is ready"),
        ("USER root", 1, "it runs as root", "USER user"),
        ("USER nobody-here", 1, "unable to find user", "The image has no such user"),
        ('ENTRYPOINT ["/no/such/program"]', 1, "/no/such/program", "names a program"),
        ('ENTRYPOINT ["true"]', 1, "the file is missing", "Write /output/nlp-predictions-dataset.json"),
        ('ENTRYPOINT ["touch", "/input/cache"]', 1, "| touch: cannot touch", "Write only to /output"),
        ("ENTRYPOINT python /constant.py && echo note >&2", 0, "it wrote to stderr", "log to stdout"),
    ],
)
def test_an_image_is_run_and_each_fault_has_a_remedy(tmp_path, engine, constant_image, lines, code, finding, remedy):
    result = command("check-image", variant(tmp_path, constant_image, lines), *engine)
    assert (result.returncode, result.stderr) == (code, "")
    assert finding in result.stdout
    assert remedy in result.stdout


def test_an_archive_is_run_without_taking_a_name_or_leaving_an_image(tmp_path, engine, constant_image):
    archive = tmp_path / "image.tar"
    podman("save", "--format=docker-archive", "-o", archive, variant(tmp_path, constant_image, "ENV ONLY=archived"))
    subprocess.run(["gzip", "-1", archive], check=True)
    podman("rmi", NAME)
    podman("tag", SLIM_IMAGE, NAME)

    def names():
        return {line for line in podman("images", "--format={{.Repository}} {{.ID}}").splitlines() if "check" in line}

    before = names()
    assert "The image is ready" in command("check-image", f"{archive}.gz", *engine).stdout
    assert names() == before
    assert command("check-image", f"{archive}.gz", "--keep-as", "localhost/dragon-kept", *engine).returncode == 0
    assert "ONLY=archived" in podman("inspect", "localhost/dragon-kept")
    podman("rmi", "localhost/dragon-kept")


def test_a_real_oci_archive_is_refused(tmp_path, constant_image):
    podman("save", "--format=oci-archive", "-o", tmp_path / "image.tar", constant_image)
    assert "pure OCI layout" in command("check-image", tmp_path / "image.tar", "--no-run").stdout
