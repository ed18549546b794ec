//! Typical stretches of a kernel's execution, rebuilt from its counts.
//!
//! Each stretch starts at an instruction that is drawn in proportion to its executions, so all loops
//! get their due. A branch is taken as often as it was in the run, in an even rhythm.

use kroof_core::profile::Operation;

use super::listing::Listing;

const STRETCHES: usize = 24;
/// The instructions of a stretch, of which the first [`LEAD_IN`] only fill the pipeline.
const LENGTH: usize = 1500;
pub(super) const LEAD_IN: usize = 300;

/// Stretches of the steps that `counts`, as their numbers in `listing`.
pub(super) fn stretches(listing: &Listing, counts: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let weight = |number: usize| f64::from(counts(number)) * listing[number].executions;
    let numbers = 0..listing.steps.len();
    let cumulative: Vec<f64> = (numbers.clone())
        .scan(0.0, |sum, number| {
            *sum += weight(number);
            Some(*sum)
        })
        .collect();
    let Some(&all) = cumulative.last().filter(|&&all| all > 0.0) else {
        return Vec::new();
    };
    let draw =
        |part: f64| (cumulative.partition_point(|&sum| sum <= part * all)).min(numbers.end - 1);

    let mut walker = Walker {
        listing,
        rhythm: vec![0.5; listing.steps.len()],
        returns: Vec::new(),
    };
    let stretch = |index: usize| {
        let start = draw((index as f64 + 0.5) / STRETCHES as f64);
        walker.returns.clear();
        let mut steps = vec![start];
        while steps.len() < LENGTH {
            // Where the trail ends, as at the return to an unknown caller, it begins again.
            let next = walker.after(steps[steps.len() - 1]);
            steps.push(next.filter(|&next| counts(next)).unwrap_or(start));
        }
        steps
    };
    (0..STRETCHES).map(stretch).collect()
}

struct Walker<'a> {
    listing: &'a Listing<'a>,
    /// For each branch, how far it is toward being taken again.
    rhythm: Vec<f64>,
    returns: Vec<Option<usize>>,
}

impl Walker<'_> {
    fn after(&mut self, number: usize) -> Option<usize> {
        let step = &self.listing[number];
        match step.operation() {
            Operation::Return => self.returns.pop().unwrap_or_else(|| self.caller(number)),
            Operation::Call if step.target.is_some() => {
                self.returns.push(step.next);
                step.target
            }
            Operation::Jump => step.target.or_else(|| self.returns.pop().flatten()),
            Operation::Branch => {
                let rhythm = &mut self.rhythm[number];
                *rhythm += step.taken;
                let is_taken = *rhythm >= 1.0;
                *rhythm = rhythm.fract();
                match is_taken {
                    true => step.target.or(step.next),
                    false => step.next.or(step.target),
                }
            }
            _ => step.next,
        }
    }

    /// Where the function that ends at `number` most often returns to.
    fn caller(&self, number: usize) -> Option<usize> {
        let symbol = self.listing[number].place.symbol.as_ref()?;
        let calls = self.listing.steps.iter().filter(|step| {
            let callee = step.target.map(|entry| &self.listing[entry]);
            step.operation() == Operation::Call
                && callee.is_some_and(|entry| entry.place.symbol.as_ref() == Some(symbol))
        });
        let most = calls.max_by(|a, b| a.executions.total_cmp(&b.executions));
        most?.next
    }
}
