//! Compiles C, C++ and Kokkos programs, once: results are cached by content, for all checkouts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::paths::{dev_cache, provided, repository};

/// A real Kokkos installation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kokkos {
    /// Kokkos 3.4 with the Serial back end; C++14.
    V3,
    /// Kokkos 4 with the Serial back end; C++17.
    V4,
    /// Kokkos 5 with the OpenMP back end; C++20.
    V5,
    /// Kokkos 3.4 with the Threads back end; C++14.
    Threads,
}

impl Kokkos {
    /// Every major version, oldest first.
    pub const ALL: [Self; 3] = [Self::V3, Self::V4, Self::V5];

    /// The variable from which this version takes its tool library.
    pub fn tool_variable(self) -> &'static str {
        match self {
            Self::V3 | Self::Threads => "KOKKOS_PROFILE_LIBRARY",
            Self::V4 | Self::V5 => "KOKKOS_TOOLS_LIBS",
        }
    }
}

/// A program or library to compile, at `-O2` unless a flag says otherwise.
///
/// Sources are named from the root of the repository. The cache sees the source, the files that it
/// includes with `#include "…"`, and the flags.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    compiler: &'static str,
    source: PathBuf,
    flags: Vec<String>,
    /// A file of the installation that is linked, whose replacement voids the cached program.
    installation: Option<PathBuf>,
}

impl Program {
    fn new(compiler: &'static str, source: impl AsRef<Path>) -> Self {
        let source = repository(source);
        Self {
            compiler,
            source,
            flags: Vec::new(),
            installation: None,
        }
        .flags(["-O2", "-pthread", "-ldl", "-lm"])
    }

    /// A C program.
    pub fn c(source: impl AsRef<Path>) -> Self {
        Self::new("gcc", source)
    }

    /// A C++17 program that does not use Kokkos.
    pub fn cpp(source: impl AsRef<Path>) -> Self {
        Self::new("g++", source).flags(["-std=c++17"])
    }

    /// A program on real Kokkos.
    pub fn kokkos(kokkos: Kokkos, source: impl AsRef<Path>) -> Self {
        let program = Self::new("g++", source);
        match kokkos {
            Kokkos::V3 => program
                .linking(provided("/usr/include/trilinos/Kokkos_Core.hpp", "kokkos3"))
                .flags([
                    "-std=c++14",
                    "-isystem/usr/include/trilinos",
                    "-ltrilinos_kokkoscore",
                ]),
            Kokkos::V4 => program.on_sid("kokkos4").flags(["-std=c++17"]),
            Kokkos::V5 => program.on_sid("kokkos5").flags(["-std=c++20", "-fopenmp"]),
            Kokkos::Threads => {
                let tree = provided(dev_cache("threads"), "threads");
                let flags = [
                    "-std=c++14".into(),
                    format!("-isystem{}/include", tree.display()),
                    format!("{}/lib/libkokkoscore.a", tree.display()),
                ];
                program.flags(flags).linking(tree)
            }
        }
    }

    /// Links the Kokkos of Debian sid that is unpacked as `part`, with sid's C and C++ runtimes.
    fn on_sid(self, part: &str) -> Self {
        let tree = provided(dev_cache(part), part);
        let libraries = libraries_in(&tree);
        let loader = files_in(&libraries)
            .find(|file| file.to_string_lossy().contains("/ld-linux"))
            .expect("the tree has a dynamic linker");
        self.flags([
            "-Wl,--allow-shlib-undefined,--disable-new-dtags".into(),
            format!("-isystem{}/usr/include/kokkos", tree.display()),
            format!("{}/libkokkoscore.so", libraries.display()),
            format!("-Wl,-rpath,{}", libraries.display()),
            format!("-Wl,--dynamic-linker={}", loader.display()),
        ])
        .linking(tree)
    }

    /// Links the OpenBLAS that has its own pool of threads.
    pub fn with_openblas(self) -> Self {
        let folder =
            libraries_in(&provided(dev_cache("openblas"), "openblas")).join("openblas-pthread");
        let folder = folder.display();
        self.flags([
            format!("{folder}/libopenblas.so.0"),
            format!("-Wl,-rpath,{folder}"),
        ])
    }

    /// A program on real Kokkos, compiled by Clang.
    pub fn kokkos_with_clang(kokkos: Kokkos, source: impl AsRef<Path>) -> Self {
        let mut program = Self::kokkos(kokkos, source).compiler("clang++-19");
        // Clang's code needs LLVM's OpenMP runtime, and Kokkos' library asks for GCC's. This folder
        // is searched first, and in it both names lead to LLVM's: the process has one pool of threads.
        let runtime = provided(dev_cache("libomp19/usr/lib/llvm-19/lib"), "clang");
        let runtime = runtime.display();
        program.flags.insert(0, format!("-Wl,-rpath,{runtime}"));
        program.flags([
            format!("-idirafter{runtime}/clang/19/include"),
            format!("-L{runtime}"),
        ])
    }

    /// A program on Tpetra, Belos and Open MPI, over Kokkos 3.4.
    pub fn tpetra(source: impl AsRef<Path>) -> Self {
        let libraries = [
            "belostpetra",
            "belos",
            "tpetra",
            "tpetraclassic",
            "kokkoskernels",
            "teuchoskokkoscomm",
            "teuchoskokkoscompat",
            "teuchosnumerics",
            "teuchosremainder",
            "teuchoscomm",
            "teuchosparameterlist",
            "teuchoscore",
        ];
        Self {
            compiler: "mpicxx.openmpi",
            ..Self::kokkos(Kokkos::V3, source)
        }
        .linking(provided(
            "/usr/include/trilinos/BelosTpetraAdapter.hpp",
            "tpetra",
        ))
        .flags(libraries.map(|library| format!("-ltrilinos_{library}")))
    }

    fn linking(self, installation: PathBuf) -> Self {
        Self {
            installation: Some(installation),
            ..self
        }
    }

    /// Compiles with `compiler` instead, such as an MPI wrapper.
    pub fn compiler(self, compiler: &'static str) -> Self {
        Self { compiler, ..self }
    }

    /// Adds compiler or linker flags. Each distinct set costs a compilation.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// The path of the executable, which is named after its source.
    pub fn build(self) -> PathBuf {
        let name = self.source.file_stem().expect("a source file").to_owned();
        self.build_as(Path::new(&name))
    }

    /// The path of a shared library with this file name, alone in its folder.
    pub fn build_library(self, file_name: &str) -> PathBuf {
        self.flags(["-shared", "-fPIC"])
            .build_as(Path::new(file_name))
    }

    fn build_as(self, name: &Path) -> PathBuf {
        let folder = dev_cache("programs").join(format!("{:016x}", self.key(name)));
        let built = folder.join(name);
        fs::create_dir_all(&folder).expect("the cache is writable");
        let lock = File::create(folder.with_extension("lock")).expect("the cache is writable");
        lock.lock().expect("the cache can be locked");
        if !built.exists() {
            let partial = folder.with_extension("partial");
            let mut compile = Command::new(self.compiler);
            compile
                .arg(&self.source)
                .args(&self.flags)
                .arg("-o")
                .arg(&partial);
            let output = compile
                .output()
                .unwrap_or_else(|error| panic!("{compile:?}: {error}"));
            assert!(
                output.status.success(),
                "{compile:?} failed:\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
            fs::rename(partial, &built).expect("the cache is writable");
        }
        built
    }

    fn key(&self, name: &Path) -> u64 {
        let mut hasher = DefaultHasher::new();
        let installed = self
            .installation
            .as_ref()
            .and_then(|file| file.metadata().ok()?.modified().ok());
        (self.compiler, &self.flags, name, installed).hash(&mut hasher);
        let source = self.source.canonicalize();
        let source = source.unwrap_or_else(|error| panic!("{}: {error}", self.source.display()));
        hash_with_includes(source, &mut BTreeSet::new(), &mut hasher);
        hasher.finish()
    }
}

fn libraries_in(tree: &Path) -> PathBuf {
    tree.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH))
}

fn hash_with_includes(file: PathBuf, seen: &mut BTreeSet<PathBuf>, hasher: &mut DefaultHasher) {
    if !seen.insert(file.clone()) {
        return;
    }
    let content = fs::read(&file).expect("sources are readable");
    content.hash(hasher);
    for line in String::from_utf8_lossy(&content).lines() {
        let included = line
            .trim()
            .strip_prefix("#include \"")
            .and_then(|rest| rest.split('"').next());
        if let Some(Ok(header)) = included.map(|name| file.with_file_name(name).canonicalize()) {
            hash_with_includes(header, seen, hasher);
        }
    }
}

/// The entries of `folder`, in order of name; none if it cannot be read.
pub(crate) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .collect::<BTreeSet<_>>()
        .into_iter()
}
