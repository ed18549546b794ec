//! What keeps a verdict from misleading, and profiles that lack something.

use kroof_tests::{Sandbox, assert_near, number};
use serde_json::{Value, json};

use crate::{Roofline, foreign_profile, kernel, row, save};

/// The sandbox in which `profile` was drawn, and its table.
fn draw(profile: &Value) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    save(&sandbox, profile);
    let table = sandbox.kroof(["roofline", "run"]).succeeds().stdout.clone();
    (sandbox, table)
}

/// `text` as it was before its lines were wrapped.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_stream_triad_tells_what_to_expect_of_the_dram_roof() {
    // The triad loads and stores 9 GB/s, which is 12 GB/s of traffic.
    let kernels =
        [("copy", 12e9), ("gather", 6e9)].map(|(label, bytes)| kernel(label, 1.0, 1e9, bytes));
    let mut profile = foreign_profile(kernels.into());
    profile["roofs"][2]["triad_fraction"] = json!(0.45);
    let (sandbox, table) = draw(&profile);
    assert!(row(&table, "copy")[8].ends_with('*'));
    assert!(unwrapped(&table).contains("triad reaches 60.0% of it"));
    assert!(row(&table, "gather")[8].ends_with('%'), "{table}");
    let line = "STREAM triad: 12.0 GB/s";
    assert!(unwrapped(&table).contains(line));
    assert!(sandbox.read("run/roofline.svg").contains(line));
    let roofline = Roofline::read(&sandbox, "run");
    assert_near(
        number(&roofline.point("gather")["fraction_of_triad"]),
        0.5,
        1e-9,
    );
    assert_eq!(roofline.0["roofs"].as_array().unwrap().len(), 3);
}

#[test]
fn loads_and_stores_alone_name_no_memory_level() {
    let mut copy = kernel("copy", 1.0, 1e9, 0.0);
    copy["work"]["bytes"] = json!({"core": 9e9});
    let mut profile = foreign_profile(vec![copy]);
    profile["roofs"][2]["triad_fraction"] = json!(0.45);
    let (_, table) = draw(&profile);
    assert_eq!(row(&table, "copy")[6..], ["-"; 3]);
    for words in ["--simulate-cache", "STREAM triad: 9.00 GB/s"] {
        assert!(unwrapped(&table).contains(words), "{table}");
    }
}

#[test]
fn doubts_about_a_point_reach_its_verdict() {
    let mut kernels = ["guess", "partial", "serial"].map(|label| kernel(label, 1.0, 1e9, 1e10));
    kernels[0]["work"]["estimate"] = json!(true);
    kernels[0]["work"]["threads"] = json!(4);
    kernels[1]["work"]["bytes"]["core"] = json!(1e12);
    kernels[1]["work"]["incomplete"] = json!("a thread was lost");
    kernels[2]["work"]["threads"] = json!(1);
    let mut profile = foreign_profile(kernels.into());
    profile["roofs"][2]["threads"] = json!(4);
    let (_, table) = draw(&profile);
    assert_eq!(row(&table, "guess")[7..], ["~50.0%", "~5.0%"]);
    assert_eq!(row(&table, "partial")[6..], ["-", ">100.0%!", "-"]);
    assert!(
        table.contains("- serial: it ran on only 1 of the 4 threads"),
        "{table}"
    );
}

#[test]
fn a_missing_time_and_an_impossible_count_are_null() {
    let mut untimed = kernel("untimed", 1.0, 1e9, 1e10);
    (untimed["metrics"], untimed["work"]["seconds"]) = (json!({}), Value::Null);
    let (sandbox, table) = draw(&foreign_profile(vec![
        untimed,
        kernel("damaged", 1.0, -1e9, 1e10),
    ]));
    assert_eq!(row(&table, "untimed")[1..5], ["-"; 4]);
    assert!(
        table.contains("no time for it") && table.contains("negative"),
        "{table}"
    );
    let roofline = Roofline::read(&sandbox, "run");
    for (label, field) in [
        ("untimed", "seconds"),
        ("untimed", "share_of_run"),
        ("damaged", "flops"),
        ("damaged", "limited_by"),
    ] {
        assert_eq!(
            roofline.point(label).get(field),
            Some(&Value::Null),
            "{field}"
        );
    }
    assert!(
        sandbox
            .read("run/roofline.csv")
            .contains("cpu,10,10,,,1000000000,")
    );
}

#[test]
fn messages_have_no_holes_where_the_hardware_is_only_partly_named() {
    let mut profile = foreign_profile(vec![kernel("axpy", 1.0, 1e9, 1e10)]);
    let said = |profile: &Value| unwrapped(&draw(profile).1);
    profile["roofs"][0]["hardware"] = json!("");
    assert!(said(&profile).contains("measured on unnamed hardware."));
    profile["roofs"] = json!([]);
    profile["hardware"]["placement"] = json!({"threads": 4});
    assert!(said(&profile).contains("`kroof ceilings --threads 4` on node7"));
    profile["hardware"] = json!({"cpu": kroof_ceilings::cpu()});
    assert!(said(&profile).contains("profile the program again"));
}
