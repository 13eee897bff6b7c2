"""What a program needs of the machine that runs it."""

import subprocess
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from packaging.version import Version

OLDEST_GLIBC = "2.28"
GLIBC_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
}


def libraries_of(program: Path) -> set[str]:
    """The shared libraries that it names, apart from glibc's."""
    with ELFFile.load_from_path(str(program)) as elf:
        section = elf.get_section_by_name(".dynamic")
        assert isinstance(section, DynamicSection)
        return {vars(tag)["needed"] for tag in section.iter_tags("DT_NEEDED")} - GLIBC_LIBRARIES


def finish(program: Path) -> None:
    """Strips it of debugging data, and refuses it if it needs a newer glibc than is promised."""
    subprocess.run(["strip", "--strip-debug", program], check=True)
    with ELFFile.load_from_path(str(program)) as elf:
        section = elf.get_section_by_name(".gnu.version_r")
        needs = section.iter_versions() if isinstance(section, GNUVerNeedSection) else []
        names = [version.name for _, versions in needs for version in versions]
    for name in names:
        number = name.removeprefix("GLIBC_")
        if number[0].isdigit() and Version(number) > Version(OLDEST_GLIBC):
            raise SystemExit(f"error: {program} needs glibc {number}, and not only {OLDEST_GLIBC}")
