//! What the tool library costs, against no tool, an empty tool, the clocks and any peers.
//!
//! Usage: `overhead [PART]... [NAME=PATH [VARIABLE:VALUE]...]...`
//!
//! The parts are `hooks`, `kokkos`, `components`, `start` and `memory`; all by default. Each
//! `NAME=PATH` is a peer's library, and the variables after it are set for that peer alone. Every
//! round runs each tool in turn, and a figure is the least of its rounds, or for a slowdown their median.

mod contest;

use contest::{Contest, Role, Tool};
use kroof_benches::median;
use kroof_tests::{Invocation, Kokkos, Program, Sandbox};

/// A name, then the labels, their length, the depth of regions and the threads.
const PATTERNS: [(&str, [u64; 4]); 6] = [
    ("1 short label", [1, 4, 0, 1]),
    ("100 labels of 60 characters, 4 deep", [100, 60, 4, 1]),
    ("10 labels of 300 characters", [10, 300, 0, 1]),
    ("1,000 labels of 60 characters", [1000, 60, 4, 1]),
    ("10,000 labels of 60 characters", [10_000, 60, 4, 1]),
    ("1 short label, 8 threads", [1, 4, 0, 8]),
];
const ONE_LABEL: [u64; 4] = PATTERNS[0].1;

const COMPONENTS: [(&str, &str, &str); 7] = [
    ("cpu_clock", "KROOF_COMPONENTS", "cpu_clock"),
    ("memory", "KROOF_COMPONENTS", "memory"),
    ("trace", "KROOF_COMPONENTS", "trace"),
    ("cpu_roofline", "KROOF_COMPONENTS", "cpu_roofline"),
    ("perf", "KROOF_PERF_EVENTS", "page-faults"),
    ("papi", "KROOF_PAPI_EVENTS", "perf::PAGE-FAULTS"),
    ("fences on", "KROOF_FENCE", "on"),
];

fn main() {
    let (mut parts, mut peers) = (Vec::new(), Vec::<Tool>::new());
    for word in kroof_benches::arguments() {
        match (word.split_once('='), word.split_once(':'), peers.last_mut()) {
            (_, Some((name, value)), Some(peer)) if !name.contains('=') => {
                peer.variables.push((name.into(), value.into()))
            }
            (Some((name, path)), ..) => peers.push(Tool::new(
                name,
                Role::Peer,
                std::fs::canonicalize(path).expect("the peer's library"),
            )),
            _ => parts.push(word),
        }
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|name| name == part);
    let mut tools = vec![
        Tool::floor("empty tool", "0"),
        Tool::floor("2 clock_gettime", "monotonic()"),
    ];
    if cfg!(target_arch = "x86_64") {
        tools.push(Tool::floor("2 rdtsc", "__builtin_ia32_rdtsc()"));
    }
    tools.push(Tool::kroof("kroof"));
    tools.push(Tool {
        variables: vec![("KROOF_TIME_EVERY_CALL".into(), "on".into())],
        ..Tool::kroof("every call")
    });
    tools.extend(peers);

    if wanted("hooks") {
        let contest = Contest::new("Nanoseconds a begin/end pair", &tools);
        for (name, pattern) in PATTERNS {
            contest.row(name, 7, |tool, sandbox| {
                measure(
                    hook_loop(tool, sandbox, 400_000, pattern),
                    "loop",
                    "nanoseconds",
                )
            });
        }
    }
    if wanted("kokkos") {
        through_kokkos(&[&[Tool::none()], &tools[..]].concat());
    }
    if wanted("components") {
        each_component();
    }
    if wanted("start") {
        start_and_finalize();
    }
    if wanted("memory") {
        let tools = [Tool::kroof("kroof")];
        let contest = Contest::new("Peak kB of the process, by launches of 100 labels", &tools);
        for pairs in [1_000_000, 10_000_000, 100_000_000] {
            contest.row(&pairs.to_string(), 1, |tool, sandbox| {
                measure(
                    hook_loop(tool, sandbox, pairs, PATTERNS[1].1),
                    "loop",
                    "peak_kb",
                )
            });
        }
    }
}

/// The figure that the program prints; none if the tool made it crash.
fn measure(command: Invocation, subject: &str, key: &str) -> Option<f64> {
    let run = command.run();
    run.status.success().then(|| run.number(subject, key))
}

fn hook_loop(tool: &Tool, sandbox: &Sandbox, pairs: u64, pattern: [u64; 4]) -> Invocation {
    let program = Program::c("benches/programs/hook_loop.c")
        .flags(["-pthread", "-ldl"])
        .build();
    let numbers = [pairs]
        .into_iter()
        .chain(pattern)
        .map(|number| number.to_string());
    tool.configure(sandbox.command(program))
        .arg(&tool.library)
        .args(numbers)
}

fn empty_kernels(tool: &Tool, sandbox: &Sandbox, kokkos: Kokkos, launches: u32) -> Invocation {
    let program = Program::kokkos(kokkos, "benches/programs/empty_kernel.cpp").build();
    tool.load(kokkos, sandbox.command(program))
        .arg(launches.to_string())
}

fn start_and_finalize() {
    let tools = [Tool::none(), Tool::kroof("kroof")];
    let contest = Contest::new("Kokkos 5: initialize, 10 launches, finalize", &tools);
    for (name, key, scale) in [
        ("milliseconds", "seconds", 1e3),
        ("peak resident MB", "peak_kb", 1.024e-3),
    ] {
        contest.row(name, 30, |tool, sandbox| {
            Some(measure(empty_kernels(tool, sandbox, Kokkos::V5, 1), "launch", key)? * scale)
        });
    }
}

fn through_kokkos(tools: &[Tool]) {
    let contest = Contest::new("Through real Kokkos", tools);
    for (name, kokkos) in [
        ("ns an empty kernel, 3.4 Serial", Kokkos::V3),
        ("ns an empty kernel, 5 OpenMP", Kokkos::V5),
    ] {
        contest.row(name, 7, |tool, sandbox| {
            measure(
                empty_kernels(tool, sandbox, kokkos, 10_000),
                "launch",
                "nanoseconds",
            )
        });
    }
    let solver = Program::tpetra("examples/tpetra_cg.cpp").build();
    for size in [4, 8] {
        let seconds = |tool: &Tool, sandbox: &Sandbox| {
            let command = tool
                .load(Kokkos::V3, sandbox.command(&solver))
                .arg(format!("--size={size}"))
                .arg("--solves=2000");
            measure(command, "solve", "seconds")
        };
        // A shared machine changes speed for seconds at a time, so each run has a plain one beside it.
        let name = format!("% slower, Tpetra CG of {size}^3 unknowns");
        contest.row_by(median, &name, 31, |tool, sandbox| {
            let plain = seconds(&Tool::none(), sandbox)?;
            Some((seconds(tool, sandbox)? / plain - 1.0) * 100.0)
        });
    }
}

fn each_component() {
    let mut tools = vec![Tool::kroof("wall_clock")];
    for (name, variable, value) in COMPONENTS {
        let tool = Tool {
            variables: vec![(variable.into(), value.into())],
            ..Tool::kroof(name)
        };
        let sandbox = Sandbox::new();
        hook_loop(&tool, &sandbox, 10, ONE_LABEL).succeeds();
        let profile = sandbox.profile();
        match profile["components"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|component| component["status"] != "active")
        {
            Some(component) => println!("{name} is left out: {}", component["reason"]),
            None => tools.push(tool),
        }
    }
    let contest = Contest::new("Nanoseconds a pair, by component", &tools);
    let least = contest.row("1 short label", 5, |tool, sandbox| {
        measure(
            hook_loop(tool, sandbox, 100_000, ONE_LABEL),
            "loop",
            "nanoseconds",
        )
    });
    contest.print(
        "  added",
        &least
            .iter()
            .map(|each| Some((*each)? - least[0]?))
            .collect::<Vec<_>>(),
    );
}
