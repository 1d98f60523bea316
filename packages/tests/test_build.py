"""What packages/build makes of each platform's binary. Only the start of a program tells them apart."""

import json
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[1] / "build"


def elf(machine: int, strings: bytes) -> bytes:
    return struct.pack("<18sH", b"\x7fELF", machine) + strings


PROGRAMS = [
    elf(62, b"\0GLIBC_2.2.5\0GLIBC_2.34\0GLIBC_2.4\0"),
    elf(183, b"\0/lib/ld-musl-aarch64.so.1\0"),
    struct.pack("<II", 0xFEEDFACF, 0x0100000C),
    struct.pack("<60sI4sH", b"MZ", 64, b"PE", 0x8664),
]


def build(folder: Path, programs: list[bytes]) -> subprocess.CompletedProcess[str]:
    paths = [folder / str(number) for number in range(len(programs))]
    for path, program in zip(paths, programs, strict=True):
        path.write_bytes(program)
    command = [sys.executable, str(BUILD), *map(str, paths), f"--out={folder}"]
    return subprocess.run(command, check=False, capture_output=True, text=True)


@pytest.fixture(scope="module")
def dist(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("dist")
    result = build(folder, PROGRAMS)
    assert result.returncode == 0, result.stderr
    return folder


def test_each_wheel_is_tagged_for_its_binary(dist: Path) -> None:
    tags = sorted(wheel.stem.split("-py3-none-")[1] for wheel in dist.glob("*.whl"))

    assert tags == ["macosx_11_0_arm64", "manylinux_2_34_x86_64", "musllinux_1_2_aarch64", "win_amd64"]


def test_a_tarball_is_for_one_platform_and_runs_or_fetches_nothing(dist: Path) -> None:
    with tarfile.open(next(dist.glob("*-windows-x86_64.tgz"))) as tarball:
        file = tarball.extractfile("package/package.json")
        assert file and "package/bin/psigw.exe" in tarball.getnames()
        manifest = json.load(file)

    assert (manifest["os"], manifest["cpu"], manifest["bin"]) == (["win32"], ["x64"], {"psigw": "bin/psigw.exe"})
    assert not [key for key in manifest if key == "scripts" or key.lower().endswith("dependencies")]


def test_one_jar_holds_every_binary(dist: Path) -> None:
    names = ["linux-x86_64/psigw", "linux-aarch64/psigw", "macos-aarch64/psigw", "windows-x86_64/psigw.exe"]
    with zipfile.ZipFile(next(dist.glob("*.jar"))) as jar:
        assert [jar.read(f"psigw/bin/{name}") for name in names] == PROGRAMS


@pytest.mark.parametrize("program", [b"#!/bin/sh\n", b"MZ", elf(243, b"")])
def test_another_kind_of_file_is_refused(tmp_path: Path, program: bytes) -> None:
    assert "is not a program for Linux, macOS or Windows" in build(tmp_path, [program]).stderr


def test_two_binaries_for_one_platform_are_refused(tmp_path: Path) -> None:
    assert "the same platform" in build(tmp_path, PROGRAMS[:1] * 2).stderr
