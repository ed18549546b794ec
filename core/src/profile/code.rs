//! The program's code: what the addresses in [`Samples`](super::Samples) and
//! [`Execution`](super::Execution) refer to.
//!
//! The tool library fills in modules and instructions. The command adds locations and source lines
//! from the modules' files, after which the profile explains itself on any machine.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inspection::GpuInstruction;
use super::instruction::Instruction;

/// How many lines of text go with a hot line, on each side.
pub const NEIGHBOURING_LINES: u32 = 2;

/// The code that was sampled or counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Code {
    /// The executable and the shared libraries that hold it.
    pub modules: BTreeMap<ModuleId, Module>,
    /// The instructions of every block that a node's `execution` names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub instructions: BTreeMap<Address, Instruction>,
    /// The function and the line of each address in a module that has been resolved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    /// The text of the hot lines and their neighbours, by file and line number.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, BTreeMap<u32, String>>,
}

impl Code {
    /// Adds the code of another process.
    pub fn absorb(&mut self, other: &Self) {
        if !other.locations.is_empty() {
            self.absorb_locations(other);
        }
        for (id, module) in &other.modules {
            let mine = self.modules.entry(*id).or_insert_with(|| module.clone());
            mine.symbols = mine.symbols.max(module.symbols);
        }
        for (address, instruction) in &other.instructions {
            let mine = self.instructions.entry(*address);
            mine.or_insert_with(|| instruction.clone());
        }
        for (file, lines) in &other.sources {
            let mine = self.sources.entry(file.clone()).or_default();
            mine.extend(lines.clone());
        }
    }

    /// An address has one place: that of the side which knew more of its module.
    fn absorb_locations(&mut self, other: &Self) {
        let symbols = |code: &Self, id| code.modules.get(&id).and_then(|module| module.symbols);
        let mut best: BTreeMap<Address, (Option<Symbols>, &Place)> = BTreeMap::new();
        for code in [&*self, other] {
            for Location { place, addresses } in &code.locations {
                for &address in addresses {
                    let candidate = (symbols(code, address.module), place);
                    let known = best.entry(address).or_insert(candidate);
                    if candidate.0 > known.0 {
                        *known = candidate;
                    }
                }
            }
        }
        let mut places: BTreeMap<&Place, Vec<Address>> = BTreeMap::new();
        for (address, (_, place)) in best {
            places.entry(place).or_default().push(address);
        }
        let location = |(place, addresses): (&Place, _)| Location::new((place.clone(), addresses));
        self.locations = places.into_iter().map(location).collect();
    }
}

/// An executable or a shared library, as it was when the program ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Module {
    /// Its absolute path.
    pub path: String,
    /// The linker's build id, in hexadecimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// The size of the file. With `modified`, it identifies a file that has no build id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// When the file was last written, in nanoseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modified: Option<u64>,
    /// If it stands for one GPU function in that file. Its offsets are then from the function's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_function: Option<GpuFunction>,
    /// What the command found in the file; absent until it has looked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbols: Option<Symbols>,
}

/// A function that ran on a GPU.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuFunction {
    /// Its mangled name.
    pub name: String,
    /// The GPU's compute capability, such as 90 for 9.0.
    pub architecture: u32,
}

impl Module {
    /// Its key, which is the same in every process that loads this build from this path.
    pub fn id(&self) -> ModuleId {
        let build = self.build_id.as_deref().unwrap_or_default();
        // FNV-1a: the value is stored, so the function may never change.
        let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let function =
            (self.gpu_function.as_ref()).map(|it| format!("{}{}", it.name, it.architecture));
        let parts = [&self.path, build, function.as_deref().unwrap_or_default()];
        ModuleId(
            parts
                .into_iter()
                .flat_map(str::bytes)
                .fold(0x811c_9dc5, step),
        )
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is one of NVIDIA's libraries of kernels.
    pub fn is_gpu_library(&self) -> bool {
        let names = [
            "libcublas",
            "libcusparse",
            "libcusolver",
            "libcufft",
            "libcurand",
            "libcudnn",
            "libcutensor",
            "libcudss",
            "libnccl",
        ];
        names.iter().any(|name| self.name().starts_with(name))
    }

    /// Whose code it holds, by its name.
    pub fn owner(&self) -> Owner {
        Owner::of(self.name())
    }
}

impl Owner {
    /// That of the file called `name`. A wheel's copy of `libgomp.so` is `libgomp-HASH.so`.
    pub fn of(name: &str) -> Self {
        let stem = name.split(['.', '-']).next().unwrap_or_default();
        let starts = |starts: &[&str]| starts.iter().any(|start| stem.starts_with(start));
        match stem {
            "libgomp" | "libomp" | "libiomp5" | "libnvomp" | "libcraymp" => Self::OpenMp,
            "libkokkoscore" | "libtrilinos_kokkoscore" => Self::Kokkos,
            "libkroof_tool" => Self::Kroof,
            "libc" | "libm" | "libmvec" | "libpthread" | "librt" | "libdl" | "libstdc++"
            | "libc++" | "libc++abi" | "libgcc_s" | "libatomic" | "libquadmath" | "libimf"
            | "libsvml" | "libintlc" | "libamdlibm" | "libalm" | "libjemalloc" | "libtcmalloc"
            | "libtbbmalloc" | "libmimalloc" | "libgfortran" | "ld" | "[vdso]" => Self::Runtime,
            "libmpi" | "libmpich" | "libmpichcxx" | "libmpichfort" | "libmpicxx" | "libmpifort"
            | "libopen" | "libpmix" | "libucp" | "libuct" | "libucs" | "libucm" | "libucc"
            | "libfabric" | "libpsm2" | "libcxi" => Self::Mpi,
            _ if starts(&["libmpi_", "mca_", "libmca_", "libuct_"]) && name.contains(".so") => {
                Self::Mpi
            }
            "libcupti" | "libnvperf_host" | "libnvperf_target" => Self::GpuProfiler,
            "libcuda" | "libcudart" | "libnvidia" | "libamdhip64" | "libhsa" | "libze_loader"
            | "libze_intel_gpu" => Self::Gpu,
            "python" | "python3" | "libpython3" => Self::Python,
            _ => Self::Program,
        }
    }
}

/// Whose code a module holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The program's, or that of a library that it chose.
    Program,
    /// The C or C++ runtime's, with its mathematics and its allocator.
    Runtime,
    /// The OpenMP runtime's.
    OpenMp,
    /// That of an MPI library, or of the transports beneath it.
    Mpi,
    /// A GPU's driver or runtime.
    Gpu,
    /// That of the libraries through which kroof watches a GPU.
    GpuProfiler,
    /// The Python interpreter.
    Python,
    /// Kokkos's.
    Kokkos,
    /// The tool library's.
    Kroof,
}

/// What a module's file told of its addresses, from least to most.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Symbols {
    /// Nothing: the file could not be read.
    Missing,
    /// Nothing: the file is no longer the one that ran.
    Rebuilt,
    /// The functions that it has symbols for; it has no line tables.
    Functions,
    /// Functions and lines.
    Lines,
}

/// A module's key: eight hexadecimal digits.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct ModuleId(pub u32);

/// A place in a module, written `MODULE+OFFSET` in hexadecimal.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Address {
    /// The module.
    pub module: ModuleId,
    /// The address in the ELF file, as `objdump` prints it.
    pub offset: u64,
}

impl Address {
    /// Another place in the same module.
    pub fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }
}

impl fmt::Display for ModuleId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:08x}", self.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}+{:x}", self.module, self.offset)
    }
}

impl FromStr for ModuleId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u32::from_str_radix(text, 16).map(Self)
    }
}

impl FromStr for Address {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (module, offset) = text.split_once('+').unwrap_or((text, ""));
        Ok(Self {
            module: module.parse()?,
            offset: u64::from_str_radix(offset, 16)?,
        })
    }
}

macro_rules! serialised_as_text {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = std::num::ParseIntError;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )*};
}
serialised_as_text!(ModuleId, Address);

/// The addresses that were compiled from one place.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// The place.
    #[serde(flatten)]
    pub place: Place,
    /// The addresses, in rising order.
    pub addresses: Vec<Address>,
}

impl Location {
    /// From a place and its addresses, in any order.
    pub fn new((place, mut addresses): (Place, Vec<Address>)) -> Self {
        addresses.sort_unstable();
        addresses.dedup();
        Self { place, addresses }
    }
}

/// Where an instruction comes from.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct Place {
    /// The compiled function that holds it, without parameters or template arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The innermost inlined frame that is neither Kokkos's nor the standard library's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<SourceLine>,
    /// The functions of those libraries that are inlined at `line`, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined: Vec<String>,
    /// For a call or a jump through the dynamic linker's table: the function that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import: Option<String>,
    /// What it does, if it runs on a GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<GpuInstruction>,
}

/// A line of the user's source.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct SourceLine {
    /// The file's path, as the compiler recorded it.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// The function that it is in.
    pub function: String,
}
