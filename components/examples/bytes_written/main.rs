//! Runs the example component under a recorder, without Kokkos: `cargo run --example bytes_written`.

mod component;

use std::sync::Arc;
use std::time::Instant;

use kroof_core::component::Context;
use kroof_core::profile::Profile;
use kroof_core::recorder::{Clock, Recorder, Run, Snapshot};
use kroof_core::settings::Settings;

#[derive(Clone, Copy)]
struct Stopwatch(Instant);

impl Clock for Stopwatch {
    fn now(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }

    fn seconds_per_tick(&self) -> f64 {
        1e-9
    }
}

fn profile_a_write(bytes: usize) -> Profile {
    let registry = [&component::DESCRIPTOR];
    let settings = Settings::from_variables([("KROOF_COMPONENTS", "bytes_written")], &registry);
    let run = Arc::new(Run::open(
        Context {
            settings: Arc::new(settings),
            ..Context::default()
        },
        &registry,
        "example",
    ));
    let clock = Stopwatch(Instant::now());
    let mut recorder = Recorder::new(Arc::clone(&run), clock);

    recorder.push_region(b"output".as_slice());
    std::fs::write("/dev/null", vec![0; bytes]).expect("/dev/null takes anything");
    recorder.pop_region();

    let mut snapshot = Snapshot::new(&clock, 0);
    snapshot.add(&recorder);
    snapshot.finish(&run, clock.now(), |_| {})
}

fn main() -> serde_json::Result<()> {
    serde_json::to_writer_pretty(std::io::stdout(), &profile_a_write(1000))
}

#[test]
fn the_region_gets_what_it_wrote() {
    let profile = profile_a_write(1 << 20);
    let written = profile.tree.children[0].total("bytes_written");
    // The test harness may print a line meanwhile.
    let expected = written.map(|bytes| (0.0..1000.0).contains(&(bytes - f64::from(1 << 20))));
    assert_eq!(
        expected,
        std::fs::exists("/proc/self/io").unwrap().then_some(true),
        "{profile:?}"
    );
}
