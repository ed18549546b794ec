//! Named event groups: events and formulas over them, for each CPU, read from TOML.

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
                assert!(crate::perf::names::parse(event).is_some(), "{event}");
            }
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
