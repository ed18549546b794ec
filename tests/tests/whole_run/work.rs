//! FLOPs outside kernels and on other threads, against analytic counts.

use kroof_tests::{Kokkos, Program, Sandbox, assert_near, number, read_json};
use serde_json::Value;

use crate::{native_seconds, play};

/// The entry with this label in a `list` of `roofline.json`.
#[track_caller]
fn entry(sandbox: &Sandbox, list: &str, label: &str) -> Value {
    let roofline = read_json(sandbox.path("out/roofline.json"));
    let found = roofline[list]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["label"] == label);
    found
        .unwrap_or_else(|| panic!("no {label} in {:#}", roofline[list]))
        .clone()
}

#[track_caller]
fn complete_flops(sandbox: &Sandbox, label: &str) -> f64 {
    let point = entry(sandbox, "points", label);
    assert_eq!(point["incomplete"], false, "{}", point["reason"]);
    number(&point["flops"])
}

#[test]
fn a_regions_own_code_has_a_point_and_a_diagnosis_and_regions_have_totals() {
    let sandbox = Sandbox::with_roofs();
    let run = play(&sandbox, Kokkos::V3, "roofline", "own_flops").succeeds();
    let [product, update, solve] = ["product", "update", "solve"].map(|it| run.number(it, "flops"));
    assert_eq!(complete_flops(&sandbox, "product"), product);
    let diagnosis = &entry(&sandbox, "points", "product")["diagnosis"];
    assert_eq!(diagnosis["lines"][0]["function"], "grind", "{diagnosis:#}");
    let all = product + update + solve;
    for (label, flops) in [
        ("product", product + update),
        ("solve", all),
        ("scenes", all),
    ] {
        assert_near(
            number(&entry(&sandbox, "totals", label)["flops"]),
            flops,
            1e-4,
        );
    }
    let profile = sandbox.profile();
    assert!(number(&profile.node("product")["work"]["counted_calls"]) < 100.0);
}

#[test]
fn only_the_chosen_calls_are_counted() {
    let sandbox = Sandbox::with_roofs();
    let words = "explain --only product --calls 51-100";
    let run = play(&sandbox, Kokkos::V3, words, "own_flops").succeeds();
    let flops = (run.number("product", "flops") + run.number("update", "flops")) / 4.0;
    assert_eq!(entry(&sandbox, "totals", "scenes")["flops"], flops);
}

#[test]
fn the_code_before_a_graph_keeps_its_flops_and_the_graph_adds_none() {
    let sandbox = Sandbox::with_roofs();
    play(&sandbox, Kokkos::V5, "roofline --exact", "graph").succeeds();
    assert_eq!(sandbox.profile().node("prepare")["work"]["flops"], 2e6);
}

#[test]
fn the_counted_calls_of_the_first_steps_take_their_time_from_the_later_ones() {
    let sandbox = Sandbox::with_roofs();
    play(&sandbox, Kokkos::V3, "roofline", "slowing").succeeds();
    let point = entry(&sandbox, "points", "steady");
    assert!(
        !point["notes"].to_string().contains("upper bound"),
        "{}",
        point["notes"]
    );
}

#[test]
fn tpetras_sparse_product_has_its_flops_from_one_default_run() {
    const SIZE: f64 = 40.0;
    const LABEL: &str = "Belos: Operation Op*x";
    let sandbox = Sandbox::with_roofs();
    let program = Program::tpetra("examples/tpetra_cg.cpp").build();
    let run = sandbox.kroof(["roofline", "-o", "out", "--"]).arg(program);
    run.arg(format!("--size={SIZE}")).succeeds();
    // That of the iterations. The first residual's runs once, and may be too dear to count.
    let profile = sandbox.profile();
    let places = profile.find(LABEL);
    let product = places.iter().max_by_key(|it| it["calls"].as_u64()).unwrap();
    let (calls, work) = (number(&product["calls"]), &product["work"]);
    assert!(work["incomplete"].is_null(), "{work}");
    // A multiplication and an addition for each entry of the 7-point matrix. For each row, Kokkos Kernels
    // then adds four partial sums and scales them.
    let (rows, entries) = (SIZE.powi(3), 7.0 * SIZE.powi(3) - 6.0 * SIZE.powi(2));
    let of_a_call = 2.0 * entries + 4.0 * rows;
    assert_near(number(&work["flops"]), calls * of_a_call, 0.001);

    // The point has a verdict unless that call was held up, and so has much of the time.
    let seconds = |place: &&Value| native_seconds(place, "self");
    let uncounted = places
        .iter()
        .filter(|it| !it["work"]["incomplete"].is_null());
    let point = entry(&sandbox, "points", LABEL);
    if uncounted.map(seconds).sum::<f64>() < 0.05 * places.iter().map(seconds).sum::<f64>() {
        let flops = number(&point["calls"]) * of_a_call;
        assert_near(complete_flops(&sandbox, LABEL), flops, 0.001);
    } else {
        assert_eq!(point["incomplete"], true);
    }
}

#[test]
fn kokkos_threads_gives_the_analytic_flops_and_the_same_results() {
    let program = Program::kokkos(Kokkos::Threads, "examples/kernels.cpp").build();
    for threads in [1, 2] {
        let sandbox = Sandbox::with_roofs();
        let arguments = format!("--kokkos-threads={threads} triad 100003 9 stencil 301 9 cg 24 9");
        let native = sandbox
            .command(&program)
            .args(arguments.split(' '))
            .succeeds();
        let counted = sandbox.kroof(["roofline", "-o", "out", "--"]).arg(&program);
        assert_eq!(
            counted.args(arguments.split(' ')).succeeds().stdout,
            native.stdout
        );
        for kernel in ["triad", "stencil", "cg_spmv", "cg_axpy"] {
            assert_eq!(
                complete_flops(&sandbox, kernel),
                native.number(kernel, "flops")
            );
        }
        assert_eq!(sandbox.profile().node("triad")["work"]["threads"], threads);
    }
}

#[test]
fn so_does_the_pool_of_openblas() {
    let program = Program::kokkos(Kokkos::V3, "tests/programs/whole_run/blas.cpp");
    let program = program.with_openblas().build();
    for threads in [1, 2.min(kroof_ceilings::allowed_cpus().len())] {
        let sandbox = Sandbox::with_roofs();
        let native = sandbox.command(&program).threads(threads).succeeds();
        let counted = sandbox.kroof(["roofline", "-o", "out", "--"]).arg(&program);
        assert_eq!(counted.threads(threads).succeeds().stdout, native.stdout);
        // It also scales each block's product, and adds it to the result.
        assert_near(
            complete_flops(&sandbox, "dgemm"),
            native.number("dgemm", "flops"),
            0.01,
        );
        assert_eq!(sandbox.profile().node("dgemm")["work"]["threads"], threads);
    }
}
