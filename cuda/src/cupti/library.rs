//! Loading CUPTI, and calling it.

use std::path::{Path, PathBuf};
use std::ptr::null;

use kroof_core::component::Unavailable;
use libloading::Library;

use super::locate;
use super::version::{self, Needs, Version};
use crate::sys::cupti::{CUPTI_SUCCESS, CUptiResult, CuptiApi};
use crate::sys::{
    loader_message, pc_sampling::PcSamplingApi, range::RangeApi, sass_metrics::SassMetricsApi,
    session::SessionApi, text,
};
use crate::{Driver, Result, error};

/// Calls a function of CUPTI, and turns its status into a `Result`.
macro_rules! cupti {
    ($cupti:expr, $function:ident($($argument:expr),*)) => {
        cupti!($cupti, $cupti.api, $function($($argument),*))
    };
    ($cupti:expr, $api:expr, $function:ident($($argument:expr),*)) => {
        $cupti.check(stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(super) use cupti;

/// Makes a parameter struct whose last field is `$last`. CUPTI wants its size without the padding.
macro_rules! parameters {
    ($name:ident .. $last:ident $(, $field:ident: $value:expr)* $(,)?) => {{
        let empty = $name::default();
        let size = std::mem::offset_of!($name, $last) + size_of_val(&empty.$last);
        $name { structSize: size, $($field: $value,)* ..empty }
    }};
}
pub(super) use parameters;

/// A loaded CUPTI. It stays for the life of the process, as its threads and exit handlers need.
pub struct Cupti {
    pub(super) api: CuptiApi,
    /// The groups of functions that some releases lack.
    pub(super) range: Option<RangeApi>,
    pub(super) session: Option<SessionApi>,
    pub(super) pc_sampling: Option<PcSamplingApi>,
    pub(super) sass_metrics: Option<SassMetricsApi>,
    pub(super) path: PathBuf,
    version: Version,
}

impl Cupti {
    /// Loads `chosen`, or else finds a CUPTI, that suits this process: of the program's own major
    /// version if there is one, or with `newest_first` of the driver's.
    pub fn load(
        driver: &Driver,
        chosen: Option<&Path>,
        newest_first: bool,
    ) -> Result<&'static Self> {
        let runtime = locate::mapped("libcudart");
        let needs = Needs::new(
            driver.version()?,
            runtime.as_deref().and_then(version::of_runtime),
        )?;
        let (remedy, mut majors) = (needs.remedy(), needs.majors());
        if newest_first {
            majors.sort_by(|a, b| b.cmp(a));
        }
        if let Some(chosen) = chosen {
            let path = locate::within(chosen, &majors);
            return Self::open(&path, &needs)?.map_err(|why| {
                Unavailable::new(
                    format!("the CUPTI in KROOF_CUPTI_LIBRARY could not be loaded ({why})"),
                    remedy,
                )
            });
        }
        let mut mismatch = None;
        // Two CUPTIs do not work side by side, so one that the program has is the only choice.
        let candidates = locate::mapped("libcupti").map_or_else(
            || locate::candidates(runtime.as_deref(), &majors),
            |path| vec![path],
        );
        for path in candidates {
            match Self::open(&path, &needs) {
                Ok(Ok(cupti)) => return Ok(cupti),
                Ok(Err(_)) => {}
                Err(error) => drop(mismatch.get_or_insert(error)),
            }
        }
        Err(mismatch
            .unwrap_or_else(|| Unavailable::new("CUPTI (libcupti.so) was not found", remedy)))
    }

    /// Fails if the library is the wrong one; the inner error says why it is not there at all.
    fn open(path: &Path, needs: &Needs) -> Result<std::result::Result<&'static Self, String>> {
        // SAFETY: CUPTI does nothing until it is called.
        let library = match unsafe { Library::new(path) } {
            Ok(library) => library,
            Err(error) => return Ok(Err(loader_message(&error))),
        };
        let unfit =
            |why: String| Unavailable::new(format!("{} {why}", path.display()), needs.remedy());
        let version = version::of_cupti(&library).ok_or_else(|| unfit("is not CUPTI".into()))?;
        needs.accept(version).map_err(unfit)?;
        // SAFETY: the declarations hold for every version that is accepted.
        let api = unsafe { CuptiApi::from_library(library) }
            .map_err(|error| unfit(format!("lacks a function ({})", loader_message(&error))))?;
        let path =
            locate::library_of(api.cuptiSubscribe as *const _).unwrap_or_else(|| path.into());
        // SAFETY: likewise, and the library is loaded already.
        let cupti = unsafe {
            Self {
                api,
                range: RangeApi::new(&path).ok(),
                session: SessionApi::new(&path).ok(),
                pc_sampling: PcSamplingApi::new(&path)
                    .ok()
                    .filter(|_| version >= version::PC_SAMPLING),
                sass_metrics: SassMetricsApi::new(&path).ok(),
                path,
                version,
            }
        };
        Ok(Ok(Box::leak(Box::new(cupti))))
    }

    /// One of its optional groups of functions, which is for `what`.
    pub(super) fn optional<'a, T>(&self, api: &'a Option<T>, what: &str) -> Result<&'a T> {
        let reason = format!("CUPTI {} lacks {what}", self.version);
        api.as_ref().ok_or_else(|| {
            Unavailable::new(
                reason,
                "set KROOF_CUPTI_LIBRARY to a later CUPTI that the driver serves",
            )
        })
    }

    /// Which CUPTI this is.
    pub fn describe(&self) -> String {
        format!("CUPTI {} at {}", self.version, self.path.display())
    }

    pub(super) fn check(&self, call: &str, status: CUptiResult) -> Result<()> {
        if status == CUPTI_SUCCESS {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: CUPTI gives a static string, or leaves it null.
        let name = unsafe {
            (self.api.cuptiGetResultString)(status, &mut name);
            text(name)
        };
        Err(error::of_cupti(call, status, &name))
    }
}
