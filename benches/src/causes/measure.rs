//! Runs one configuration of a suite, alone and under `kroof explain`, and keeps what it measured.
//!
//! The configuration's folder holds `cases.json`. For each build it holds a folder with the profiles
//! and the first explanation, and one ending in `.rescored` with the latest.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use kroof_tests::{Invocation, Sandbox, read_json};
use serde::Deserialize;

use crate::score::Diagnosis;
use crate::suite::{Case, Configuration};

const CASES: &str = "cases.json";

pub struct Bench<'a> {
    configuration: Configuration,
    keep: &'a Path,
    kroof: Option<&'a Path>,
    sandbox: Sandbox,
}

impl<'a> Bench<'a> {
    pub fn new(configuration: Configuration, keep: &'a Path, kroof: Option<&'a Path>) -> Self {
        Self {
            configuration,
            keep,
            kroof,
            sandbox: Sandbox::new(),
        }
    }

    /// The chosen cases that can run here, each with the median speed-up of its twin.
    pub fn measure_twins(&self, suite: &Path, names: &[String], rounds: usize) -> Vec<Case> {
        let normal = self.configuration.build(suite, None);
        let list = self.command(&normal).arg("--list").args(names).succeeds();
        let mut cases = Case::listed(suite, &list);
        cases.retain(|case| case.threads <= self.configuration.threads());

        let mut speedups = BTreeMap::<String, Vec<f64>>::new();
        for (flag, labels) in by_build(&cases) {
            let slow = flag.map(|_| self.configuration.build(suite, flag));
            for _ in 0..rounds {
                let run = |program| self.command(program).args(&labels).succeeds();
                let (normal, slow) = (run(&normal), slow.as_ref().map(run));
                for case in cases
                    .iter()
                    .filter(|case| case.has_twin && case.flag.as_deref() == flag)
                {
                    let label = &case.label;
                    speedups
                        .entry(label.clone())
                        .or_default()
                        .push(match &slow {
                            Some(slow) => {
                                slow.number(label, "seconds") / normal.number(label, "seconds")
                            }
                            None => normal.number(label, "speedup"),
                        });
                }
            }
        }
        for case in &mut cases {
            case.speedup = speedups.remove(&case.label).map(|mut speedups| {
                speedups.sort_by(f64::total_cmp);
                speedups[(speedups.len() - 1) / 2]
            });
        }
        cases
    }

    /// Runs the cases under `kroof explain`, and keeps them and their profiles in place of older ones.
    pub fn profile(&self, suite: &Path, cases: &[Case]) {
        empty(&self.folder());
        for (flag, labels) in by_build(cases) {
            let program = self.configuration.build(suite, flag);
            let output = self.profiles(flag);
            self.explain(
                &output,
                [OsStr::new("--"), program.as_os_str()]
                    .into_iter()
                    .chain(labels.iter().map(OsStr::new)),
            );
        }
        let text = serde_json::to_string_pretty(cases).expect("cases are plain data");
        fs::write(self.folder().join(CASES), text).expect("the folder is writable");
    }

    /// The chosen cases of an earlier run; none if this configuration had no such run.
    pub fn kept_cases(&self, names: &[String]) -> Vec<Case> {
        let file = self.folder().join(CASES);
        if !file.exists() {
            return Vec::new();
        }
        let mut cases = Vec::<Case>::deserialize(read_json(file)).expect("this benchmark wrote it");
        cases.retain(|case| case.is_among(names));
        cases
    }

    /// The diagnosis of each case: that of the run, or one made `afresh` from its profiles.
    pub fn diagnoses(&self, cases: &[Case], afresh: bool) -> Vec<Option<Diagnosis>> {
        let mut rooflines = BTreeMap::new();
        for flag in by_build(cases).into_keys() {
            let profiles = self.profiles(flag);
            let mut output = profiles.clone();
            if afresh {
                output.as_mut_os_string().push(".rescored");
                self.explain(&output, [&profiles]);
            }
            rooflines.insert(flag, read_json(output.join("roofline.json")));
        }
        let diagnosis = |case: &Case| {
            let points = rooflines[&case.flag.as_deref()]["points"].as_array();
            let mut points = points.expect("a roofline has points").iter();
            let point = points.find(|point| point["label"] == case.label)?;
            Option::deserialize(&point["diagnosis"]).expect("a diagnosis has its documented form")
        };
        cases.iter().map(diagnosis).collect()
    }

    /// Runs `kroof explain` into `output`, and leaves what it printed there too.
    fn explain(&self, output: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        empty(output);
        let kroof = self.kroof.unwrap_or_else(|| kroof_tests::kroof());
        let command = self.command(kroof).args(["explain", "-o"]).arg(output);
        let outcome = command.args(arguments).succeeds();
        fs::write(output.join("printed.txt"), outcome.to_string()).expect("the folder is writable");
    }

    /// A command with the settings that Kokkos recommends, and kroof's defaults.
    fn command(&self, program: impl AsRef<OsStr>) -> Invocation {
        self.sandbox
            .command(program)
            .threads(self.configuration.threads())
            .env("OMP_PROC_BIND", "spread")
            .env("OMP_PLACES", "threads")
            .env_remove("OMP_WAIT_POLICY")
            .env_remove("KROOF_ROOFLINE_SOURCE")
            .env("KROOF_CACHE_DIR", self.keep.join("cache"))
    }

    fn folder(&self) -> PathBuf {
        self.keep.join(self.configuration.name())
    }

    fn profiles(&self, flag: Option<&str>) -> PathBuf {
        self.folder()
            .join(format!("build{}", flag.unwrap_or_default()))
    }
}

/// The labels of the cases, by the flag that they are built with.
fn by_build(cases: &[Case]) -> BTreeMap<Option<&str>, Vec<&str>> {
    let mut builds = BTreeMap::<_, Vec<_>>::new();
    for case in cases {
        builds
            .entry(case.flag.as_deref())
            .or_default()
            .push(case.label.as_str());
    }
    builds
}

fn empty(folder: &Path) {
    if folder.exists() {
        fs::remove_dir_all(folder).expect("the folder is writable");
    }
    fs::create_dir_all(folder).expect("the folder can be made");
}
