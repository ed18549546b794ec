//! Kokkos's allocations and copies, with the page faults and context switches of each call.
//!
//! Addresses are only compared, never read: they may be a device's.

mod copy;
mod history;
mod resident;
mod space;

pub(crate) use resident::DESCRIPTOR as RSS;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use kroof_core::component::{
    Call, Component, Context, Descriptor, End, Event, Metered, Opened, PathId, PerPath, Probe,
    Report, Timing,
};
use kroof_core::lock;
use kroof_core::profile::{DeepCopies, Memory, Metric};

use crate::usage::Interruptions;
use copy::OpenCopy;
use resident::Resident;
use space::Space;

pub(crate) static DESCRIPTOR: Descriptor = Descriptor::new(
    "memory",
    "Views and peaks by memory space, leaks, deep copies, page faults and context switches",
    open,
)
.self_contained();

/// Kokkos has a dozen memory spaces; names beyond this many are left out, with a warning.
const MAX_SPACES: usize = 16;
/// What [`Books::paths`] holds for each path.
const METRICS: [&str; 3] = ["allocations", "allocated_bytes", "copied_bytes"];

fn open(context: &Context) -> Opened {
    let shared = Shared {
        context: context.clone(),
        started: Instant::now(),
        books: Mutex::default(),
    };
    Ok(Box::new(MemoryComponent {
        shared: Arc::new(shared),
        interruptions: Metered::new(Interruptions, context),
    }))
}

struct Shared {
    context: Context,
    started: Instant,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    spaces: Vec<Space>,
    copies: Vec<DeepCopies>,
    paths: PerPath<[u64; 3]>,
    unmatched_frees: u64,
}

impl Books {
    fn charge(&mut self, path: PathId, amounts: [u64; 3]) {
        for (sum, amount) in self.paths.entry(path).iter_mut().zip(amounts) {
            *sum = sum.saturating_add(amount);
        }
    }
}

impl Shared {
    fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// The item of `list` that `is_it` accepts, made on first use while there is room.
    fn entry<'a, T>(
        &self,
        list: &'a mut Vec<T>,
        limit: usize,
        is_it: impl Fn(&T) -> bool,
        new: impl FnOnce() -> T,
    ) -> Option<&'a mut T> {
        let index = list.iter().position(is_it).unwrap_or(list.len());
        if index == limit {
            let message = || {
                format!(
                    "the program names over {MAX_SPACES} memory spaces; the later ones are left out of the memory figures"
                )
            };
            self.context
                .warnings
                .count("too_many_memory_spaces", message);
        } else if index == list.len() {
            list.push(new());
        }
        list.get_mut(index)
    }

    fn allocate(&self, path: PathId, name: &str, label: &str, address: usize, bytes: u64) {
        let books = &mut *lock(&self.books);
        books.charge(path, [1, bytes, 0]);
        if let Some(space) = self.entry(
            &mut books.spaces,
            MAX_SPACES,
            |space| space.name == name,
            || Space::new(name),
        ) {
            space.allocate(path, label, address, bytes, self.seconds());
        }
    }

    fn free(&self, name: &str, address: usize, bytes: u64) {
        let books = &mut *lock(&self.books);
        let space = books.spaces.iter_mut().find(|space| space.name == name);
        let matched = space.is_some_and(|space| space.free(address, bytes, self.seconds()));
        books.unmatched_frees += u64::from(!matched);
    }

    fn copied(&self, path: PathId, copy: &DeepCopies) {
        let books = &mut *lock(&self.books);
        books.charge(path, [0, 0, copy.bytes]);
        let same_way = |known: &DeepCopies| known.from == copy.from && known.to == copy.to;
        let new = || DeepCopies {
            from: copy.from.clone(),
            to: copy.to.clone(),
            ..DeepCopies::default()
        };
        if let Some(direction) = self.entry(
            &mut books.copies,
            MAX_SPACES * (MAX_SPACES + 1),
            same_way,
            new,
        ) {
            direction.absorb(copy);
        }
    }
}

struct MemoryComponent {
    shared: Arc<Shared>,
    interruptions: Metered<Interruptions, 4>,
}

impl Component for MemoryComponent {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        let interruptions = self.interruptions.probe()?;
        Some(Box::new(MemoryProbe {
            shared: Arc::clone(&self.shared),
            interruptions,
            copy: None,
        }))
    }

    fn report(&self, report: &mut Report) {
        self.interruptions.report(report);
        let peak_rss = Resident::read().map(|resident| resident.peak);
        let books = lock(&self.shared.books);
        for (index, name) in METRICS.into_iter().enumerate() {
            report.set(PathId::ROOT, name, Metric::of_total(0.0));
            for (path, sums) in books.paths.iter().filter(|entry| entry.1[index] > 0) {
                report.set(path, name, Metric::of_total(sums[index] as f64));
            }
            report.sum_up(name);
        }
        let (seconds, rank) = (self.shared.seconds(), self.shared.context.job.rank);
        let spaces = books
            .spaces
            .iter()
            .map(|space| space.summary(seconds, rank, &|path| report.labels(path)))
            .collect();
        report.profile.memory = Some(Memory {
            peak_rss,
            spaces,
            copies: books.copies.clone(),
            unmatched_frees: books.unmatched_frees,
        });
    }
}

struct MemoryProbe {
    shared: Arc<Shared>,
    interruptions: Box<dyn Probe>,
    /// The outermost open copy: one inside it moves the same bytes.
    copy: Option<OpenCopy>,
}

impl Probe for MemoryProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        match &mut self.copy {
            Some(copy) => copy.enter(call),
            None => self.copy = call.copy.map(OpenCopy::new),
        }
        self.interruptions.enter(call)
    }

    fn needs_every_call(&self) -> bool {
        false
    }

    fn exit(&mut self, end: &End) {
        self.interruptions.exit(end);
        if let Some(copy) = self.copy.take_if(|copy| copy.exit(end)) {
            self.shared.copied(end.path, &copy.finish(end.seconds));
        }
    }

    fn event(&mut self, path: PathId, event: &Event) {
        match *event {
            Event::Allocate { address: 0, .. } | Event::Free { address: 0, .. } => {}
            Event::Allocate {
                space,
                label,
                address,
                bytes,
            } => self.shared.allocate(path, space, label, address, bytes),
            Event::Free {
                space,
                address,
                bytes,
                ..
            } => self.shared.free(space, address, bytes),
            Event::Mark { .. } | Event::Section { .. } => {}
        }
    }
}
