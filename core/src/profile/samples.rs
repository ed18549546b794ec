//! Where a node's time went, from the `samples` component.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::{either, is_default};
use super::code::{Address, ModuleId};
use super::stacks::Stacks;

/// The time samples of all threads while a node was the innermost one open. A kernel's samples
/// take in the fences and regions inside it, as its work does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Samples {
    /// The wall time that they cover. Calls that were slowed by counting are left out.
    pub seconds: f64,
    /// Whether every call was counted, so that they come from counted calls after all. An address
    /// is then only as exact as its block.
    #[serde(skip_serializing_if = "is_default")]
    pub counted: bool,
    /// How many samples there are.
    pub count: u64,
    /// The seconds that they stand for, by the instruction that was about to run. What is missing
    /// from the threads' `user_seconds` was in no module, or at too rare an address to keep.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub addresses: BTreeMap<Address, f32>,
    /// Each thread that ran meanwhile, the launching thread first.
    pub threads: Vec<ThreadTime>,
    /// The launching thread's stacks.
    #[serde(skip_serializing_if = "Stacks::is_empty")]
    pub stacks: Stacks,
    /// The page faults of all threads.
    #[serde(skip_serializing_if = "is_default")]
    pub page_faults: PageFaults,
}

/// How one thread spent the [`Samples::seconds`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ThreadTime {
    /// On a processor, in the program; null where sampling was refused.
    pub user_seconds: Option<f64>,
    /// On a processor, in the program or the operating system.
    pub running_seconds: f64,
    /// Ready to run, but kept off the processor by other work.
    #[serde(skip_serializing_if = "is_default")]
    pub preempted_seconds: f64,
    /// Asleep: in a lock, a barrier, I/O or a timer.
    #[serde(skip_serializing_if = "is_default")]
    pub blocked_seconds: f64,
    /// `user_seconds` by module.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modules: BTreeMap<ModuleId, f32>,
}

/// Page faults, estimated from a sample of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageFaults {
    /// How many there were.
    pub count: f64,
    /// By the instruction that touched the page.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub addresses: BTreeMap<Address, f32>,
    /// By the label of the View that holds the page.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub views: BTreeMap<String, f32>,
}

impl Samples {
    /// Adds other calls of the same label. Samples of native calls displace those of counted ones,
    /// unless they cover less than a tenth as much.
    pub fn absorb(&mut self, other: &Self) {
        if self.counted != other.counted {
            let weight = |it: &Self| it.seconds * if it.counted { 0.1 } else { 1.0 };
            if weight(other) > weight(self) {
                self.clone_from(other);
            }
            return;
        }
        self.seconds += other.seconds;
        self.count = self.count.saturating_add(other.count);
        add_up(&mut self.addresses, &other.addresses);
        self.stacks.absorb(&other.stacks);
        let threads = self.threads.len().max(other.threads.len());
        self.threads.resize_with(threads, ThreadTime::default);
        for (mine, theirs) in self.threads.iter_mut().zip(&other.threads) {
            mine.user_seconds = either(mine.user_seconds, theirs.user_seconds, |a, b| a + b);
            mine.running_seconds += theirs.running_seconds;
            mine.preempted_seconds += theirs.preempted_seconds;
            mine.blocked_seconds += theirs.blocked_seconds;
            add_up(&mut mine.modules, &theirs.modules);
        }
        let (mine, theirs) = (&mut self.page_faults, &other.page_faults);
        mine.count += theirs.count;
        add_up(&mut mine.addresses, &theirs.addresses);
        add_up(&mut mine.views, &theirs.views);
    }
}

fn add_up<K: Ord + Clone>(sums: &mut BTreeMap<K, f32>, more: &BTreeMap<K, f32>) {
    for (key, value) in more {
        *sums.entry(key.clone()).or_default() += value;
    }
}
