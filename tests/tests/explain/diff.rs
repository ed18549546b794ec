//! `kroof diff` on two recorded runs, between which a kernel was repaired.

use kroof_tests::Sandbox;
use serde_json::json;

use crate::recorded::{kernel, recorded};

#[test]
fn it_says_when_a_cause_has_gone() {
    let sandbox = Sandbox::new();
    let mut before = recorded("profile.json");
    let kernels = before["tree"]["children"].as_array_mut().unwrap();
    kernels.retain(|kernel| {
        kernel["label"]
            .as_str()
            .unwrap()
            .starts_with("kinetic_energy")
    });
    let mut after = before.clone();
    let kernels = after["tree"]["children"].as_array_mut().unwrap();
    kernels.retain(|kernel| kernel["label"] != "kinetic_energy");
    kernel(&mut after, "kinetic_energy_repaired")["label"] = json!("kinetic_energy");
    after["metadata"]["run"] = json!("after");
    sandbox.write("before/profile.json", before.to_string());
    sandbox.write("after/profile.json", after.to_string());

    let diff = |format| sandbox.kroof(["diff", "before", "after", "--format", format]);
    diff("markdown")
        .succeeds()
        .assert_stdout("strided access is gone");
    let changes = diff("json").succeeds().json()["changes"].take();
    let of = |label: &str| {
        let mut changes = changes.as_array().unwrap().iter();
        changes.find(|it| it["label"] == label).unwrap()["diagnosis"].clone()
    };
    assert_eq!(of("kinetic_energy"), json!(["strided_access", "bandwidth"]));
}
