"""The Spack recipe for kroof. It builds the last commit of the clone that it lies in."""

from pathlib import Path

from spack.package import Executable, depends_on, license, requires, version
from spack_repo.builtin.build_systems.cargo import CargoPackage


class Kroof(CargoPackage):  # type: ignore[misc]  # Spack cannot be installed for mypy to read.
    """A Kokkos profiler: which kernel is slow, why, and did my change help?"""

    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT OR Apache-2.0")

    version("develop", branch="main")

    requires("platform=linux")

    # PAPI, CUPTI and the CUDA driver are loaded at run time, where they exist.
    depends_on("c", type="build")
    depends_on("rust@1.89:", type="build")

    build_args = ("--locked",)
    sanity_check_is_file = ("bin/kroof",)

    def check(self) -> None:
        """Stands in for `cargo test`, which needs Debian's Kokkos and MPI."""
        Executable(self.prefix.bin.kroof)("--version")
