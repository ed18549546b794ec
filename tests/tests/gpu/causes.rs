//! The rules, on runs of `examples/gpu/causes` that an H100 recorded, cut down to the kernels.
//!
//! The suite's source states each kernel's cause, View and lines, and its twin has proved them.

use std::fs;

use kroof_tests::{Sandbox, assert_near, number, read_json, repository};
use serde_json::{Value, json};

use crate::assert_says;

fn recorded() -> Value {
    read_json(repository("tests/fixtures/h100/causes.json"))
}

/// The points of `profile`, and the text of `kroof explain`.
fn explained(profile: &Value) -> (Vec<Value>, String) {
    let sandbox = Sandbox::new();
    sandbox.write("out/profile.json", profile.to_string());
    let text = sandbox.kroof(["explain", "out"]).succeeds().stdout;
    (
        read_json(sandbox.path("out/roofline.json"))["points"]
            .as_array()
            .unwrap()
            .clone(),
        text,
    )
}

fn point<'a>(points: &'a [Value], label: &str) -> &'a Value {
    points.iter().find(|it| it["label"] == label).unwrap()
}

/// The label, the cause and the Views of each case.
fn cases() -> Vec<(String, String, String)> {
    let files = fs::read_dir(repository("examples/gpu/causes")).unwrap();
    let text: String = files
        .map(|it| fs::read_to_string(it.unwrap().path()).unwrap())
        .collect();
    let case = |line: &str| {
        let (label, rest) = line.strip_prefix("CASE(")?.split_once(", \"")?;
        let views = rest
            .split_once("about(\"")
            .and_then(|it| it.1.split('"').next());
        Some((
            label.into(),
            rest.split('"').next()?.into(),
            views.unwrap_or_default().into(),
        ))
    };
    text.lines().filter_map(case).collect()
}

#[test]
fn each_cause_is_named_with_its_line_and_its_view() {
    let (profile, cases) = (recorded(), cases());
    let (points, mut other_lines) = (explained(&profile).0, Vec::new());
    assert!(cases.len() >= 30);
    for (label, cause, views) in cases {
        let diagnosis = &point(&points, &label)["diagnosis"];
        assert_eq!(diagnosis["cause"], cause, "{diagnosis:#}");
        if !views.contains(',') {
            assert_eq!(
                diagnosis["view"].as_str().unwrap_or_default(),
                views,
                "{label}"
            );
        }
        let first = &diagnosis["lines"][0];
        let text = &profile["code"]["sources"][first["file"].as_str().unwrap_or_default()]
            [first["line"].to_string()];
        other_lines.extend((!text.to_string().contains(&format!("hot: {label}"))).then_some(label));
    }
    assert!(other_lines.len() <= 2, "{other_lines:?}");
}

#[test]
fn the_views_have_the_bytes_and_the_patterns_of_the_source() {
    let (points, _) = explained(&recorded());
    let point = point(&points, "interpolate");
    let view = |label: &str| {
        point["views"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["label"] == label)
            .unwrap()
    };
    for (label, pattern, side, bytes) in [
        ("node", "contiguous", "bytes_read", 4),
        ("field", "irregular", "bytes_read", 8),
        ("out", "contiguous", "bytes_written", 8),
    ] {
        assert_eq!(view(label)["pattern"], pattern);
        assert_near(
            number(&view(label)[side]),
            number(&point["calls"]) * f64::from(bytes << 25),
            0.01,
        );
    }
}

#[test]
fn with_less_evidence_a_cause_is_the_same_or_unclear_and_a_note_says_why() {
    for (missing, note) in [
        ("counters", "counters were not read"),
        ("stalls", "not sampled"),
        ("accesses", "one by one"),
        ("roofs", "roofs are not known"),
    ] {
        let mut profile = recorded();
        profile.as_object_mut().unwrap().remove(missing);
        for kernel in profile["tree"]["children"].as_array_mut().unwrap() {
            kernel["inspection"]
                .as_object_mut()
                .unwrap()
                .remove(missing);
        }
        let (points, _) = explained(&profile);
        assert_says(&point(&points, "dense_matvec")["diagnosis"]["notes"], note);
        let named = |(label, cause, _): (String, String, _)| {
            (
                point(&points, &label)["diagnosis"]["cause"].clone(),
                label,
                cause,
            )
        };
        let wrong: Vec<_> = cases()
            .into_iter()
            .map(named)
            .filter(|it| it.0 != it.2 && it.0 != "unclear")
            .collect();
        assert!(wrong.is_empty(), "without {missing}: {wrong:?}");
    }
}

#[test]
fn without_line_tables_it_names_the_flag() {
    let mut profile = recorded();
    for module in profile["code"]["modules"]
        .as_object_mut()
        .unwrap()
        .values_mut()
    {
        module["symbols"] = json!("functions");
    }
    for location in profile["code"]["locations"].as_array_mut().unwrap() {
        location.as_object_mut().unwrap().remove("line");
    }
    let (points, text) = explained(&profile);
    assert_eq!(
        point(&points, "dense_matvec")["diagnosis"]["view"],
        "matrix"
    );
    assert!(text.contains("`-lineinfo`"), "{text}");
}
