//! Seeded random hook sequences against a simple model, and signals at random moments.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use super::*;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

/// What a profile must say: the calls of each path, and the count of each oddity.
#[derive(Debug, Default, PartialEq)]
struct Model {
    calls: BTreeMap<Vec<String>, u64>,
    extra_pops: u64,
    leaked_regions: u64,
    throws: u64,
}

/// Writes one thread's script, and adds what it does to the model.
fn thread_script(random: &mut Random, model: &mut Model) -> String {
    let (mut script, mut regions) = (String::new(), Vec::<String>::new());
    for _ in 0..300 {
        let label = ["a", "b", "ab", "c"][random.below(4)];
        let mut call = |path: &[String], below: &[String]| {
            *model.calls.entry([path, below].concat()).or_default() += 1
        };
        let (command, kind) = [
            ("for", "parallel_for"),
            ("reduce", "parallel_reduce"),
            ("scan", "parallel_scan"),
        ][random.below(3)];
        let kernel = format!("{kind} {label}");
        match random.below(10) {
            0 | 1 if regions.len() < 5 => {
                regions.push(format!("region {label}"));
                call(&regions, &[]);
                script += &format!("push {label} ");
            }
            2 | 3 => {
                model.extra_pops += u64::from(regions.pop().is_none());
                script += "pop ";
            }
            4 if !regions.is_empty() => {
                call(&regions, &[kernel]);
                regions.pop();
                model.throws += 1;
                script += &format!("{command} {label} throw pop ");
            }
            5 => {
                call(&regions, std::slice::from_ref(&kernel));
                call(&regions, &[kernel, "fence f".into()]);
                script += &format!("{command} {label} fence f end end ");
            }
            _ => {
                call(&regions, &[kernel]);
                script += &format!("{command} {label} end ");
            }
        }
    }
    model.leaked_regions += regions.len() as u64;
    script
}

fn collect_calls(node: &Value, path: &mut Vec<String>, calls: &mut BTreeMap<Vec<String>, u64>) {
    for child in children(node) {
        path.push(format!(
            "{} {}",
            child["kind"].as_str().unwrap(),
            child["label"].as_str().unwrap()
        ));
        assert!(
            calls
                .insert(path.clone(), child["calls"].as_u64().unwrap())
                .is_none(),
            "{path:?} is there twice"
        );
        collect_calls(child, path, calls);
        path.pop();
    }
}

#[test]
fn random_sequences_on_several_threads_match_the_model() {
    for seed in 0..24 {
        let (mut random, mut model) = (Random(seed), Model::default());
        let threads: String = (0..1 + seed % 4)
            .map(|_| format!("thread {{ {} }} ", thread_script(&mut random, &mut model)))
            .collect();
        let sandbox = Sandbox::new();
        host(&sandbox, &format!("init {threads} join finalize"))
            .everything(seed % 3 == 0)
            .env("KROOF_CHECKPOINT", "0.01")
            .succeeds();
        let profile = sound(sandbox.profile());
        let mut found = Model {
            calls: BTreeMap::new(),
            extra_pops: warnings(&profile, "unmatched_pop"),
            leaked_regions: warnings(&profile, "unclosed_region"),
            throws: warnings(&profile, "unfinished_call"),
        };
        collect_calls(&profile["tree"], &mut Vec::new(), &mut found.calls);
        assert_eq!(found, model, "seed {seed}");
    }
}

#[test]
fn in_any_order_at_all_no_call_is_lost() {
    for seed in 0..24 {
        let (mut random, mut script, mut open, mut kernels) = (Random(seed), String::new(), 0, 0.0);
        for _ in 0..2000 {
            let words = [
                "for k",
                "scan j",
                "end",
                "throw",
                "end-outer",
                "push r",
                "pop",
                "copy Host",
                "end-copy",
                "end-id 3",
                "mark m",
            ];
            let word = words[random.below(words.len())];
            match word {
                "for k" | "scan j" => (open, kernels) = (open + 1, kernels + 1.0),
                "end" | "throw" | "end-outer" if open < 2 => continue,
                "end" | "throw" | "end-outer" => open -= 1,
                _ => {}
            }
            script += &format!("{word} ");
        }
        let sandbox = Sandbox::new();
        host(&sandbox, &format!("init {script} finalize"))
            .everything(seed % 6 == 0)
            .succeeds();
        let profile = sound(sandbox.profile());
        let recorded = ["k", "j"]
            .iter()
            .flat_map(|label| profile.find(label))
            .map(|node| number(&node["calls"]));
        assert_eq!(recorded.sum::<f64>(), kernels, "seed {seed}");
    }
}

/// `SIGNAL_RUNS=1000` makes it the long version.
#[test]
fn a_signal_at_any_moment_leaves_a_valid_profile() {
    let runs = std::env::var("SIGNAL_RUNS").map_or(40, |runs| runs.parse().expect("a number"));
    let hooks_only = "init say ready thread { repeat 99999999999 { for t# end } } repeat 99999999999 { push r for k end pop }";
    for seed in 0..runs {
        let (mut random, sandbox) = (Random(seed), Sandbox::new());
        let (signal, name) = [
            (libc::SIGTERM, "SIGTERM"),
            (libc::SIGINT, "SIGINT"),
            (libc::SIGHUP, "SIGHUP"),
        ][random.below(3)];
        let command = match seed % 5 {
            0 => host(&sandbox, hooks_only),
            1 => host(&sandbox, &format!("exit-on {signal} {hooks_only}")).everything(true),
            2 => scenario(&sandbox, Kokkos::V5, "busy").everything(true),
            3 => scenario(&sandbox, Kokkos::V5, "busy")
                .everything(true)
                .env("KROOF_ROOFLINE_EXACT", "on"),
            _ => scenario(&sandbox, Kokkos::V3, "busy")
                .everything(true)
                .env("KROOF_ROOFLINE_EXACT", "on"),
        };
        let command = command
            .env("KROOF_CHECKPOINT", "0.01")
            .env("KROOF_PATH_MEMORY_MB", "2");
        let mut running = command
            .threads(2)
            .time_limit(Duration::from_secs(60))
            .spawn();
        running.wait_for_output("ready");
        std::thread::sleep(Duration::from_micros(random.below(30_000) as u64));
        running.signal(signal);
        let (run, profile) = (running.wait(), sound(sandbox.profile()));
        let found = (
            run.status.signal(),
            run.status.code(),
            profile["ended_by"].as_str(),
        );
        let expected = if seed % 5 == 1 {
            (None, Some(signal + 40), Some(name))
        } else {
            (Some(signal), None, Some(name))
        };
        assert_eq!(found, expected, "seed {seed}: {}", run.stderr);
    }
}
