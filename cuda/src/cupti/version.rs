//! Which CUPTI suits a process. A wrong one may crash, or report success and count nothing.

use std::fmt;
use std::path::Path;

use kroof_core::component::Unavailable;
use libloading::Library;

use crate::Result;

const OLDEST: Version = Version(11, 8);
/// Samples had another layout before.
pub const PC_SAMPLING: Version = Version(12, 4);
const NEWEST_MAJOR: u32 = 13;

/// A release of CUDA: major and minor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32, u32);

impl Version {
    /// From the driver's and the runtime's form, in which 12.6 is 12060.
    fn of_cuda(number: u32) -> Self {
        Self(number / 1000, number % 1000 / 10)
    }

    /// Before CUDA 13, CUPTI's versions were a plain count.
    fn of_api(number: u32) -> Self {
        match number {
            ..=15 => Self(11, number.saturating_sub(13)),
            16 | 17 => Self(11, number - 11),
            18 => Self(11, 8),
            19 => Self(12, 0),
            20..=27 => Self(12, number - 18),
            28..10_000 => Self(12, 9),
            _ => Self(number / 10_000, number / 100 % 100),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

fn ask(library: &Library, function: &str) -> Option<u32> {
    let mut number = 0;
    // SAFETY: both functions that are asked have had this signature in every release.
    let status = unsafe {
        library
            .get::<unsafe extern "C" fn(*mut u32) -> i32>(function)
            .ok()?(&mut number)
    };
    (status == 0).then_some(number)
}

pub fn of_cupti(library: &Library) -> Option<Version> {
    ask(library, "cuptiGetVersion").map(Version::of_api)
}

/// The version of the CUDA runtime that the process has loaded from `path`.
pub fn of_runtime(path: &Path) -> Option<Version> {
    use libloading::os::unix;
    // SAFETY: with RTLD_NOLOAD no initialiser runs.
    let library = unsafe { unix::Library::open(Some(path), unix::RTLD_LAZY | libc::RTLD_NOLOAD) };
    ask(&library.ok()?.into(), "cudaRuntimeGetVersion").map(Version::of_cuda)
}

/// What a process needs of CUPTI.
pub struct Needs {
    driver: Version,
    /// Unknown where the runtime is linked statically.
    program: Option<Version>,
}

impl Needs {
    pub fn new(driver: u32, program: Option<Version>) -> Result<Self> {
        let needs = Self {
            driver: Version::of_cuda(driver),
            program,
        };
        let supported = format!("kroof reads CUPTI for CUDA {OLDEST} to {NEWEST_MAJOR}.x");
        match program {
            Some(version) if version < OLDEST => Err(Unavailable::new(
                format!("the program uses CUDA {version}, and {supported}"),
                format!("rebuild it with CUDA {OLDEST} or later"),
            )),
            Some(version) if version.0 > NEWEST_MAJOR => Err(Unavailable::new(
                format!("the program uses CUDA {version}, and {supported}"),
                "update kroof",
            )),
            _ if needs.majors().is_empty() || program.is_none() && needs.driver < OLDEST => {
                Err(Unavailable::new(
                    format!("the driver is for CUDA {}, and {supported}", needs.driver),
                    "ask an administrator for a newer NVIDIA driver",
                ))
            }
            _ => Ok(needs),
        }
    }

    /// The major versions that will do, best first.
    pub fn majors(&self) -> Vec<u32> {
        match self.program {
            Some(program) => (program.0..=self.driver.0.clamp(program.0, NEWEST_MAJOR)).collect(),
            None => (OLDEST.0..=self.driver.0.min(NEWEST_MAJOR)).rev().collect(),
        }
    }

    /// The error continues a sentence that begins with the library's name.
    pub fn accept(&self, cupti: Version) -> std::result::Result<(), String> {
        if cupti < OLDEST {
            return Err(format!(
                "is a CUPTI from before CUDA {OLDEST}, the oldest that kroof reads"
            ));
        }
        match self.program {
            _ if self.majors().contains(&cupti.0) => Ok(()),
            Some(program) => Err(format!(
                "is CUPTI {cupti}, which does not match the program's CUDA {program}"
            )),
            None if cupti.0 > NEWEST_MAJOR => {
                Err(format!("is CUPTI {cupti}, which is newer than this kroof"))
            }
            None => Err(format!(
                "is CUPTI {cupti}, which does not match the driver's CUDA {}",
                self.driver
            )),
        }
    }

    pub fn remedy(&self) -> String {
        let toolkit = self.program.map_or("the program's CUDA".into(), |version| {
            format!("CUDA {version}")
        });
        format!(
            "set KROOF_CUPTI_LIBRARY to the libcupti.so of {toolkit}, which is in the toolkit's lib64 or extras/CUPTI/lib64"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn api_numbers_map_to_releases() {
        let releases = [15, 17, 18, 19, 20, 23, 26, 27, 28, 130_001, 130_202]
            .map(|api| Version::of_api(api).to_string());
        assert_eq!(
            releases,
            [
                "11.2", "11.6", "11.8", "12.0", "12.2", "12.5", "12.8", "12.9", "12.9", "13.0",
                "13.2"
            ]
        );
    }

    #[test]
    fn cupti_must_lie_between_the_programs_cuda_and_the_drivers() {
        let accepted = |needs: Needs| {
            [17, 22, 130_202, 140_000].map(|api| needs.accept(Version::of_api(api)).is_ok())
        };
        let needs = |driver, program| Needs::new(driver, program).unwrap();
        assert_eq!(
            accepted(needs(13_000, Some(Version(13, 0)))),
            [false, false, true, false]
        );
        assert_eq!(
            accepted(needs(13_000, Some(Version(12, 6)))),
            [false, true, true, false]
        );
        assert_eq!(accepted(needs(14_000, None)), [false, true, true, false]);
        assert_eq!(accepted(needs(12_080, None)), [false, true, false, false]);
        assert!(Needs::new(11_040, None).is_err());
    }
}
