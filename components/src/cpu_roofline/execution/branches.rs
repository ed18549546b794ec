//! A branch predictor, to tell the branches that follow a pattern from those that do not.
//!
//! Each branch is given the best of four guesses: its usual outcome, and what followed the last
//! time after the same run of outcomes, the same own history, or the same history of all branches.

const ENTRIES: usize = 1 << 12;
/// A branch is judged only once it has run this often.
const LEARNING: u64 = 48;

#[derive(Clone, Copy, Default)]
struct Entry {
    tag: u32,
    outcome: u32,
    confidence: u8,
}

impl Entry {
    fn learn(&mut self, outcome: u32) {
        match (self.outcome == outcome, self.confidence) {
            (true, confidence) => self.confidence = (confidence + 1).min(3),
            (false, 0) => self.outcome = outcome,
            (false, _) => self.confidence -= 1,
        }
    }
}

/// The end of one block.
#[derive(Default)]
pub struct Branch {
    pub runs: u64,
    usual: Entry,
    last: u32,
    repeats: u64,
    /// A bit for each time that the outcome changed.
    history: u64,
    varies: bool,
    misses: [u64; 4],
}

impl Branch {
    /// How many of its runs were mispredicted.
    pub fn misses(&self) -> u64 {
        let least = self.misses.iter().min().copied().unwrap_or(0);
        least * self.runs / self.runs.saturating_sub(LEARNING).max(1)
    }
}

pub struct Predictor {
    tables: Vec<[Entry; 3]>,
    history: u64,
}

impl Predictor {
    pub fn new() -> Self {
        Self {
            tables: vec![Default::default(); ENTRIES],
            history: 0,
        }
    }

    /// The `branch` of the block at `address` goes to `destination`.
    pub fn run(&mut self, branch: &mut Branch, address: u64, destination: u64) {
        let outcome = destination as u32;
        let has_changed = branch.runs > 0 && outcome != branch.last;
        branch.runs += 1;
        branch.varies |= has_changed;
        if branch.varies {
            let last = u64::from(branch.last) << 32;
            let contexts = [
                last | branch.repeats,
                last | branch.history & 0xfff,
                self.history & 0xfffff,
            ];
            let is_judged = u64::from(branch.runs > LEARNING);
            branch.misses[3] += is_judged * u64::from(branch.usual.outcome != outcome);
            for (table, context) in contexts.into_iter().enumerate() {
                let hash = mix(mix(address) ^ context);
                let (tag, entry) = (
                    hash as u32,
                    &mut self.tables[(hash >> 40) as usize % ENTRIES][table],
                );
                if entry.tag != tag {
                    *entry = Entry {
                        tag,
                        ..Entry::default()
                    };
                }
                let guess = if entry.confidence > 0 {
                    &*entry
                } else {
                    &branch.usual
                };
                branch.misses[table] += is_judged * u64::from(guess.outcome != outcome);
                entry.learn(outcome);
            }
            self.history = self.history << 2 ^ mix(destination) >> 58;
        }
        branch.usual.learn(outcome);
        branch.repeats = if has_changed { 0 } else { branch.repeats + 1 };
        (branch.last, branch.history) = (outcome, branch.history << 1 | u64::from(has_changed));
    }
}

fn mix(value: u64) -> u64 {
    let product = value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn miss_rate(is_taken: impl Fn(u64) -> bool) -> f64 {
        let (mut predictor, mut branch) = (Predictor::new(), Branch::default());
        for run in 0..20_000 {
            predictor.run(
                &mut branch,
                0x1000,
                if is_taken(run) { 0x2000 } else { 0x1010 },
            );
        }
        branch.misses() as f64 / 20_000.0
    }

    #[test]
    fn patterns_and_loop_ends_are_learnt_and_chance_is_not() {
        assert!(miss_rate(|run| run % 7 < 3 || run % 7 == 5) < 0.001);
        assert!(miss_rate(|run| run % 27 != 0) < 0.001);
        let chance = |percent| miss_rate(|run| mix(mix(run)) % 100 < percent);
        assert!((0.45..0.55).contains(&chance(50)));
        assert!((0.04..0.07).contains(&chance(5)));
    }
}
