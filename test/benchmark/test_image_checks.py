import io
import json
import tarfile

import pytest
from suites import command

from dragon_baseline.benchmark.containers.archive import read_archive
from dragon_baseline.benchmark.containers.checks import check_facts
from dragon_baseline.benchmark.containers.engine import GIB, ImageFacts

IMAGE = {"Config": "blobs/config", "Layers": ["layer.tar"], "RepoTags": ["someone-elses:latest"]}


def write_archive(path, *, architecture="amd64", files=(), **config):
    config = {"User": "user", "Entrypoint": ["run"], **config}
    content = {
        "layer.tar": "",
        "blobs/config": {"os": "linux", "architecture": architecture, "config": config},
        "repositories": {"someone-elses": {}},
        "manifest.json": [IMAGE],
        **dict(files),
    }
    with tarfile.open(
        path, {".gz": "w:gz", ".tgz": "w:gz", ".xz": "w:xz", ".bz2": "w:bz2"}.get(path.suffix, "w")
    ) as archive:
        for name, value in content.items():
            if value is not None:
                header, data = tarfile.TarInfo(name), json.dumps(value).encode()
                header.size = len(data)
                archive.addfile(header, io.BytesIO(data))
    return path


@pytest.mark.parametrize("name", ["image.tar", "image.tar.gz", "image.tar.xz"])
def test_a_good_archive_passes_without_an_engine(tmp_path, name):
    result = command("check-image", write_archive(tmp_path / name), "--no-run")
    assert (result.returncode, result.stdout.count(" passed ")) == (0, 5)
    assert "has not been run" in result.stdout


@pytest.mark.parametrize(
    ("name", "content", "finding", "remedy"),
    [
        ("a.tar", {"User": ""}, "USER is not set", "USER user"),
        ("a.tar", {"User": "root"}, "runs as root", "USER user"),
        ("a.tar", {"User": "0:1000"}, "runs as root", "USER user"),
        ("a.tar", {"User": 5}, "broken", "docker save"),
        ("a.tar", {"architecture": "arm64"}, "linux/arm64", "--platform linux/amd64"),
        ("a.tar", {"Entrypoint": None}, "neither ENTRYPOINT nor CMD", "add a line"),
        ("a.tar", {"files": {"manifest.json": [IMAGE, IMAGE]}}, "holds 2 images", "Save one image"),
        ("a.tar", {"files": {"manifest.json": None, "oci-layout": {}}}, "OCI layout", "--format docker-archive"),
        ("a.tar", {"files": {"manifest.json": None}}, "no manifest.json", "docker save"),
        ("a.tar", {"files": {"manifest.json": [{"Layers": 1}]}}, "broken", "docker save"),
        ("a.tar", {"files": {"layer.tar": None}}, "layer of the image is missing", "docker save"),
        ("a.tar.bz2", {}, "bzip2", "gzip"),
        ("a.tgz", {}, "wrong ending", ".tar.gz"),
    ],
)
def test_each_failure_says_how_to_mend_it(tmp_path, name, content, finding, remedy):
    result = command("check-image", write_archive(tmp_path / name, **content), "--no-run")
    lines = result.stdout.splitlines()
    (failed,) = [number for number, line in enumerate(lines) if " failed " in line]
    assert result.returncode == 1
    assert finding in lines[failed]
    assert remedy in lines[failed + 1]


@pytest.mark.parametrize("kept", [0, 60, -4])
def test_an_archive_that_is_cut_short_fails(tmp_path, kept):
    path = write_archive(tmp_path / "image.tar.gz")
    path.write_bytes(path.read_bytes()[:kept])
    assert "cut short" in command("check-image", path, "--no-run").stdout


@pytest.mark.parametrize(("packed", "unpacked", "status"), [(9, 10, "passed"), (9, 11, "warning"), (11, 11, "failed")])
def test_the_size_limit(packed, unpacked, status):
    assert list(check_facts(ImageFacts("", "", unpacked * GIB), packed * GIB))[-1].status == status


def test_the_copy_that_is_loaded_cannot_take_another_images_name(tmp_path):
    original = read_archive(write_archive(tmp_path / "image.tar.gz"))
    original.copy_as("ours:latest", tmp_path / "copy.tar")
    copy = read_archive(tmp_path / "copy.tar")
    assert (copy.manifest["RepoTags"], copy.facts.digest) == (["ours:latest"], original.facts.digest)
    assert b"someone-elses" not in (tmp_path / "copy.tar").read_bytes()
