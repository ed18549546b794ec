//! The launching threads' stacks for each call path, in bounded memory.

use kroof_core::profile::{Address, Stacks, State};
use rustc_hash::FxHashMap;

use super::log::Tag;

const MOST_STACKS: usize = 1 << 15;
/// A stack keeps so many of its innermost frames, and beyond them those where the module changes.
const INNERMOST: usize = 12;

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    tag: Tag,
    is_blocked: bool,
    state: State,
    /// Innermost first.
    frames: Vec<Address>,
}

#[derive(Default)]
pub struct StackSums(FxHashMap<Key, f64>);

fn shorten(frames: &mut Vec<Address>, innermost: usize) {
    let module = |place: usize| frames.get(place).map(|it| it.module);
    let is_kept = |&place: &usize| {
        place < innermost
            || module(place) != module(place - 1)
            || module(place + 1).is_some_and(|it| Some(it) != module(place))
    };
    let kept = (0..frames.len()).filter(is_kept).take(Stacks::MOST_FRAMES);
    *frames = kept.map(|place| frames[place]).collect();
}

impl StackSums {
    pub fn add(
        &mut self,
        tag: Tag,
        (state, is_blocked): (State, bool),
        mut frames: Vec<Address>,
        seconds: f64,
    ) {
        shorten(&mut frames, INNERMOST);
        *self
            .0
            .entry(Key {
                tag,
                is_blocked,
                state,
                frames,
            })
            .or_default() += seconds;
        if self.0.len() > MOST_STACKS {
            self.thin_out();
        }
    }

    /// Halves their number, with no bias: of two rare neighbours, one gets the time of both, by chance.
    fn thin_out(&mut self) {
        let mut all: Vec<_> = self.0.drain().collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut rare = all.split_off(MOST_STACKS / 4);
        rare.sort_by(|a, b| a.0.cmp(&b.0));
        self.0.extend(all);
        let (mut chance, mut rare) = (0.0, rare.into_iter().peekable());
        while let Some((mut key, mut seconds)) = rare.next() {
            let group = (key.tag, key.is_blocked);
            for _ in 0..3 {
                let Some((other, more)) = rare.next_if(|it| (it.0.tag, it.0.is_blocked) == group)
                else {
                    break;
                };
                (chance, seconds) = ((chance + 0.618_034_f64).fract(), seconds + more);
                if chance < more / seconds {
                    key = other;
                }
            }
            self.0.insert(key, seconds);
        }
        // Only very many paths leave this much.
        if self.0.len() > 3 * MOST_STACKS / 4 {
            let mean = self.0.values().sum::<f64>() / self.0.len() as f64;
            self.0.retain(|_, seconds| *seconds > mean);
        }
    }

    /// The stacks of each tag, ready for [`OfTag::scaled`].
    pub fn by_tag(&self) -> FxHashMap<Tag, OfTag<'_>> {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by(|a, b| a.0.cmp(b.0));
        let groups = all.chunk_by(|a, b| a.0.tag == b.0.tag);
        groups
            .map(|group| (group[0].0.tag, OfTag(group.to_vec())))
            .collect()
    }
}

#[derive(Default)]
pub struct OfTag<'a>(Vec<(&'a Key, &'a f64)>);

impl OfTag<'_> {
    /// With the seconds that the thread was `ready` to run, and was `blocked`, which are known better.
    pub fn scaled(&self, [ready, blocked]: [f64; 2]) -> Stacks {
        let of_kind = |(is_blocked, seconds, unknown): (bool, f64, State)| {
            let stacks = self
                .0
                .iter()
                .filter(move |it| it.0.is_blocked == is_blocked);
            let sampled: f64 = stacks.clone().map(|it| it.1).sum();
            let scaled = stacks
                .map(move |&(key, part)| (key.frames.clone(), key.state, part / sampled * seconds));
            scaled.chain((sampled == 0.0).then_some((Vec::new(), unknown, seconds)))
        };
        let kinds = [
            (false, ready, State::Running),
            (true, blocked, State::System),
        ];
        (kinds.into_iter().flat_map(of_kind))
            .filter(|it| it.2 > 0.0)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use kroof_core::profile::ModuleId;

    use super::*;

    #[test]
    fn thinning_keeps_the_time_and_the_share_of_each_module() {
        let mut sums = StackSums::default();
        for offset in 0..10 * MOST_STACKS as u64 {
            let module = ModuleId(u32::from(offset % 10 < 3));
            sums.add(
                Tag::ROOT,
                (State::Running, false),
                vec![Address { module, offset }],
                1.0,
            );
        }
        assert!(sums.0.len() <= MOST_STACKS);
        let stacks = sums.by_tag()[&Tag::ROOT].scaled([1.0, 0.0]);
        let share: f64 = stacks
            .iter()
            .filter(|it| it.0[0].module.0 == 1)
            .map(|it| it.2)
            .sum();
        assert!((share - 0.3).abs() < 0.005, "{share}");
    }
}
