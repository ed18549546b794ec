//! The `papi-sys` feature: the PAPI that was linked at build time counts.

#![cfg(all(feature = "papi-sys", target_arch = "x86_64"))]

use kroof_core::component::{PathId, Report};
use kroof_core::profile::Node;
use kroof_counters::{EventPlan, Groups, Interface, Meter};
use kroof_tests::{Program, Sandbox, dev_cache};

const EVENT: &str = "perf::PAGE-FAULTS";
const PAGES: usize = 20_000;

fn touch_new_pages() {
    // SAFETY: the writes are within a new private mapping.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (access, private) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        let memory = libc::mmap(std::ptr::null_mut(), PAGES * page, access, private, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        libc::madvise(memory, PAGES * page, libc::MADV_NOHUGEPAGE);
        (0..PAGES).for_each(|index| memory.cast::<u8>().add(index * page).write_volatile(1));
    }
}

/// PAPI attaches to threads only where there is a PMU, and Debian's libpfm does not know recent CPUs.
#[test]
fn the_linked_papi_counts() {
    let stand_in = Program::c("tests/programs/counters/pmu.c").build_library("libpmu.so");
    let sandbox = Sandbox::new();
    let this_test = sandbox
        .command(std::env::current_exe().unwrap())
        .arg("--ignored");
    let run = this_test
        .env("LD_PRELOAD", stand_in)
        .env("LD_LIBRARY_PATH", dev_cache("papi7.2/lib"));
    run.succeeds().assert_stdout("1 passed");
}

#[test]
#[ignore = "the_linked_papi_counts runs it on the stand-in PMU"]
fn counts_the_page_faults_of_a_later_thread() {
    let plan = EventPlan::new(&Interface::Papi(None), &[EVENT], &Groups::built_in(), true).unwrap();
    // SAFETY: it takes no arguments.
    assert_ne!(
        unsafe { papi_sys::PAPI_is_initialized() },
        0,
        "another PAPI was used"
    );
    assert_eq!(plan.notes(), [""; 0]);
    let meter = Meter::start(plan, 1.0, |_, _| true).unwrap();
    std::thread::spawn(touch_new_pages).join().unwrap();
    meter.stop();
    let mut report = Report::new(vec![(PathId::ROOT, Node::default())]);
    meter.report(&mut report, |report, metric, values| {
        (values.iter()).for_each(|(path, value)| report.set(path, &metric.name, value.clone()));
    });
    let faults = report.finish().tree.total(EVENT).unwrap();
    assert!((faults / PAGES as f64 - 1.0).abs() < 0.01, "{faults}");
}
