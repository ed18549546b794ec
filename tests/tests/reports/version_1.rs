//! Files that the first release wrote open whole. They are in `tests/fixtures/version-1`.

use std::path::PathBuf;

use kroof_core::profile::Profile;
use kroof_tests::{Sandbox, assert_near, number, read_json, repository};
use serde_json::{Value, json};

fn fixture(name: &str) -> PathBuf {
    repository("tests/fixtures/version-1").join(name)
}

/// `now` has all that `then` had, and may have further fields.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (key, then) in fields {
                assert_holds(&now[key], then, &format!("{place}.{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, then) in items.iter().enumerate() {
                assert_holds(&now[index], then, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn profile(name: &str) -> Profile {
    serde_json::from_value(read_json(fixture(name))).unwrap()
}

#[test]
fn profiles_keep_every_value() {
    for name in ["profile.json", "merged.json"] {
        assert_holds(&json!(profile(name)), &read_json(fixture(name)), name);
        let sandbox = Sandbox::new();
        let report = sandbox.kroof(["report"]).arg(fixture(name));
        report.succeeds().assert_stdout("triad");
    }
}

#[test]
fn a_profile_gives_the_roofline_that_it_gave() {
    let sandbox = Sandbox::new();
    let draw = sandbox.kroof(["roofline", "-o", "out"]);
    draw.arg(fixture("profile.json")).succeeds();
    let now = read_json(sandbox.path("out/roofline.json"));
    let mut then = read_json(fixture("roofline.json"));
    let points = then["points"].as_array_mut().unwrap();
    for (then, now) in points.iter_mut().zip(now["points"].as_array().unwrap()) {
        let then = then.as_object_mut().unwrap();
        // The share is now the call tree's, which leaves out kroof's time in another way.
        let share = then.remove("share_of_run").unwrap();
        assert_near(number(&now["share_of_run"]), number(&share), 0.01);
        // Its verdicts were guesses, since it has no traffic by level.
        assert_eq!(then.remove("inferred").unwrap(), true);
        assert!(now["limited_by"] != "DRAM");
        for key in [
            "limited_by",
            "fraction_of_roof",
            "fraction_of_triad",
            "possible_gain",
            "notes",
        ] {
            then.remove(key);
        }
    }
    then["notes"] = now["notes"].clone();
    assert_holds(&now, &then, "roofline");
}

#[test]
fn cached_roofs_are_found() {
    let Profile {
        hardware, roofs, ..
    } = profile("profile.json");
    assert!(!roofs.is_empty());
    let cached = kroof_ceilings::cached_roofs(&hardware, 1, &fixture("cache"));
    assert_eq!(cached, roofs);
}
