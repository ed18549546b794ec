//! A temporary folder in which commands run with a clean environment.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kroof_ceilings::RoofCache;
use kroof_core::profile::{Device, Latencies, Roof, RoofKind};
use tempfile::TempDir;

use crate::compile::{Kokkos, files_in};
use crate::paths::{kroof, provided, tool_library};
use crate::process::Invocation;
use crate::profile::Profile;

/// An MPI implementation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    /// Open MPI, which Debian's Tpetra is built on.
    OpenMpi,
    /// MPICH and its Hydra launcher.
    Mpich,
}

impl Mpi {
    /// The words that start `ranks` copies of a command on this machine, whatever its cores.
    pub fn launcher(self, ranks: usize) -> Vec<String> {
        let (program, part, options): (_, _, &[&str]) = match self {
            Self::OpenMpi => (
                "/usr/bin/mpirun.openmpi",
                "tpetra",
                &[
                    "--allow-run-as-root",
                    "--oversubscribe",
                    "--bind-to",
                    "none",
                ],
            ),
            Self::Mpich => ("/usr/bin/mpirun.mpich", "mpich", &["-launcher", "fork"]),
        };
        provided(program, part);
        let ranks = ranks.to_string();
        [&[program], options, &["-n", &ranks]]
            .concat()
            .into_iter()
            .map(str::to_owned)
            .collect()
    }
}

/// A working folder, a home and a kroof cache of their own, removed on drop.
///
/// Commands inherit `PATH` and nothing else, and use one OpenMP thread unless told otherwise.
#[derive(Debug)]
pub struct Sandbox {
    root: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// An empty sandbox.
    pub fn new() -> Self {
        let root = TempDir::with_prefix("kroof-test-").expect("a temporary folder");
        for folder in ["work", "home", "tmp"] {
            fs::create_dir(root.path().join(folder)).expect("the sandbox is writable");
        }
        Self { root }
    }

    /// A sandbox whose cache holds made-up roofs for up to 8 threads, so that none are measured.
    ///
    /// For each thread: fp64 1e11 and fp32 2e11; L1 1e12, L2 5e11, L3 2e11 and DRAM 5e10. The
    /// latencies are made up too: those of an ordinary core at 3 GHz.
    pub fn with_roofs() -> Self {
        use RoofKind::{Bandwidth, Compute};
        let rates = [
            ("fp64", Compute, 1e11),
            ("fp32", Compute, 2e11),
            ("L1", Bandwidth, 1e12),
            ("L2", Bandwidth, 5e11),
            ("L3", Bandwidth, 2e11),
            ("DRAM", Bandwidth, 5e10),
        ];
        let sandbox = Self::new();
        let (cpu, cpus) = (kroof_ceilings::cpu(), kroof_ceilings::allowed_cpus());
        for threads in 1..=cpus.len().min(8) as u32 {
            let roofs = rates.map(|(name, kind, rate)| Roof {
                threads: Some(threads),
                ..Roof::new(
                    name,
                    Device::Cpu,
                    kind,
                    rate * f64::from(threads),
                    &cpu.model,
                )
            });
            let placement = kroof_ceilings::placement(threads, &cpus);
            RoofCache::new(&sandbox.cache())
                .keep_cpu(&cpu, &placement, &roofs)
                .expect("the sandbox is writable");
        }
        RoofCache::new(&sandbox.cache())
            .keep_latencies(&cpu, &Latencies::ordinary())
            .expect("the sandbox is writable");
        sandbox
    }

    /// `relative`, under the working folder.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(relative)
    }

    /// The folder that `KROOF_CACHE_DIR` names.
    pub fn cache(&self) -> PathBuf {
        self.root.path().join("cache")
    }

    /// Writes a file under the working folder, with its parents, and returns its path.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("a folder")).expect("the sandbox is writable");
        fs::write(&path, content).expect("the sandbox is writable");
        path
    }

    /// The text of a file under the working folder.
    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Any program, without kroof.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Invocation {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path(""));
        if cfg!(target_arch = "x86_64") {
            // Counts must not depend on whether this machine has hardware counters.
            command.env("KROOF_ROOFLINE_SOURCE", "instructions");
        }
        Invocation::new(command)
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.root.path().join("home"))
            .env("TMPDIR", self.root.path().join("tmp"))
            .env("KROOF_CACHE_DIR", self.cache())
            // Waiting threads and ranks must leave a loaded machine's cores to those with work.
            .env("OMP_WAIT_POLICY", "passive")
            .env("OMP_PROC_BIND", "false")
            .env("OMPI_MCA_mpi_yield_when_idle", "1")
            // Open MPI's ranks talk through shared memory alone, and probe no network.
            .env("OMPI_MCA_pml", "ob1")
            .env("OMPI_MCA_btl", "self,vader")
            .env("OMPI_MCA_btl_vader_single_copy_mechanism", "none")
            .threads(1)
    }

    /// The `kroof` command with these arguments.
    pub fn kroof(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Invocation {
        self.command(kroof()).args(args)
    }

    /// A program on `kokkos` that loads the tool library, without `kroof run`.
    pub fn profiled(&self, kokkos: Kokkos, program: impl AsRef<OsStr>) -> Invocation {
        self.command(program)
            .env(kokkos.tool_variable(), tool_library())
    }

    /// `mpirun` for `ranks` ranks; the command follows as arguments.
    pub fn mpirun(&self, mpi: Mpi, ranks: usize) -> Invocation {
        let words = mpi.launcher(ranks);
        self.command(&words[0]).args(&words[1..])
    }

    /// Every `profile*.json` under the working folder, in order of path.
    pub fn profiles(&self) -> Vec<Profile> {
        let mut profiles = Vec::new();
        collect_profiles(&self.path(""), &mut profiles);
        profiles
    }

    /// The only profile under the working folder.
    #[track_caller]
    pub fn profile(&self) -> Profile {
        let mut profiles = self.profiles();
        let paths: Vec<_> = profiles.iter().map(|profile| &profile.path).collect();
        assert!(paths.len() == 1, "expected one profile, found {paths:?}");
        profiles.remove(0)
    }
}

fn collect_profiles(folder: &Path, profiles: &mut Vec<Profile>) {
    for path in files_in(folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            collect_profiles(&path, profiles);
        } else if name.starts_with("profile") && name.ends_with(".json") {
            profiles.push(Profile::read(path));
        }
    }
}
