//! `kroof ceilings` beside `likwid-bench`: the time that it takes, and each roof over likwid's best.
//!
//! Usage: `ceilings [THREADS] [ROUNDS]`. The two alternate, and each side's figure is its median.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use kroof_benches::median;
use kroof_tests::Sandbox;
use serde_json::Value;

/// The seconds that one likwid run should take.
const SECONDS: f64 = 0.2;

fn main() {
    let argument = |nth| {
        kroof_benches::arguments()
            .nth(nth)
            .map(|text| text.parse::<u64>().expect("a number"))
    };
    let all_cpus = std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u64);
    let (threads, rounds) = (argument(0).unwrap_or(all_cpus), argument(1).unwrap_or(3));
    let sandbox = Sandbox::new();
    let mut longest = 0.0_f64;
    let mut rates: BTreeMap<(usize, String), [Vec<f64>; 2]> = BTreeMap::new();
    let mut best_kernels = BTreeMap::new();
    for _ in 0..rounds {
        let command = sandbox.kroof([
            "ceilings",
            "--json",
            "--device",
            "cpu",
            "--threads",
            &threads.to_string(),
        ]);
        let began = Instant::now();
        let ceilings = command.succeeds().json();
        longest = longest.max(began.elapsed().as_secs_f64());
        for (nth, roof) in ceilings["roofs"]
            .as_array()
            .expect("roofs")
            .iter()
            .enumerate()
        {
            let (name, ours) = (
                roof["name"].as_str().expect("a name"),
                roof["value"].as_f64().expect("a value"),
            );
            let Some((kernels, bytes)) = rivals(name, &ceilings["hardware"]["cpu"], threads) else {
                continue;
            };
            let results = kernels
                .into_iter()
                .map(|kernel| (likwid(&kernel, bytes, threads, ours), kernel));
            let (theirs, kernel) = results
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .expect("a kernel");
            let sides = rates.entry((nth, name.into())).or_default();
            sides[0].push(ours);
            sides[1].push(theirs);
            best_kernels.insert(nth, format!("{kernel} on {} kB", bytes / 1000));
        }
    }
    println!("kroof ceilings on {threads} threads: at most {longest:.1} s (target: 10 s)");
    println!("roof   kroof G/s  likwid G/s  ratio (target: 0.97)  likwid's best kernel");
    for ((nth, name), sides) in rates {
        let [ours, theirs] = sides.map(|rates| median(rates) / 1e9);
        println!(
            "{name:<6} {ours:>9.1}  {theirs:>10.1}  {:<20.2}  {}",
            ours / theirs,
            best_kernels[&nth]
        );
    }
}

/// likwid's kernels for a roof, and the bytes that all threads together should work on.
fn rivals(roof: &str, cpu: &Value, threads: u64) -> Option<(Vec<String>, u64)> {
    let (width, fma) = match cpu["vectors"].as_str()? {
        "avx512" => ("_avx512", "_fma"),
        "avx2" => ("_avx", "_fma"),
        "avx" => ("_avx", ""),
        "sse2" => ("_sse", ""),
        _ => ("", ""),
    };
    let half_of = |level: u64| {
        let cache = cpu["caches"]
            .as_array()?
            .iter()
            .find(|cache| cache["level"] == level)?;
        Some(cache["bytes"].as_u64()? / 2 * threads.div_ceil(cache["shared_by"].as_u64()?))
    };
    let mut traffic: Vec<_> = ["load", "update"]
        .map(|name| format!("{name}{width}"))
        .into();
    traffic.extend(["daxpy", "stream"].map(|name| format!("{name}{width}{fma}")));
    match roof {
        "fp64" => Some((vec![format!("peakflops{width}{fma}")], half_of(1)?)),
        "fp32" => Some((vec![format!("peakflops_sp{width}{fma}")], half_of(1)?)),
        "DRAM" => {
            traffic.extend(["copy_mem", "store_mem"].map(|name| format!("{name}{width}")));
            Some((
                traffic,
                (64 * half_of(3).or(half_of(2))?).clamp(1_000_000_000, 8_000_000_000),
            ))
        }
        _ => Some((traffic, half_of(roof.strip_prefix('L')?.parse().ok()?)?)),
    }
}

/// FLOP/s for a `peakflops` kernel, else bytes/s. `expected` only sets the length of the run.
fn likwid(kernel: &str, bytes: u64, threads: u64, expected: f64) -> f64 {
    let is_arithmetic = kernel.starts_with("peakflops");
    let work_per_pass = bytes as f64 * if is_arithmetic { 4.0 } else { 1.0 };
    let passes = (expected * SECONDS / work_per_pass).max(10.0) as u64;
    let group = format!("N:{}kB:{threads}", bytes / 1000);
    let output = Command::new("likwid-bench")
        .args(["-t", kernel, "-W", &group, "-i", &passes.to_string()])
        .output()
        .expect("likwid-bench is missing: install Debian's likwid");
    let text = String::from_utf8_lossy(&output.stdout);
    let key = if is_arithmetic {
        "MFlops/s:"
    } else {
        "MByte/s:"
    };
    let rate = text
        .lines()
        .find_map(|line| line.strip_prefix(key)?.trim().parse::<f64>().ok());
    rate.unwrap_or_else(|| panic!("likwid-bench -t {kernel} gave no rate:\n{text}")) * 1e6
}
