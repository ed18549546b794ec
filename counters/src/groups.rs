//! Named event groups: events and formulas over them, for each CPU, read from TOML.
//!
//! The generic event `cache-misses` means the last level on Intel, but L2 on AMD's Zen and L1 on Arm, so
//! the group `cache` chooses its events by CPU.

use crate::cpu;
use crate::formula::Formula;
use kroof_core::component::Unavailable;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

const BUILT_IN: &str = include_str!("groups.toml");
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Events, and the metrics computed from them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// What the user types in a list of events.
    pub name: String,
    /// What it measures.
    #[serde(default)]
    pub summary: String,
    #[serde(default = "default_source")]
    source: String,
    #[serde(default)]
    cpus: Vec<String>,
    /// Each variable of the formulas, and the event that it stands for.
    pub events: BTreeMap<String, String>,
    /// Each metric, and its formula.
    pub metrics: BTreeMap<String, String>,
    /// What stands beside each of its values.
    pub(crate) note: Option<String>,
    /// The metrics whose values are estimates, and why.
    #[serde(default)]
    pub(crate) doubts: BTreeMap<String, String>,
}

fn default_source() -> String {
    "perf".into()
}

impl Group {
    /// Parses a formula; its events are places in `self.events`.
    pub(crate) fn formula(&self, text: &str) -> Result<Formula, String> {
        let variables: Vec<&str> = self.events.keys().map(String::as_str).collect();
        let formula = Formula::parse(text, &variables)?;
        if formula.events().is_empty() {
            return Err("it uses no event".into());
        }
        Ok(formula)
    }

    fn validate(&self) -> Result<(), String> {
        let name = &self.name;
        if !["perf", "papi"].iter().any(|source| self.is_for(source)) {
            return Err(format!(
                "the source of `{name}` is neither \"perf\" nor \"papi\""
            ));
        }
        if self.metrics.is_empty() {
            return Err(format!("`{name}` has no metrics"));
        }
        if let Some(stray) = (self.doubts.keys()).find(|it| !self.metrics.contains_key(*it)) {
            return Err(format!(
                "`{name}` has a doubt about `{stray}`, and no such metric"
            ));
        }
        for (metric, text) in &self.metrics {
            self.formula(text)
                .map_err(|cause| format!("the formula of `{metric}` in `{name}`: {cause}"))?;
        }
        Ok(())
    }

    fn is_for(&self, source: &str) -> bool {
        self.source.trim().eq_ignore_ascii_case(source)
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.trim().eq_ignore_ascii_case(name)
    }
}

/// The user's groups, then the built-in ones.
pub struct Groups {
    all: Vec<Group>,
    cpu: String,
}

impl Groups {
    /// The built-in groups, for this CPU.
    pub fn built_in() -> Self {
        Self {
            all: parse(BUILT_IN).unwrap_or_default(),
            cpu: cpu::cpu_id(),
        }
    }

    /// Puts the groups of a user's file ahead of those already here.
    pub fn add_file(&mut self, path: &Path) -> Result<(), Unavailable> {
        let groups = read(path).and_then(|text| parse(&text)).map_err(|cause| {
            Unavailable::new(
                format!(
                    "the event groups in {} cannot be used: {cause}",
                    path.display()
                ),
                "correct the file that KROOF_EVENT_GROUPS names; docs/counters.md gives its form",
            )
        })?;
        self.all.splice(0..0, groups);
        Ok(())
    }

    /// The groups that `source` (`perf` or `papi`) has on this CPU, one for each name.
    pub fn available(&self, source: &str) -> Vec<&Group> {
        let mut found: Vec<&Group> = Vec::new();
        for group in self.all.iter().filter(|group| group.is_for(source)) {
            let fits =
                group.cpus.is_empty() || group.cpus.iter().any(|id| cpu::matches(id, &self.cpu));
            if fits
                && !found
                    .iter()
                    .any(|earlier| earlier.is_named(group.name.trim()))
            {
                found.push(group);
            }
        }
        found
    }

    /// The group of this name, or `None` where no CPU has one.
    pub(crate) fn find(&self, source: &str, name: &str) -> Option<Result<&Group, Unavailable>> {
        self.all.iter().find(|group| group.is_named(name))?;
        let group = self
            .available(source)
            .into_iter()
            .find(|group| group.is_named(name));
        Some(group.ok_or_else(|| {
            Unavailable::new(
                format!("the group `{name}` has no {source} formula for this CPU ({})", self.cpu),
                "write one in a file and name it in KROOF_EVENT_GROUPS; docs/counters.md gives its form",
            )
        }))
    }
}

fn read(path: &Path) -> Result<String, String> {
    // A pipe or a terminal could block the program for ever.
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err("it is not a regular file of at most 1 MiB".into());
    }
    let mut text = String::new();
    let read = File::open(path).and_then(|mut file| file.read_to_string(&mut text));
    read.map(|_| text).map_err(|error| error.to_string())
}

fn parse(text: &str) -> Result<Vec<Group>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct GroupFile {
        #[serde(default)]
        group: Vec<Group>,
    }
    let text = text.trim_start_matches('\u{feff}');
    let file: GroupFile = toml::from_str(text).map_err(|error| {
        let before = error.span().map_or(0, |span| span.start);
        let line = 1 + text
            .bytes()
            .take(before)
            .filter(|&byte| byte == b'\n')
            .count();
        format!("line {line}: {}", error.message())
    })?;
    file.group.iter().try_for_each(Group::validate)?;
    Ok(file.group)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(cpu: &str) -> Groups {
        Groups {
            all: parse(BUILT_IN).unwrap(),
            cpu: cpu.into(),
        }
    }

    #[test]
    fn each_server_cpu_has_every_group() {
        let intel = ["55", "6A", "8F", "AD"].map(|model| format!("GenuineIntel-6-{model}"));
        let others = [
            "AuthenticAMD-25-01",
            "AuthenticAMD-26-02",
            "Arm-41-D4F",
            "Arm-46-001",
        ];
        for cpu in intel.iter().map(String::as_str).chain(others) {
            for source in ["perf", "papi"] {
                let groups = on(cpu);
                let names: Vec<_> = groups
                    .available(source)
                    .iter()
                    .map(|g| g.name.as_str())
                    .collect();
                assert_eq!(
                    names,
                    ["flops", "traffic", "cache", "branch", "ipc"],
                    "{cpu} {source}"
                );
            }
        }
    }

    #[test]
    fn every_built_in_perf_event_needs_no_library() {
        for group in on("").all.iter().filter(|group| group.is_for("perf")) {
            for event in group.events.values() {
                let event = event.trim_start_matches("cpu_atom/").trim_end_matches('/');
                assert!(crate::perf::names::parse(event).is_some(), "{event}");
            }
        }
    }

    /// What `metric` of a group comes to on `cpu`, where only the `counted` events occur.
    fn value(cpu: &str, [source, group, metric]: [&str; 3], counted: &[&str]) -> Option<f64> {
        let groups = on(cpu);
        let group = groups.find(source, group)?.ok()?;
        let events: Vec<_> = group.events.values().collect();
        let count = |event: usize| Some(counted.contains(&events[event].as_str()).into());
        group
            .formula(group.metrics.get(metric)?)
            .unwrap()
            .evaluate(&count)
    }

    /// The codes are those of Intel's perfmon tables and libpfm; the models, of Linux's `mapfile.csv`.
    #[test]
    fn every_cpu_with_flop_events_has_their_formula() {
        let double = ["perf", "flops", "flops_dp"];
        let cores = "3D 47 4F 56 4E 5E 8E 9E A5 A6 55 7D 7E 8C 8D A7 6A 6C 8F CF AD AE \
                     97 9A B7 BA BF AA AC B5 BD C5 C6 CC";
        for model in cores.split_whitespace() {
            let cpu = format!("GenuineIntel-6-{model}");
            assert_eq!(value(&cpu, double, &["r01c7", "r10c7"]), Some(5.0), "{cpu}");
            for source in ["perf", "papi"] {
                let note = on(&cpu)
                    .find(source, "flops")
                    .unwrap()
                    .unwrap()
                    .note
                    .clone();
                assert!(note.unwrap().contains("minima and maxima"));
            }
        }
        for (cpu, event) in [
            ("GenuineIntel-6-AF", "r01c8"),
            ("GenuineIntel-6-AA", "cpu_atom/r01c8/"),
            ("AuthenticAMD-23-01", "rf003"),
        ] {
            assert_eq!(value(cpu, double, &[event]), Some(1.0), "{cpu}");
        }
        let [perf, papi] = ["perf", "papi"].map(|source| [source, "flops", "flops"]);
        assert_eq!(value("AuthenticAMD-23-A0", perf, &["r0f03"]), Some(1.0));
        // The scalable event counts for 128 bits, and V1's vectors have 256.
        for (part, flops) in [
            ("D40", 2.0),
            ("D49", 1.0),
            ("D4F", 1.0),
            ("D84", 1.0),
            ("D8E", 1.0),
        ] {
            let cpu = format!("Arm-41-{part}");
            assert_eq!(value(&cpu, perf, &["r80c0"]), Some(flops), "{cpu}");
            assert_eq!(
                value(&cpu, papi, &["FP_SCALE_OPS_SPEC"]),
                Some(flops),
                "{cpu}"
            );
        }
    }

    #[test]
    fn dram_bytes_hold_prefetches_or_say_that_they_do_not() {
        let dram = ["perf", "traffic", "bytes_DRAM"];
        for (cpu, prefetches) in [
            ("GenuineIntel-6-6A", "r01bb:config1=0x94002380"),
            ("GenuineIntel-6-8F", "r012b:config1=0x94002380"),
            ("AuthenticAMD-23-31", "r1f72"),
            ("AuthenticAMD-25-11", "r1f72"),
        ] {
            assert_eq!(value(cpu, dram, &[prefetches]), Some(64.0), "{cpu}");
        }
        for (cpu, source, metric) in [
            ("GenuineIntel-6-AD", "perf", "bytes_DRAM"),
            ("GenuineIntel-6-8F", "papi", "bytes_DRAM"),
            ("Arm-41-D4F", "perf", "bytes_L2"),
            ("Arm-41-D4F", "papi", "bytes_L2"),
        ] {
            let groups = on(cpu);
            let group = groups.find(source, "traffic").unwrap().unwrap();
            assert!(group.doubts[metric].contains("prefetch"), "{cpu}");
        }
    }

    /// Linux maps the generic event to L2 on Zen, and to L1 on Arm.
    #[test]
    fn cache_misses_are_those_of_the_last_level() {
        let misses = ["perf", "cache", "cache_misses"];
        assert_eq!(
            value("GenuineIntel-6-8F", misses, &["cache-misses"]),
            Some(1.0)
        );
        for (cpu, event) in [
            ("AuthenticAMD-25-01", "r5c44"),
            ("AuthenticAMD-26-02", "r10000dc65"),
            ("Arm-41-D4F", "r37"),
            ("Arm-46-001", "r17"),
        ] {
            assert_eq!(
                value(cpu, misses, &["cache-misses", event]),
                Some(1.0),
                "{cpu}"
            );
            assert_eq!(value(cpu, misses, &["cache-misses"]), Some(0.0), "{cpu}");
        }
        for cpu in ["AuthenticAMD-23-31", "Arm-41-D08", "unknown"] {
            assert_eq!(value(cpu, misses, &["cache-misses"]), None, "{cpu}");
        }
    }

    #[test]
    fn an_unknown_cpu_is_named() {
        let groups = on("Arm-41-D0C");
        assert!(
            groups
                .find("perf", "FLOPS")
                .unwrap()
                .unwrap_err()
                .reason
                .contains("Arm-41-D0C")
        );
        assert!(groups.find("perf", "cycles").is_none());
    }

    #[test]
    fn reads_a_windows_file_and_locates_errors() {
        let text = "\u{feff}[[group]]\r\nname = 'a'\r\nevents = { x = 'cycles' }\r\nmetrics = { m = '2*x' }\r\n";
        assert_eq!(parse(text).unwrap()[0].metrics["m"], "2*x");
        assert!(
            parse(&text.replace("2*x", "2*y"))
                .unwrap_err()
                .contains("`y`")
        );
        assert!(
            parse(&text.replace("events", "event"))
                .unwrap_err()
                .starts_with("line 3")
        );
    }
}
