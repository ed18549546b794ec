//! What a probe is told.

use crate::profile::Kind;

/// A place in the call tree: a small number, the same on every thread.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PathId(pub u32);

impl PathId {
    /// The root.
    pub const ROOT: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value for each path that has one.
#[derive(Debug, Clone)]
pub struct PerPath<T>(Vec<Option<T>>);

impl<T> Default for PerPath<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PerPath<T> {
    /// The value at `path`, which `first` makes on the first visit.
    pub fn get_or(&mut self, path: PathId, first: impl FnOnce() -> T) -> &mut T {
        if self.0.len() <= path.index() {
            self.0.resize_with(path.index() + 1, || None);
        }
        self.0[path.index()].get_or_insert_with(first)
    }

    /// The value at `path`, which starts as the default.
    pub fn entry(&mut self, path: PathId) -> &mut T
    where
        T: Default,
    {
        self.get_or(path, T::default)
    }

    /// The value at `path`, if it has one.
    pub fn get(&self, path: PathId) -> Option<&T> {
        self.0.get(path.index())?.as_ref()
    }

    /// The places of the first `count` paths.
    pub(super) fn places(&mut self, count: usize) -> &mut [Option<T>] {
        self.0.resize_with(count.max(self.0.len()), || None);
        &mut self.0[..count]
    }

    /// Every path that has a value, parents first.
    pub fn iter(&self) -> impl Iterator<Item = (PathId, &T)> {
        (0..)
            .zip(&self.0)
            .filter_map(|(path, value)| Some((PathId(path), value.as_ref()?)))
    }
}

/// A Kokkos back end, in the order of Kokkos's own numbering.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are Kokkos's")]
pub enum Backend {
    Serial,
    OpenMp,
    Cuda,
    Hip,
    OpenMpTarget,
    Hpx,
    Threads,
    Sycl,
    OpenAcc,
    NextSilicon,
    /// Not a kernel, or a back end that Kokkos does not name.
    #[default]
    Unknown,
}

impl Backend {
    /// The back end with Kokkos's device type `number`.
    #[inline]
    pub fn from_number(number: u32) -> Self {
        use Backend::*;
        const KNOWN: &[Backend] = &[
            Serial,
            OpenMp,
            Cuda,
            Hip,
            OpenMpTarget,
            Hpx,
            Threads,
            Sycl,
            OpenAcc,
            NextSilicon,
        ];
        KNOWN.get(number as usize).copied().unwrap_or(Unknown)
    }

    /// The back end with this `name` in profiles.
    pub fn named(name: &str) -> Self {
        let mut known = (0..Self::Unknown as u32).map(Self::from_number);
        known.find(|it| it.as_str() == name).unwrap_or_default()
    }

    /// Whether kernels run on an accelerator.
    #[inline]
    pub fn is_device(self) -> bool {
        matches!(
            self,
            Self::Cuda
                | Self::Hip
                | Self::OpenMpTarget
                | Self::Sycl
                | Self::OpenAcc
                | Self::NextSilicon
        )
    }

    /// Whether a launch may return before its kernel is done.
    #[inline]
    pub fn is_asynchronous(self) -> bool {
        self.is_device() || self == Self::Hpx
    }

    /// Its name in profiles.
    pub fn as_str(self) -> &'static str {
        let names = [
            "serial",
            "openmp",
            "cuda",
            "hip",
            "openmp_target",
            "hpx",
            "threads",
            "sycl",
            "openacc",
            "nextsilicon",
            "unknown",
        ];
        names[self as usize]
    }
}

/// Where a kernel runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Space {
    /// The back end.
    pub backend: Backend,
    /// The device's number; 0 before Kokkos 3.6, which does not tell.
    pub device: u8,
    /// The execution space instance, such as a stream.
    pub instance: u32,
}

/// A call that begins.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    /// Its place in the tree.
    pub path: PathId,
    /// The place of the call around it.
    pub parent: PathId,
    /// A region, a kernel, a deep copy or a fence.
    pub kind: Kind,
    /// Its label.
    pub label: &'a str,
    /// Where a kernel runs.
    pub space: Space,
    /// What a deep copy moves.
    pub copy: Option<&'a DeepCopy<'a>>,
    /// Whether it began earlier, unseen. Never for a probe that needs every call.
    pub is_late: bool,
}

/// What a deep copy moves.
#[derive(Debug, Clone, Copy)]
pub struct DeepCopy<'a> {
    /// The memory space written, such as `Cuda`.
    pub to_space: &'a str,
    /// The label of the View written.
    pub to_label: &'a str,
    /// The memory space read.
    pub from_space: &'a str,
    /// The label of the View read; `Scalar` for a fill.
    pub from_label: &'a str,
    /// Its size.
    pub bytes: u64,
    /// Whether both Views are the same memory, so that nothing moves.
    pub aliased: bool,
}

/// Whether a probe lets a call run at its own speed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// It does.
    Native,
    /// It slows the call, whose time is then left out of `native_time`.
    Disturbed,
}

/// A call that ends.
#[derive(Debug, Clone, Copy)]
pub struct End {
    /// Its place in the tree.
    pub path: PathId,
    /// As when it began.
    pub kind: Kind,
    /// As when it began.
    pub backend: Backend,
    /// Its wall time, to within 0.1%.
    pub seconds: f64,
    /// The wall time of all the calls that it is a sample of; 0 if another stands for it.
    /// For a probe that needs every call, that is `seconds`.
    pub stands_for: f64,
    /// Whether any probe slowed it.
    pub disturbed: bool,
    /// Whether its own end never came, as when a kernel throws. It ended at some unknown time
    /// before now, so what was measured since it began is not its own.
    pub abandoned: bool,
}

/// Something without a duration.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the fields are Kokkos's")]
pub enum Event<'a> {
    /// A View's memory was allocated. The address may be a device's: never read it.
    Allocate {
        space: &'a str,
        label: &'a str,
        address: usize,
        bytes: u64,
    },
    /// A View's memory was freed; its allocation may never have been reported.
    Free {
        space: &'a str,
        label: &'a str,
        address: usize,
        bytes: u64,
    },
    /// The program marked a moment.
    Mark { label: &'a str },
    /// A section started or stopped; sections overlap freely, and may stop on another thread.
    Section {
        label: &'a str,
        id: u32,
        started: bool,
    },
}
