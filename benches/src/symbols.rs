//! The time and memory of `kroof explain` on a saved profile, as the program's debug information grows.
//!
//! Usage: `symbols [MEGABYTES]`, 500 by default. The suite of causes is linked with further copies of
//! itself until it has that much.

use std::process::Command;

use kroof_tests::{Kokkos, Program, Sandbox, kroof, read_json};

const SUITE: &str = "examples/causes/main.cpp";

fn main() {
    let megabytes: u64 = kroof_benches::arguments()
        .next()
        .map_or(500, |text| text.parse().expect("MEGABYTES is a number"));
    let sandbox = Sandbox::with_roofs();
    let object = Program::kokkos(Kokkos::V3, SUITE)
        .flags(["-g", "-c"])
        .build();
    // The copies must not register their cases.
    let copy = sandbox.path("copy.o");
    let without_constructors = ["--remove-section=.init_array", "--weaken"];
    sandbox
        .command("objcopy")
        .args(without_constructors)
        .args([&object, &copy])
        .succeeds();

    println!("{:>10} {:>8} {:>8}", "debug MB", "seconds", "peak MB");
    let mut each = 0;
    for is_large in [false, true] {
        let copies = if is_large {
            (megabytes * 1_000_000).div_ceil(each)
        } else {
            0
        };
        let link = sandbox
            .command("g++")
            .arg(&object)
            .args((0..copies).map(|_| &copy));
        link.args(["-ltrilinos_kokkoscore", "-pthread", "-o", "app"])
            .succeeds();
        let sections = sandbox
            .command("size")
            .args(["-A", "app"])
            .succeeds()
            .stdout;
        let debug = sections.lines().filter(|line| line.starts_with(".debug"));
        let bytes: u64 = debug
            .filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok())
            .sum();
        each = if is_large { each } else { bytes * 3 / 4 };

        let output = sandbox.path(format!("{copies}"));
        let run = sandbox.profiled(Kokkos::V3, "./app").arg("--seconds=0.05");
        run.env("KROOF_COMPONENTS", "roofline")
            .env("KROOF_OUTPUT", &output)
            .succeeds();
        let mut explain = Command::new(kroof());
        explain
            .arg("explain")
            .arg(&output)
            .env("KROOF_CACHE_DIR", sandbox.cache());
        let (seconds, peak) = kroof_benches::seconds_and_megabytes(&mut explain);
        let longest = &read_json(output.join("roofline.json"))["points"][0];
        assert!(
            longest["diagnosis"]["lines"][0]["line"].is_number(),
            "{longest}"
        );
        println!("{:>10.0} {seconds:>8.2} {peak:>8.0}", bytes as f64 / 1e6);
    }
}
