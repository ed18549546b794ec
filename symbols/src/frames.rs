//! Finds the user's line among the frames that are inlined at an address.

use addr2line::Loader;
use kroof_core::profile::SourceLine;

use crate::function_name;

/// Of a long chain of library frames, this many are kept at each end.
const KEPT_AT_EACH_END: usize = 3;

/// Whose source a file is, from the most wanted to the least.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Author {
    User,
    /// An installed library, such as Eigen or Trilinos. Its line serves where the user has none.
    Installed,
    /// Kokkos, the standard library or the compiler.
    Framework,
}

/// The user's line at `offset`, and the library functions that are inlined there, outermost first.
pub fn at(loader: &Loader, offset: u64) -> (Option<SourceLine>, Vec<String>) {
    let mut chain = Vec::new();
    if let Ok(mut frames) = loader.find_frames(offset) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            let (file, line) = (frame.location).map_or((None, None), |it| (it.file, it.line));
            chain.push((name.map(|name| name.into_owned()), file, line));
        }
    }
    let authors = chain.iter().map(|(_, file, _)| file.map(author));
    let chosen = (authors.enumerate())
        .filter_map(|(depth, author)| Some((author?, depth)))
        .min()
        .filter(|(author, _)| *author != Author::Framework)
        .map(|(_, depth)| depth);
    let name = |name: &Option<String>| name.as_deref().map(function_name::of);
    let line = chosen.and_then(|depth| {
        let (function, file, line) = &chain[depth];
        Some(SourceLine {
            file: (*file)?.to_owned(),
            line: line.filter(|&line| line > 0)?,
            function: name(function).unwrap_or_default(),
        })
    });
    let mut inside: Vec<_> = chain[..chosen.unwrap_or(chain.len())].iter().collect();
    if inside.len() > 2 * KEPT_AT_EACH_END {
        inside.drain(KEPT_AT_EACH_END..inside.len() - KEPT_AT_EACH_END);
    }
    let mut inlined: Vec<_> = inside.iter().rev().filter_map(|it| name(&it.0)).collect();
    inlined.dedup();
    (line, inlined)
}

fn author(path: &str) -> Author {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let has_folder = |part: &str| path.contains(part);
    let is_kokkos = name.starts_with("Kokkos_")
        || name.starts_with("KokkosExp_")
        || ["/desul/", "/mdspan/", "/experimental/__p"]
            .into_iter()
            .any(has_folder);
    let is_compilers = ["/include/c++/", "/lib/gcc/", "/lib64/gcc/", "/lib/clang/"]
        .into_iter()
        .any(has_folder);
    let is_c_library = folder == "/usr/include"
        || (has_folder("/usr/include/") && (folder.ends_with("/bits") || folder.ends_with("/sys")));
    if is_kokkos || is_compilers || is_c_library || name.starts_with('<') {
        Author::Framework
    } else if path.starts_with("/usr/include/") || path.starts_with("/usr/local/include/") {
        Author::Installed
    } else {
        Author::User
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_told_apart_wherever_they_are_installed() {
        for path in [
            "/opt/spack/kokkos-4.3/include/View/Kokkos_ViewLegacy.hpp",
            "/home/a/lammps/lib/kokkos/tpls/desul/include/desul/atomics/Generic.hpp",
            "/x/include/experimental/__p0009_bits/layout_right.hpp",
            "/x/include/impl/KokkosExp_Host_IterateTile.hpp",
            "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/complex",
            "/usr/lib/llvm-19/lib/clang/19/include/avxintrin.h",
            "/usr/include/x86_64-linux-gnu/bits/string_fortified.h",
            "/build/<built-in>",
        ] {
            assert_eq!(author(path), Author::Framework, "{path}");
        }
        for path in [
            "/home/a/lammps/src/KOKKOS/pair_kokkos.h",
            "/home/a/kokkos/benchmarks/stream/stream-kokkos.cpp",
            "/home/a/bits/sys/main.cpp",
            "main.cpp",
        ] {
            assert_eq!(author(path), Author::User, "{path}");
        }
        let installed = "/usr/include/trilinos/KokkosSparse_spmv_impl.hpp";
        assert_eq!(author(installed), Author::Installed);
    }
}
