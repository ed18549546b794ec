//! Apart from the other tests, since the panic hook is the whole process's.

use std::sync::Arc;

use kroof_core::component::{Context, Descriptor};
use kroof_core::recorder::{Clock, Run, Snapshot};
use kroof_core::settings::Settings;

struct Stopped;

impl Clock for Stopped {
    fn now(&self) -> u64 {
        0
    }

    fn seconds_per_tick(&self) -> f64 {
        1.0
    }
}

#[test]
fn the_profile_gives_a_panics_message_and_place_and_counts_those_of_other_threads() {
    let (faulty, line) = (Descriptor::new("a", "", |_| panic!("{}", 6 * 7)), line!());
    let settings = Settings::from_variables([("KROOF_COMPONENTS", "a")], &[&faulty]);
    let context = Context {
        settings: Arc::new(settings),
        ..Context::default()
    };
    kroof_core::panics::record_silently();
    let run = Run::open(context, &[&faulty], "app");
    let helper = std::thread::spawn(|| panic!("on a helper thread")).join();
    drop(std::panic::take_hook());

    let profile = Snapshot::new(&Stopped, 0).finish(&run, 0, |_| {});
    let (warning, reason) = (&profile.warnings[0], profile.components[0].reason.clone());
    assert!(helper.is_err() && reason.unwrap().contains("(42)"));
    assert_eq!((&*warning.code, warning.count), ("internal_error", 2));
    for part in [&format!("{}:{line}:", file!()), "(42)"] {
        assert!(warning.message.contains(part), "{}", warning.message);
    }
}
