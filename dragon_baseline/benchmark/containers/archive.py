"""An image archive, as `docker save` writes it. It is read as a stream, and never unpacked onto this machine."""

import bz2
import contextlib
import gzip
import hashlib
import io
import json
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dragon_baseline.benchmark.containers.engine import GIB, ImageFacts
from dragon_baseline.benchmark.untrusted import MIB, parse_untrusted
from dragon_baseline.errors import InputError

SUFFIXES = (".tar", ".tar.gz", ".tar.xz")
MANIFEST = "manifest.json"
# Beside the manifest, these could give the image a name, and so take it from another image.
NAMING_FILES = ("repositories", "index.json", "oci-layout")
MOST_MEMBERS, MOST_UNPACKED_GIB = 10_000, 100
LARGEST_DOCUMENT, MOST_DOCUMENT_BYTES = 4 * MIB, 256 * MIB
SAVE_AGAIN = "Save it again with: docker save IMAGE | gzip > image.tar.gz (with Podman, add --format docker-archive)"


class BadArchive(InputError):
    def __init__(self, cause: str, remedy: str = SAVE_AGAIN) -> None:
        super().__init__(cause)
        self.remedy = remedy


@dataclass(frozen=True)
class ImageArchive:
    path: Path
    manifest: dict[str, Any]  # of its one image
    facts: ImageFacts

    def copy_as(self, name: str, target: Path) -> None:
        """Write an uncompressed copy in which the image has that name and no other."""
        manifest = json.dumps([{**self.manifest, "RepoTags": [name]}]).encode()
        with _opened(self.path) as source, tarfile.open(target, "w", copybufsize=MIB) as copy:  # type: ignore[call-overload]
            for member in source:
                if posixpath.normpath(member.name) not in (MANIFEST, *NAMING_FILES):
                    copy.addfile(member, source.extractfile(member) if member.isfile() else None)
            header = tarfile.TarInfo(MANIFEST)
            header.size = len(manifest)
            copy.addfile(header, io.BytesIO(manifest))


def read_archive(path: Path) -> ImageArchive:
    names, documents, size = _survey(path)
    if MANIFEST not in documents:
        if "oci-layout" in names:
            raise BadArchive("it is in pure OCI layout, with no manifest.json")
        raise BadArchive("it has no manifest.json, so it is not a saved image (docker export does not write one)")
    try:
        images = parse_untrusted(documents[MANIFEST])
        if isinstance(images, list) and len(images) != 1:
            remedy = "Save one image, by its name and tag, and build it with BUILDX_NO_DEFAULT_ATTESTATIONS=1"
            raise BadArchive(f"it holds {len(images)} images, and not one", remedy)
        (manifest,) = images
        if not all(posixpath.normpath(layer) in names for layer in manifest["Layers"]):
            raise BadArchive("a layer of the image is missing from it")
        content = documents[posixpath.normpath(manifest["Config"])]
        config = parse_untrusted(content)
        found = {"Os": config["os"], "Architecture": config["architecture"], "Config": config.get("config")}
        facts = ImageFacts.from_inspection({**found, "Id": hashlib.sha256(content).hexdigest(), "Size": size})
    except BadArchive:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise BadArchive("its manifest.json or the image's configuration is broken") from None
    return ImageArchive(path, manifest, facts)


def _survey(path: Path) -> tuple[set[str], dict[str, bytes], int]:
    """All names, the small JSON files, and the size. The manifest often comes after the files that it names."""
    names: set[str] = set()
    documents: dict[str, bytes] = {}
    size = kept = 0
    with _opened(path) as archive:
        for count, member in enumerate(archive, start=1):
            name = posixpath.normpath(member.name)
            names.add(name)
            size += member.size
            if count > MOST_MEMBERS or size > MOST_UNPACKED_GIB * GIB:
                raise BadArchive(f"it holds more than {MOST_MEMBERS:,} files or {MOST_UNPACKED_GIB} GiB")
            if member.isfile() and member.size <= min(LARGEST_DOCUMENT, MOST_DOCUMENT_BYTES - kept):
                content = archive.extractfile(member).read()  # type: ignore[union-attr]
                if content.lstrip()[:1] in (b"[", b"{"):
                    documents[name] = content
                    kept += len(content)
    return names, documents, size


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path) as archive:
            if isinstance(archive.fileobj, bz2.BZ2File):
                raise BadArchive("it is compressed with bzip2, and not with gzip or xz")
            yield archive
            while archive.fileobj.read(MIB):  # The checksum comes last.
                pass
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile):
        raise BadArchive("it is cut short or damaged, or not a tar archive, plain or in gzip or xz") from None
