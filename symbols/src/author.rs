//! Whose code an inlined frame is.
//!
//! A mangled name tells its namespace, but `-g1` leaves many functions without one. A path is always
//! there, but the user may call a folder anything. So both have a say.

/// Whose source a frame is, from the most wanted to the least.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    User,
    /// An installed library, such as Eigen or Trilinos. Its line serves where the user has none.
    Installed,
    /// Kokkos, the standard library or the compiler.
    Framework,
}

/// The outermost scope of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Namespace {
    /// That of the standard library or of Kokkos's atomics.
    Reserved,
    /// Users add to it: a reduction's identity, or a whole program.
    Kokkos,
    Other,
}

impl Author {
    /// The author of a line of `path` in `function`, whose name may or may not be mangled.
    pub fn of(path: &str, function: Option<&str>) -> Self {
        let namespace = function.and_then(namespace);
        if namespace == Some(Namespace::Reserved)
            || is_kokkos(path, namespace)
            || is_toolchain(path)
        {
            Self::Framework
        } else if path.starts_with("/usr/include/") || path.starts_with("/usr/local/include/") {
            Self::Installed
        } else {
            Self::User
        }
    }
}

fn namespace(function: &str) -> Option<Namespace> {
    // The marks of local and nested names, of linkage and of a method's qualifiers come first.
    let name =
        (function.strip_prefix("_Z")?).trim_start_matches(['Z', 'N', 'L', 'V', 'K', 'R', 'O']);
    let reserved = ["S", "9__gnu_cxx", "11__gnu_debug", "5desul"];
    Some(match name {
        _ if reserved.iter().any(|start| name.starts_with(start)) => Namespace::Reserved,
        _ if name.starts_with("6Kokkos") => Namespace::Kokkos,
        _ => Namespace::Other,
    })
}

fn is_kokkos(path: &str, namespace: Option<Namespace>) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let has_prefix = name.starts_with("Kokkos_") || name.starts_with("KokkosExp_");
    let is_bundled = path.contains("/desul/atomics/") || path.contains("/experimental/__p");
    match namespace {
        Some(Namespace::Other) => false,
        Some(_) => has_prefix || is_bundled,
        None => {
            is_bundled || has_prefix && (name.ends_with(".hpp") || folder.contains("/core/src"))
        }
    }
}

/// Whether it is a header of the compiler, or of the C or C++ library.
fn is_toolchain(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_before_version = |part: &str| {
        let rest = path.rsplit_once(part).map(|(_, rest)| rest);
        rest.is_some_and(|it| {
            it.trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
        })
    };
    let is_cxx_library =
        is_before_version("/c++/") && path.contains("/include/") || path.contains("/include/g++");
    let is_compilers = is_before_version("/clang/") && folder.contains("/include")
        || name.ends_with("intrin.h")
        || name == "arm_neon.h"
        || is_cuda_header(folder, name)
        || name.starts_with('<');
    let in_root = path.rsplit_once("/sysroot").map_or(folder, |(_, rest)| {
        rest.rsplit_once('/').map_or("", |(folder, _)| folder)
    });
    let is_c_library = in_root.strip_prefix("/usr/include").is_some_and(|below| {
        below.is_empty() || below.ends_with("/bits") || below.ends_with("/sys")
    });
    is_cxx_library || is_compilers || is_c_library
}

/// Whether it is one of the headers that hold CUDA's built-in functions.
fn is_cuda_header(folder: &str, name: &str) -> bool {
    let is_built_in = ["sm_", "device_", "cuda_", "vector_"]
        .iter()
        .any(|start| name.starts_with(start));
    // nvcc names its headers from its own folder.
    let is_in_toolkit =
        folder.ends_with("/include") && (folder.contains("/cuda") || folder.contains("/bin/.."));
    is_built_in && is_in_toolkit
        || folder.ends_with("/include/crt")
        || folder.contains("/targets/") && folder.contains("-linux/include")
}

#[cfg(test)]
mod tests {
    use super::Author;

    #[test]
    fn kokkos_and_the_toolchain_are_known_wherever_they_are_installed() {
        for path in [
            "/opt/spack/kokkos-4.3/include/View/Kokkos_ViewLegacy.hpp",
            "/home/a/lammps/lib/kokkos/tpls/desul/include/desul/atomics/Generic.hpp",
            "/home/a/lammps/lib/kokkos/core/src/impl/Kokkos_HostBarrier.cpp",
            "/x/include/experimental/__p0009_bits/layout_right.hpp",
            "/x/include/impl/KokkosExp_Host_IterateTile.hpp",
            "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/complex",
            "/usr/lib/gcc/../../include/x86_64-linux-gnu/c++/12/bits/gthr-default.h",
            "/opt/cray/pe/gcc/12.2.0/snos/include/g++/complex",
            "/home/a/llvm/include/c++/v1/__algorithm/min.h",
            "/usr/lib/llvm-19/lib/clang/19/include/avxintrin.h",
            "/usr/include/x86_64-linux-gnu/bits/string_fortified.h",
            "/opt/conda/x86_64-conda-linux-gnu/sysroot/usr/include/stdlib.h",
            "/build/<built-in>",
            "/usr/local/cuda/bin/../targets/x86_64-linux/include/sm_30_intrinsics.hpp",
            "/opt/cuda/include/crt/math_functions.hpp",
        ] {
            assert_eq!(Author::of(path, Some("f")), Author::Framework, "{path}");
        }
        let min = Some("_ZSt3minIdERKT_S2_S2_");
        assert_eq!(Author::of("/x/algobase.h", min), Author::Framework);
        let installed = "/usr/include/trilinos/KokkosSparse_spmv_impl.hpp";
        assert_eq!(Author::of(installed, None), Author::Installed);
    }

    #[test]
    fn the_users_files_and_folders_may_be_called_anything() {
        for path in [
            "/home/a/lammps/src/KOKKOS/pair_kokkos.h",
            "/home/a/kokkos/core/src/stream-kokkos.cpp",
            "/home/a/usr/include/bits/sys/main.cpp",
            "/home/a/mdspan/desul/include/c++/solver.hpp",
            "/home/a/lib/gcc/lib/clang/main.cpp",
            "/home/a/Kokkos_tutorial.cpp",
            "main.cpp",
        ] {
            assert_eq!(Author::of(path, Some("operator()")), Author::User, "{path}");
        }
        for (path, function) in [
            ("/home/a/Kokkos_Solver.hpp", "_ZNK6SolverclEi"),
            (
                "/home/a/sum.hpp",
                "_ZN6Kokkos18reduction_identityI1PE3sumEv",
            ),
        ] {
            assert_eq!(Author::of(path, Some(function)), Author::User, "{path}");
        }
    }
}
