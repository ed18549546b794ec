//! How long a node's calls took as the run went on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_STAGES: usize = 16;

/// Stages of about equally many calls, in order. Calls that counting slowed are left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Course(pub Vec<Stage>);

/// Some consecutive calls.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    /// When the last one ended, in seconds since Kokkos was initialised.
    pub until: f32,
    /// How many they are.
    pub calls: u64,
    /// Their wall time.
    pub seconds: f32,
}

impl Stage {
    /// The mean time of its calls.
    pub fn each(&self) -> f64 {
        f64::from(self.seconds) / self.calls.max(1) as f64
    }
}

impl Course {
    /// Whether it has no stage.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds other calls, which may have come earlier, later or meanwhile.
    pub fn absorb(&mut self, other: &Self) {
        let mut stages = [&self.0[..], &other.0].concat();
        stages.sort_by(|a, b| a.until.total_cmp(&b.until));
        let all: f64 = stages.iter().map(|stage| stage.calls as f64).sum();
        let (mut before, mut last_place) = (0.0, None);
        self.0.clear();
        for stage in stages {
            let place = ((before + stage.calls as f64 / 2.0) / all * MOST_STAGES as f64) as usize;
            before += stage.calls as f64;
            match self.0.last_mut().filter(|_| last_place == Some(place)) {
                Some(last) => {
                    last.until = stage.until;
                    last.calls = last.calls.saturating_add(stage.calls);
                    last.seconds += stage.seconds;
                }
                None => self.0.push(stage),
            }
            last_place = Some(place);
        }
    }
}
