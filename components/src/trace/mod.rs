//! A bounded timeline of host threads and GPU streams, saved beside the profile for Perfetto.
//!
//! An event takes 48 bytes, and twice that during a save. Beyond the limit the profile gets the warning
//! `trace_full`, and the regions around the kept events stay whole. The trace is saved whenever the profile
//! is. The settings that reshape the tree do not apply to it.

mod chrome;
mod timeline;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use kroof_core::component::{
    Call, Component, Context, Descriptor, End, Event, Opened, PathId, Probe, Report, Timing,
};
use kroof_core::files::write_atomically;
use kroof_core::lock;
use kroof_core::profile::{Kind, Warning};
use kroof_core::settings::{Form, Setting};
use kroof_core::warnings::Warnings;
use kroof_process::{clocks::monotonic as now, threads};

use crate::gpu::{self, timeline::Interval, timeline::Watcher};
use timeline::{OPEN, Span, Timeline, Track};

const MAX_EVENTS: Setting = Setting {
    name: "KROOF_TRACE_MAX_EVENTS",
    form: Form::Number { min: 1.0, max: 1e8 },
    default: "250000",
    help: "How many host events, and how many GPU events, the trace keeps; later ones are only counted",
};

pub(crate) static DESCRIPTOR: Descriptor = Descriptor {
    settings: &[MAX_EVENTS],
    ..Descriptor::new(
        "trace",
        "A timeline of host threads and GPU streams, for Perfetto",
        open,
    )
};

fn open(context: &Context) -> Opened {
    let limit = context.settings.number(&MAX_EVENTS).unwrap_or_default() as usize;
    let shared = Arc::new(Shared {
        timeline: Mutex::new(Timeline::with_limit(limit)),
        sections: Mutex::default(),
    });
    gpu::timeline::watch(Arc::downgrade(&shared) as Weak<dyn Watcher>);
    let program = std::env::args_os()
        .next()
        .map(PathBuf::from)
        .unwrap_or_default();
    let mut process = program
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    if let Some(rank) = context.job.rank {
        process += &format!(" rank {rank}");
    }
    Ok(Box::new(Trace {
        shared,
        warnings: Arc::clone(&context.warnings),
        process,
        limit,
        start: now(),
    }))
}

struct Shared {
    timeline: Mutex<Timeline>,
    /// The span of each running section.
    sections: Mutex<HashMap<u32, usize>>,
}

impl Watcher for Shared {
    fn interval(&self, work: &Interval) {
        let track = Track::Stream {
            device: work.device as u16,
            stream: work.stream,
        };
        let kind = if work.bytes.is_some() {
            Kind::GpuCopy
        } else {
            Kind::GpuKernel
        };
        let span = Span {
            bytes: work.bytes.unwrap_or(0),
            ..Span::new(track, kind, work.start, work.end)
        };
        lock(&self.timeline).add_launched(span, work.name, work.path);
    }
}

struct Trace {
    shared: Arc<Shared>,
    warnings: Arc<Warnings>,
    process: String,
    limit: usize,
    start: u64,
}

impl Trace {
    fn warning(&self, timeline: &Timeline) -> Option<Warning> {
        let message = format!(
            "the trace reached its limit of {} events after {:.3} s, and leaves out the later ones; raise {}",
            self.limit,
            timeline.first_drop?.saturating_sub(self.start) as f64 * 1e-9,
            MAX_EVENTS.name
        );
        Some(Warning {
            code: "trace_full".into(),
            count: timeline.dropped,
            message,
        })
    }
}

impl Component for Trace {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        Some(Box::new(TraceProbe {
            shared: Arc::clone(&self.shared),
            track: Track::Thread(threads::current() as u32),
            open: Vec::new(),
        }))
    }

    fn stop(&self) {
        let warning = self.warning(&lock(&self.shared.timeline));
        if let Some(warning) = warning {
            self.warnings.announce(&warning.message);
        }
    }

    fn report(&self, report: &mut Report) {
        let timeline = lock(&self.shared.timeline);
        report.note(format!(
            "{} events kept, {} dropped; Perfetto opens the trace-*.json beside the profile",
            timeline.spans.len(),
            timeline.dropped
        ));
        report.profile.warnings.extend(self.warning(&timeline));
    }

    fn save_beside(&self, profile: &Path) -> io::Result<Vec<PathBuf>> {
        let profile_name = profile.file_name().unwrap_or_default().to_string_lossy();
        let name = format!("trace{}", profile_name.trim_start_matches("profile"));
        let path = profile.with_file_name(name);
        // A copy, so that the program does not wait for the disk.
        let timeline = lock(&self.shared.timeline).clone();
        let heading = chrome::Heading {
            process: &self.process,
            pid: std::process::id(),
            start: self.start,
            now: now(),
        };
        write_atomically(&path, |mut file| {
            chrome::write(&mut file, &timeline, &heading)
        })?;
        Ok(vec![path])
    }
}

struct TraceProbe {
    shared: Arc<Shared>,
    track: Track,
    /// The span of each open call. It is taken at the beginning, so that a full trace keeps the
    /// regions around the kernels that it has.
    open: Vec<Option<usize>>,
}

impl Probe for TraceProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        let span = Span {
            bytes: call.copy.map_or(0, |copy| copy.bytes),
            ..Span::new(self.track, call.kind, now(), OPEN)
        };
        self.open
            .push(lock(&self.shared.timeline).add_call(span, call.label, call.path));
        Timing::Native
    }

    fn exit(&mut self, end: &End) {
        if let Some(index) = self.open.pop().flatten() {
            let time = now();
            let span = &mut lock(&self.shared.timeline).spans[index];
            (span.end, span.disturbed, span.abandoned) = (time, end.disturbed, end.abandoned);
        }
    }

    fn event(&mut self, _path: PathId, event: &Event) {
        match *event {
            Event::Mark { label } => {
                let time = now();
                lock(&self.shared.timeline)
                    .add(Span::new(self.track, Kind::Mark, time, time), label);
            }
            Event::Section { label, id, started } => {
                let (mut sections, mut timeline) =
                    (lock(&self.shared.sections), lock(&self.shared.timeline));
                if let Some(index) = sections.remove(&id) {
                    timeline.spans[index].end = now();
                }
                if started {
                    let span = Span::new(Track::Sections, Kind::Section, now(), OPEN);
                    sections.extend(timeline.add(span, label).map(|index| (id, index)));
                }
            }
            Event::Allocate { .. } | Event::Free { .. } => {}
        }
    }
}
