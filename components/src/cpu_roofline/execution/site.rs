//! What the traced accesses of one instruction did in one call.

use std::ops::Range;

use kroof_core::profile::Access;

use super::footprints::Footprints;
use super::strides::Strides;

/// The counts that depend on what the cache held.
#[derive(Clone, Copy, Default)]
pub struct Misses {
    /// Executions of the instruction, and its accesses.
    pub runs: u64,
    pub accesses: u64,
    pub l1: u64,
    pub scattered: u64,
}

#[derive(Default)]
pub struct Use {
    view: usize,
    pub read: u64,
    pub written: u64,
    /// While the cache was cold, and once it was warm.
    pub new_lines: [u64; 2],
}

#[derive(Default)]
pub struct Site {
    /// The instruction's address in the process.
    pub address: u64,
    pub is_data: bool,
    /// How often it ran in the whole call.
    pub executions: f64,
    /// Its last access: the burst, the run of a block, the address, the size, and whether it stored.
    pub last: (u32, u64, u64, u32, bool),
    pub strides: Strides,
    /// While the cache was cold, and once it was warm.
    pub misses: [Misses; 2],
    pub shared: u64,
    pub falsely_shared: u64,
    /// The site of the store that its loads most often read, and by how many that leads.
    forwarded: (usize, u64),
    uses: Vec<Use>,
    /// The addresses for which one of the `uses` holds.
    current: (Range<u64>, usize),
}

impl Site {
    /// The View at `address`, and what this instruction has done with it.
    #[inline]
    pub fn use_at(&mut self, address: u64, footprints: &mut Footprints) -> (usize, &mut Use) {
        if !self.current.0.contains(&address) {
            let (range, view) = footprints.find(address);
            let known = self.uses.iter().position(|it| it.view == view);
            self.current = (range, known.unwrap_or(self.uses.len()));
            self.uses.extend(known.is_none().then(|| Use {
                view,
                ..Use::default()
            }));
        }
        let of_view = &mut self.uses[self.current.1];
        (of_view.view, of_view)
    }

    /// The View of its last access.
    pub fn view(&self) -> Option<usize> {
        self.uses.get(self.current.1).map(|it| it.view)
    }

    /// Notes a load that read what the site `store` had just written.
    pub fn forward_from(&mut self, store: usize) {
        let (leader, lead) = &mut self.forwarded;
        match *leader == store || *lead == 0 {
            true => (*leader, *lead) = (store, *lead + 1),
            false => *lead -= 1,
        }
    }

    fn traced(&self) -> u64 {
        self.misses[0].accesses + self.misses[1].accesses
    }

    /// The site of the store that most of its loads read.
    pub fn forwarded_from(&self) -> Option<usize> {
        (2 * self.forwarded.1 > self.traced()).then_some(self.forwarded.0)
    }

    /// Its summary. It also tells `footprints` how many lines it reaches in the whole call.
    pub fn finish(&self, footprints: &mut Footprints) -> Access {
        let (traced, (stride, at_stride)) = (self.traced(), self.strides.most_common());
        let [cold, warm] = self.misses;
        let phase = usize::from(warm.runs > 0 && warm.accesses > cold.accesses / 4);
        let misses = self.misses[phase];
        let scaled =
            |count: u64| (count as f64 * traced as f64 / misses.accesses as f64).round() as u64;
        let mut access = Access {
            traced,
            stride,
            at_stride,
            l1_misses: scaled(misses.l1),
            scattered: scaled(misses.scattered),
            shared: self.shared,
            falsely_shared: self.falsely_shared,
            ..Access::default()
        };
        for Use {
            view,
            read,
            written,
            new_lines,
        } in &self.uses
        {
            access.new_lines += scaled(new_lines[phase]);
            footprints.extrapolate(
                *view,
                self.executions * new_lines[phase] as f64 / misses.runs as f64,
            );
            for (sums, &bytes) in [(&mut access.read, read), (&mut access.written, written)] {
                sums.extend((bytes > 0).then(|| (footprints.label(*view), bytes)));
            }
        }
        access
    }
}
