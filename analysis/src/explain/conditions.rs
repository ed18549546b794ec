//! What a run's profiles say of how far their evidence goes.

use std::collections::BTreeMap;

use kroof_core::profile::{Profile, Status};

use crate::units::percent;

/// Threads that waited for a processor for less of their time were not disturbed much.
const NOTABLE_PREEMPTION: f64 = 0.05;
/// The components that diagnoses rest on.
const COUNTING: &str = "cpu_roofline";
const SAMPLING: &str = "samples";

/// The conditions of the profiles added so far.
#[derive(Debug, Default)]
pub struct Conditions {
    has_code: bool,
    has_counting: bool,
    has_sampling: bool,
    running_seconds: f64,
    preempted_seconds: f64,
    /// Why each component failed, and the remedy.
    failures: BTreeMap<String, String>,
    /// By code.
    warnings: BTreeMap<String, String>,
}

impl Conditions {
    /// Those of one profile.
    pub fn of(profile: &Profile) -> Self {
        let mut conditions = Self::default();
        conditions.add(profile);
        conditions
    }
    /// Adds one process, or the merged ranks of a run.
    pub fn add(&mut self, profile: &Profile) {
        self.has_code |= !profile.code.modules.is_empty()
            || profile.tree.walk().any(|it| it.inspection.is_some());
        for component in &profile.components {
            self.has_counting |= component.name == COUNTING;
            self.has_sampling |= component.name == SAMPLING;
            if component.status != Status::Active {
                let parts = component.reason.iter().chain(&component.remedy);
                let parts = Vec::from_iter(parts.map(|part| part.trim_end_matches('.')));
                let sentence = format!("{} did not work: {}.", component.name, parts.join("; "));
                self.failures.insert(component.name.clone(), sentence);
            }
        }
        for warning in &profile.warnings {
            let known = self.warnings.entry(warning.code.clone());
            known.or_insert_with(|| warning.message.clone());
        }
        let samples = (profile.tree.walk()).filter_map(|node| node.samples.as_deref());
        for thread in samples.flat_map(|samples| &samples.threads) {
            self.running_seconds += thread.running_seconds;
            self.preempted_seconds += thread.preempted_seconds;
        }
    }

    /// Says so if the program was kept off the processor.
    pub fn preemption(&self) -> Option<String> {
        let share = self.preempted_seconds / (self.running_seconds + self.preempted_seconds);
        (share >= NOTABLE_PREEMPTION).then(|| {
            format!(
                "The program was kept off the processor for {} of the time that its threads were ready \
                 to run, by other work or by having more threads than cores. Its times are too long, \
                 and causes are harder to tell; run it again with a free core for each thread.",
                percent(share)
            )
        })
    }

    /// Why nothing can be diagnosed, and the remedy; none if the profiles hold code.
    pub(super) fn lack_of_evidence(&self) -> Option<String> {
        const AGAIN: &str =
            "Run the program under `kroof explain --`, or with KROOF_COMPONENTS=roofline.";
        let has_failed = [COUNTING, SAMPLING].map(|name| self.failures.contains_key(name));
        let reason = match (self.has_counting, self.has_sampling) {
            _ if self.has_code => return None,
            _ if has_failed.contains(&true) => {
                "the components that collect it did not work. The notes say why.".into()
            }
            (false, false) => format!("`roofline` was not among the run's components. {AGAIN}"),
            (true, false) => {
                format!("it has counts alone, as the profiles of earlier releases do. {AGAIN}")
            }
            (_, true) => "no code was sampled or counted. Profile a longer run.".into(),
        };
        Some(format!(
            "The profile holds no evidence of why and where: {reason}"
        ))
    }

    /// The components that failed, and the library's warnings.
    pub(super) fn notes(&self) -> impl Iterator<Item = &String> {
        self.failures.values().chain(self.warnings.values())
    }
}
