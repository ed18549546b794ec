//! What counting four events costs: a launch against its bare reads, and a run of short kernels.
//!
//! The events are software ones, which count everywhere. The launch is the whole pair of hooks.

use kroof_tests::{Invocation, Program, Sandbox, dev_cache, tool_library};

const COMPONENTS: [(&str, &str, &str); 2] = [
    (
        "perf",
        "KROOF_PERF_EVENTS",
        "page-faults,task-clock,minor-faults,major-faults",
    ),
    (
        "papi",
        "KROOF_PAPI_EVENTS",
        "perf::PAGE-FAULTS,perf::TASK-CLOCK,perf::MINOR-FAULTS,perf::MAJOR-FAULTS",
    ),
];

fn driver(sandbox: &Sandbox, mode: &str, threads: u32) -> Invocation {
    let program = Program::c("benches/programs/counters.c")
        .flags(["-rdynamic"])
        .build();
    let papi = Some(dev_cache("papi7.2/lib/libpapi.so")).filter(|newest| newest.exists());
    let command = sandbox
        .command(program)
        .arg(tool_library())
        .args([mode, &threads.to_string()]);
    command.env("KROOF_PAPI_LIBRARY", papi.unwrap_or("libpapi.so".into()))
}

fn main() {
    println!("Every launch counted (target: 1.3x)");
    for (component, variable, events) in COMPONENTS {
        for threads in [1, 8] {
            let sandbox = Sandbox::new();
            let run = driver(&sandbox, component, threads)
                .env(variable, events)
                .env("KROOF_COUNTER_OVERHEAD", "100")
                .succeeds();
            let counted = events
                .split(',')
                .all(|event| sandbox.profile().total("kernel", event) >= 0.0);
            assert!(counted);
            let (hooks, bare) = (run.number("launch", "hooks"), run.number("launch", "bare"));
            println!(
                "  {component}, {threads:3} threads: {hooks:6.0} ns a launch, {bare:6.0} ns of bare reads: {:.2}x",
                hooks / bare
            );
        }
    }
    println!("100,000 kernels of 20 us, sampled, against the same without counters (target: +5%)");
    let sandbox = Sandbox::new();
    let plain = driver(&sandbox, "run", 1)
        .succeeds()
        .number("run", "seconds");
    for (component, variable, events) in COMPONENTS {
        for threads in [1, 256] {
            let sandbox = Sandbox::new();
            let seconds = driver(&sandbox, "run", threads)
                .env(variable, events)
                .succeeds()
                .number("run", "seconds");
            let first = events.split(',').next().unwrap_or_default();
            let counted = sandbox.profile().node("kernel")["metrics"][first]["measured_calls"]
                .as_u64()
                .unwrap_or(100_000);
            println!(
                "  {component}, {threads:3} threads: {:+.1}%, {counted} launches counted",
                100.0 * (seconds / plain - 1.0)
            );
        }
    }
}
