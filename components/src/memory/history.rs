//! Bytes over time, in a fixed number of steps that lengthen as the run goes on.

use kroof_core::profile::MemoryHistory;

const MAX_STEPS: usize = 256;

#[derive(Clone)]
pub(super) struct History {
    step_seconds: f64,
    highs: Vec<u64>,
    level: u64,
}

impl Default for History {
    fn default() -> Self {
        Self {
            step_seconds: 1e-6,
            highs: Vec::new(),
            level: 0,
        }
    }
}

impl History {
    /// Notes that the level became `bytes` at `seconds`.
    pub fn record(&mut self, seconds: f64, bytes: u64) {
        while seconds >= self.step_seconds * MAX_STEPS as f64 {
            self.highs = self
                .highs
                .chunks(2)
                .map(|pair| pair[0].max(pair[pair.len() - 1]))
                .collect();
            self.step_seconds *= 2.0;
        }
        let steps = self
            .highs
            .len()
            .max((seconds / self.step_seconds) as usize + 1);
        self.highs.resize(steps, self.level);
        self.highs[steps - 1] = self.highs[steps - 1].max(bytes);
        self.level = bytes;
    }

    /// The history from the start until `seconds`.
    pub fn until(&self, seconds: f64) -> MemoryHistory {
        let mut whole = self.clone();
        whole.record(seconds, self.level);
        MemoryHistory {
            step_seconds: whole.step_seconds,
            bytes: whole.highs,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brief_spike_survives_a_long_run() {
        let mut history = History::default();
        for (seconds, bytes) in [(0.0, 10), (100.0, 900), (100.000_01, 20)] {
            history.record(seconds, bytes);
        }
        let MemoryHistory {
            step_seconds,
            bytes,
        } = history.until(86_400.0);
        assert_eq!(bytes.len(), (86_400.0 / step_seconds) as usize + 1);
        assert!((MAX_STEPS / 2..=MAX_STEPS).contains(&bytes.len()));
        assert_eq!((bytes[0], bytes[1], bytes[bytes.len() - 1]), (900, 20, 20));
    }
}
