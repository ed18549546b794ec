//! Turns a launching thread's moments into stacks.

use kroof_core::profile::{Address, State};
use kroof_instruction_counter::origin_of;
use kroof_process::unwind::{Snapshot, Unwinder};

use super::activity::Moment;
use super::places::Places;

#[derive(Default)]
pub struct Callers(Unwinder);

impl Callers {
    /// The frames of each of `moments`, innermost first; none for one in the counter's own code.
    pub fn of(&mut self, moments: &mut [Moment], places: &mut Places) -> Vec<Option<Vec<Address>>> {
        let frames = |moment: &mut Moment| match &mut moment.snapshot {
            Some(snapshot) => self.frames(snapshot, moment.time, places),
            None => Some(Vec::new()),
        };
        let mut all: Vec<_> = moments.iter_mut().map(frames).collect();
        // Time that no sample saw is put down to the calls that were open both before and after it.
        let is_seen = |place: &usize| moments[*place].state == State::Running;
        for place in (0..moments.len()).filter(|&it| moments[it].state == State::Beneath) {
            let around = [
                (0..place).rfind(is_seen),
                (place..moments.len()).find(is_seen),
            ];
            if let [Some(Some(before)), Some(Some(after))] = around.map(|it| it.map(|it| &all[it]))
            {
                all[place] = Some(common_calls(before, after));
            }
        }
        all
    }

    fn frames(
        &mut self,
        snapshot: &mut Snapshot,
        time: u64,
        places: &mut Places,
    ) -> Option<Vec<Address>> {
        snapshot.instruction = origin_of(snapshot.instruction)?;
        let innermost = places.of(snapshot.instruction, time);
        let calls = self
            .0
            .frames(snapshot, |address| places.modules.image(address));
        let calls = calls
            .into_iter()
            .skip(1)
            .map_while(|address| places.of(address, time));
        Some(innermost.into_iter().chain(calls).collect())
    }
}

/// From the innermost call that both stacks have, outward.
fn common_calls(a: &[Address], b: &[Address]) -> Vec<Address> {
    let calls = |frames| <[Address]>::get(frames, 1..).unwrap_or_default();
    let (a, b) = (calls(a), calls(b));
    let is_common = |rest: &&[Address]| {
        let place = b.iter().position(|it| *it == rest[0]);
        place.is_some_and(|place| rest.iter().zip(&b[place..]).all(|(a, b)| a == b))
    };
    (0..a.len())
        .map(|place| &a[place..])
        .find(is_common)
        .unwrap_or_default()
        .to_vec()
}
