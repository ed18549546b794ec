//! Which View: bytes, patterns and footprints; and the totals of uneven launches.

use kroof_tests::{Kokkos, Sandbox, assert_near, number};
use serde_json::Value;

use crate::{explain, point, subjects};

#[track_caller]
fn view<'a>(point: &'a Value, label: &str) -> &'a Value {
    let mut views = point["views"].as_array().unwrap().iter();
    (views.find(|view| view["label"] == label)).unwrap_or_else(|| panic!("no {label} in {point:#}"))
}

#[test]
fn each_view_has_its_bytes_and_its_pattern() {
    for (kokkos, threads) in [(Kokkos::V3, 1), (Kokkos::V5, 2)] {
        let sandbox = Sandbox::with_roofs();
        let run = explain(&sandbox, subjects(kokkos))
            .args(["patterns", "transpose"])
            .threads(threads)
            .succeeds();
        let patterns = point(&sandbox, "out", "patterns");
        let elements = run.number("patterns", "calls") * f64::from(1 << 17);
        for (label, pattern, stride, read, written) in [
            ("particles", "strided", Some(96), 8.0, 0.0),
            ("index", "contiguous", Some(4), 4.0, 0.0),
            ("table", "irregular", None, 8.0, 0.0),
            ("factor", "constant", Some(0), 8.0, 0.0),
            ("result", "contiguous", Some(8), 0.0, 8.0),
        ] {
            let view = view(&patterns, label);
            assert_eq!(
                (view["pattern"].as_str(), view["stride"].as_i64()),
                (Some(pattern), stride),
                "{view}"
            );
            assert_near(number(&view["bytes_read"]), read * elements, 0.01);
            assert_near(number(&view["bytes_written"]), written * elements, 0.01);
        }
        // One line for each particle.
        assert_near(
            number(&view(&patterns, "particles")["footprint"]),
            f64::from(64 << 17),
            0.05,
        );

        let transpose = point(&sandbox, "out", "transpose");
        assert_eq!(view(&transpose, "in")["stride"], 8192);
        let diagnosis = &transpose["diagnosis"];
        // Other tests compete for the processors.
        match diagnosis["cause"].as_str().unwrap() {
            "strided_access" => assert_eq!(diagnosis["view"], "in"),
            other => assert!(["waiting", "unclear"].contains(&other), "{diagnosis:#}"),
        }
    }
}

#[test]
fn a_kernel_whose_data_fits_a_cache_is_not_said_to_be_limited_by_memory() {
    let sandbox = Sandbox::with_roofs();
    explain(&sandbox, subjects(Kokkos::V3))
        .arg("subnormal")
        .succeeds();
    let point = point(&sandbox, "out", "subnormal");
    assert_eq!(view(&point, "x")["footprint"], 192000.0);
    assert!(
        point["limited_by"] != "DRAM" && point["inferred"] == false,
        "{point:#}"
    );

    let profile = sandbox.profile();
    let blocks = profile.node("subnormal")["execution"]["blocks"]
        .as_object()
        .unwrap();
    let hottest = blocks
        .values()
        .max_by_key(|block| block["traced"].as_u64())
        .unwrap();
    assert_near(
        number(&hottest["subnormal"]),
        number(&hottest["traced"]) / 2.0,
        0.01,
    );
}

#[test]
fn launches_of_uneven_size_add_up_to_the_truth() {
    let sandbox = Sandbox::with_roofs();
    let run = explain(&sandbox, subjects(Kokkos::V3))
        .arg("uneven")
        .succeeds();
    let (point, truth) = (
        point(&sandbox, "out", "uneven"),
        run.number("uneven", "flops"),
    );
    assert!(point["estimate"] == true && number(&point["counted_calls"]) < number(&point["calls"]));
    assert_near(number(&point["flops"]), truth, 0.05);
    let [low, high] = ["low", "high"].map(|end| number(&point["interval"]["flops"][end]));
    assert!(
        low < number(&point["flops"]) && high < 1.2 * low,
        "{low} {high}"
    );
}
