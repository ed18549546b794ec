use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use kroof_core::component::{
    Call, Component, Context, DeepCopy, Descriptor, End, Meter, Metered, PathId, Probe, Quantity,
    Report, Space, Timing,
};
use kroof_core::profile::{Kind, NATIVE_TIME, Node, Profile, Status, TOOL_TIME, WALL_TIME};
use kroof_core::recorder::{Clock, Recorder, Run, Snapshot};
use kroof_core::settings::Settings;

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct CountingHeap;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static HEAP: CountingHeap = CountingHeap;

/// Ticks of a second that pass only when a test says so.
pub struct TestClock;

impl Clock for TestClock {
    fn now(&self) -> u64 {
        NOW.get()
    }

    fn seconds_per_tick(&self) -> f64 {
        1.0
    }
}

impl Meter<1> for TestClock {
    const QUANTITIES: [Quantity; 1] = [Quantity {
        name: "steps",
        scale: 10.0,
    }];

    fn read(&self) -> [u64; 1] {
        [NOW.get()]
    }
}

pub fn pass(seconds: u64) {
    NOW.set(NOW.get() + seconds);
}

/// Takes a second to enter a call, slows the first one, and panics on the label `bad`.
struct Clumsy(u32);

impl Component for Clumsy {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        Some(Box::new(Self(0)))
    }

    fn report(&self, report: &mut Report) {
        report.note("it reported");
    }
}

impl Probe for Clumsy {
    fn enter(&mut self, call: &Call) -> Timing {
        assert!(call.label != "bad", "a planted fault");
        pass(1);
        self.0 += 1;
        if self.0 == 1 {
            Timing::Disturbed
        } else {
            Timing::Native
        }
    }

    fn exit(&mut self, _end: &End) {}
}

static REGISTRY: &[&Descriptor] = &[
    &Descriptor::new("clumsy", "", |_| Ok(Box::new(Clumsy(0)))),
    &Descriptor::new("stillborn", "", |_| panic!("a planted fault")),
    &Descriptor::new("steps", "", |context| Metered::open(TestClock, context)),
];

fn open(components: &str) -> Arc<Run> {
    open_with("KROOF_COMPONENTS", components)
}

pub fn open_with(variable: &str, value: &str) -> Arc<Run> {
    let settings = Arc::new(Settings::from_variables([(variable, value)], REGISTRY));
    Arc::new(Run::open(
        Context {
            settings,
            ..Context::default()
        },
        REGISTRY,
        "app",
    ))
}

pub fn kernel(recorder: &mut Recorder<TestClock>, label: &str, seconds: u64) {
    let id = recorder.begin(Kind::ParallelFor, label.as_bytes(), Space::default());
    pass(seconds);
    recorder.end(id);
}

pub fn profile(run: &Run, recorders: &[&Recorder<TestClock>]) -> Profile {
    let mut snapshot = Snapshot::new(&TestClock, 0);
    recorders.iter().for_each(|recorder| snapshot.add(recorder));
    snapshot.finish(run, NOW.get(), |_| {})
}

pub fn total_and_self(node: &Node, metric: &str) -> (f64, f64) {
    let metric = &node.metrics[metric];
    (metric.total.unwrap(), metric.exclusive.unwrap())
}

#[test]
fn times_are_exact_and_open_calls_count_so_far() {
    let run = open("steps");
    let mut recorder = Recorder::new(Arc::clone(&run), TestClock);
    pass(1);
    recorder.push_region(b"open".as_slice());
    kernel(&mut recorder, "k", 2);
    pass(4);
    kernel(&mut recorder, "k", 8);
    let profile = profile(&run, &[&recorder]);
    let nodes: Vec<_> = profile.tree.walk().collect();
    assert_eq!(
        nodes
            .iter()
            .map(|node| total_and_self(node, WALL_TIME))
            .collect::<Vec<_>>(),
        [(15.0, 1.0), (14.0, 4.0), (10.0, 10.0)]
    );
    assert_eq!(
        nodes
            .iter()
            .map(|node| total_and_self(node, "steps"))
            .collect::<Vec<_>>(),
        [(150.0, 10.0), (140.0, 40.0), (100.0, 100.0)]
    );
    let time = &nodes[2].metrics[WALL_TIME];
    assert_eq!(
        [time.min, time.max, time.mean, time.stddev],
        [2.0, 8.0, 5.0, 3.0].map(Some)
    );
    assert_eq!(profile.running, [["open"]]);
}

#[test]
fn overlapping_threads_share_a_process_wide_count() {
    let run = open("steps");
    let [mut first, mut second] = [(); 2].map(|()| Recorder::new(Arc::clone(&run), TestClock));
    let id = first.begin(Kind::ParallelFor, b"a".as_slice(), Space::default());
    kernel(&mut second, "b", 4);
    first.end(id);
    let profile = profile(&run, &[&first, &second]);
    assert_eq!(profile.tree.children.len(), 2);
    assert!(
        profile.tree.metrics["steps"]
            .reason
            .as_ref()
            .is_some_and(|reason| reason.contains("`self` is an estimate"))
    );
    for node in &profile.tree.children {
        assert_eq!(
            (node.total("steps"), node.metrics["steps"].estimate),
            (Some(20.0), true)
        );
    }
}

#[test]
fn what_the_tool_took_is_kept_apart() {
    let run = open("clumsy");
    let mut recorder = Recorder::new(Arc::clone(&run), TestClock);
    [30, 10, 10]
        .into_iter()
        .for_each(|seconds| kernel(&mut recorder, "k", seconds));
    let root = profile(&run, &[&recorder]).tree;
    let node = &root.children[0];
    assert_eq!(
        (
            node.total(WALL_TIME),
            node.metrics[WALL_TIME].measured_calls
        ),
        (Some(50.0), None)
    );
    assert_eq!(
        (
            node.metrics[NATIVE_TIME].mean,
            node.metrics[NATIVE_TIME].measured_calls
        ),
        (Some(10.0), Some(2))
    );
    assert_eq!(
        (node.tool_seconds(), total_and_self(&root, TOOL_TIME)),
        (20.0, (23.0, 3.0))
    );
}

#[test]
fn a_wait_for_the_programs_own_work_is_not_the_tools_time() {
    let run = open("clumsy");
    let mut recorder = Recorder::new(Arc::clone(&run), TestClock);
    recorder.push_region(b"r".as_slice());
    (0..4).for_each(|_| kernel(&mut recorder, "k", 10));
    let mut snapshot = Snapshot::new(&TestClock, 0);
    snapshot.add(&recorder);
    let root = snapshot
        .finish(&run, NOW.get(), |report| {
            report.refund_tool_time(PathId(1), 3.0)
        })
        .tree;
    assert_eq!(
        [&root, &root.children[0]].map(|node| total_and_self(node, TOOL_TIME)),
        [(2.0, 1.0), (1.0, 1.0)]
    );
}

#[test]
fn a_component_that_panics_is_switched_off_and_the_others_go_on() {
    let run = open("clumsy stillborn steps");
    let mut recorder = Recorder::new(Arc::clone(&run), TestClock);
    ["good", "bad", "good"]
        .into_iter()
        .for_each(|label| kernel(&mut recorder, label, 5));
    let profile = profile(&run, &[&recorder]);
    let statuses: Vec<_> = profile
        .components
        .iter()
        .map(|component| (component.status, component.notes.len()))
        .collect();
    assert_eq!(
        statuses,
        [
            (Status::Failed, 0),
            (Status::Unavailable, 0),
            (Status::Active, 0)
        ]
    );
    assert!(
        profile.components[0]
            .reason
            .as_ref()
            .unwrap()
            .contains("a planted fault")
    );
    assert_eq!(profile.tree.children[0].total("steps"), Some(100.0));
}

#[test]
fn steady_state_events_allocate_nothing() {
    let labels: Vec<_> = (0..100).map(|number| format!("kernel {number}")).collect();
    let copy = DeepCopy {
        to_space: "Cuda",
        to_label: "a",
        from_space: "Host",
        from_label: "b",
        bytes: 8,
        aliased: false,
    };
    for components in ["", "steps"] {
        let run = open(components);
        let section = run.create_section(b"section");
        let mut recorder = Recorder::new(run, TestClock);
        // Each stride gives another order, so that guesses fail too.
        let mut allocations_in_round = |stride: usize| {
            let before = ALLOCATIONS.get();
            recorder.push_region(b"region".as_slice());
            recorder.switch_section(section, true);
            (0..100).for_each(|step| {
                kernel(
                    &mut recorder,
                    &labels[step * stride % 100],
                    stride.pow(4) as u64,
                )
            });
            recorder.begin_deep_copy(&copy);
            recorder.end_deep_copy();
            recorder.mark(b"mark".as_slice());
            recorder.switch_section(section, false);
            recorder.pop_region();
            ALLOCATIONS.get() - before
        };
        assert!(allocations_in_round(1) > 100);
        assert_eq!((1..200).map(allocations_in_round).sum::<u64>(), 0);
    }
}
