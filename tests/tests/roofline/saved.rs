//! `kroof roofline PATH`, on profiles whose verdicts can be worked out by hand.

use kroof_tests::{Sandbox, assert_near, number};
use serde_json::{Value, json};

use crate::{MEASURING, Roofline, foreign_profile, kernel, row, save};

#[test]
fn a_profile_is_drawn_under_the_roofs_of_the_machine_that_ran_it() {
    let sandbox = Sandbox::with_roofs();
    let mut uncounted = kernel("uncounted", 0.5, 0.0, 0.0);
    uncounted["work"] = Value::Null;
    let region = json!({"name": "step", "label": "step", "kind": "region", "calls": 1,
                        "metrics": {"wall_time": {"total": 1.0}}, "children": [kernel("axpy", 1.0, 1e9, 1.2e10)]});
    let kernels = [
        kernel("axpy", 3.0, 3e9, 3.6e10),
        kernel("gemm", 2.0, 2.4e11, 2e10),
        kernel("copy", 1.0, 0.0, 1e10),
    ];
    save(
        &sandbox,
        &foreign_profile([&kernels[..], &[uncounted, region]].concat()),
    );

    let drawn = sandbox.kroof(["roofline", "run"]).succeeds();
    assert!(!drawn.stderr.contains(MEASURING));
    assert_eq!(
        row(&drawn.stdout, "axpy"),
        [
            "axpy", "40.0%", "4.00 s", "1.00", "12.0", "0.0833", "DRAM", "60.0%", "16.0%"
        ]
    );
    assert_eq!(row(&drawn.stdout, "gemm")[6..], ["fp64", "120.0%!", "0.0%"]);
    assert_eq!(
        row(&drawn.stdout, "copy")[3..8],
        ["0", "10.0", "0", "DRAM", "50.0%"]
    );
    assert_eq!(row(&drawn.stdout, "uncounted")[3..], ["-"; 6]);

    let roofline = Roofline::read(&sandbox, "run");
    assert_eq!(roofline.roof("DRAM"), 2e10);
    let axpy = roofline.point("axpy");
    assert_eq!(
        (&axpy["calls"], &axpy["flops"], &axpy["bytes"]["core"]),
        (&json!(20), &json!(4e9), &json!(4.8e10))
    );
    assert_near(number(&axpy["fraction_of_roof"]), 0.6, 1e-9);
    assert_eq!(roofline.point("copy")["flops"], 0.0);
    let uncounted = roofline.point("uncounted");
    assert!(
        uncounted["flops"].is_null()
            && uncounted["remedy"]
                .as_str()
                .unwrap()
                .contains("kroof roofline")
    );

    assert!(sandbox.read("run/roofline.svg").contains("Elsewhere 9000"));
    assert!(
        std::fs::read(sandbox.path("run/roofline.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    let csv = sandbox.read("run/roofline.csv");
    assert_eq!(csv.lines().count(), 5);
    assert!(
        csv.lines()
            .nth(1)
            .unwrap()
            .starts_with("axpy,axpy,parallel_for,cpu,20,20,4,0.4,4000000000,48000000000,,")
    );
}

#[test]
fn on_other_hardware_the_points_are_drawn_and_the_command_for_the_roofs_is_given() {
    let sandbox = Sandbox::with_roofs();
    let mut profile = foreign_profile(vec![kernel("axpy", 4.0, 4e9, 4.8e10)]);
    profile["roofs"] = json!([]);
    save(&sandbox, &profile);
    let drawn = sandbox
        .kroof(["roofline", "run", "-o", "new/folder"])
        .succeeds();
    drawn.assert_stdout("`kroof ceilings --threads 4 --cpus 0-3` on node7");
    assert!(!drawn.stderr.contains(MEASURING) && !sandbox.path("run/roofline.svg").exists());
    let roofline = Roofline::read(&sandbox, "new/folder");
    assert_eq!(roofline.0["roofs"], json!([]));
    assert_eq!(
        (
            &roofline.point("axpy")["flops_per_second"],
            &roofline.point("axpy")["limited_by"]
        ),
        (&json!(1e9), &Value::Null)
    );
    assert!(sandbox.read("new/folder/roofline.svg").contains(">axpy<"));
}

#[test]
fn nothing_is_measured_while_the_program_still_runs_here() {
    let sandbox = Sandbox::new();
    let mut profile = foreign_profile(vec![kernel("axpy", 4.0, 4e9, 4.8e10)]);
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    profile["metadata"] =
        json!({"run": "r", "rank": 0, "host": host.trim(), "pid": std::process::id()});
    profile["hardware"] = json!(kroof_ceilings::hardware(1));
    (profile["roofs"], profile["complete"], profile["ended_by"]) =
        (json!([]), json!(false), json!("checkpoint"));
    save(&sandbox, &profile);
    let drawn = sandbox.kroof(["roofline", "run"]).succeeds();
    drawn.assert_stdout("still running");
    assert!(!drawn.stderr.contains(MEASURING));
}

#[test]
fn host_and_device_kernels_of_one_label_each_have_their_own_roofs() {
    let sandbox = Sandbox::new();
    let mut on_gpu = kernel("axpy", 1.0, 1e11, 0.0);
    on_gpu["backend"] = json!("cuda");
    on_gpu["work"]["device"] = json!("gpu");
    on_gpu["work"]["bytes"] = json!({"L1": 1.2e12, "L2": 1.5e12, "DRAM": 1.2e12});
    let mut profile = foreign_profile(vec![kernel("axpy", 4.0, 4e9, 4.8e10), on_gpu]);
    for (name, value) in [("L2", 6e12), ("DRAM", 3e12)] {
        let roof = json!({"name": name, "device": "gpu", "kind": "bandwidth", "value": value, "hardware": "A GPU"});
        profile["roofs"].as_array_mut().unwrap().push(roof);
    }
    save(&sandbox, &profile);
    sandbox
        .kroof(["roofline", "run"])
        .succeeds()
        .assert_stdout("1500 (25.0%)");
    let roofline = Roofline::read(&sandbox, "run");
    for (device, fraction) in [("cpu", 0.6), ("gpu", 0.4)] {
        let point = roofline.entry("points", "device", device);
        assert_eq!(point["limited_by"], "DRAM");

        assert_near(number(&point["fraction_of_roof"]), fraction, 1e-9);
    }
}

#[test]
fn labels_stay_text_and_absurd_numbers_break_nothing() {
    let sandbox = Sandbox::new();
    let label = "=cmd()\u{1b}[2J</text><script>,\"\n";
    let extremes = [0.0, 1e-300, 1e-9, 1e300];
    let mut kernels = vec![kernel(label, 4.0, 4e9, 4.8e10)];
    for nth in 0..64 {
        kernels.push(kernel(
            &format!("k{nth}"),
            f64::min(extremes[nth % 4], 1e6),
            extremes[nth / 4 % 4],
            extremes[nth / 16],
        ));
    }
    let mut profile = foreign_profile(kernels);
    profile["roofs"][1]["value"] = json!(0);
    profile["roofs"][0]["hardware"] = json!(label);
    save(&sandbox, &profile);
    let drawn = sandbox.kroof(["roofline", "run"]).succeeds();
    let [svg, csv] =
        ["svg", "csv"].map(|extension| sandbox.read(format!("run/roofline.{extension}")));
    for text in [&drawn.stdout, &svg, &csv] {
        assert!(!text.contains('\u{1b}') && !text.contains("NaN"), "{text}");
    }
    assert!(!svg.contains("<script") && csv.contains("\n\"'=cmd()"));
    assert_eq!(csv.lines().count(), 66);
    assert_eq!(Roofline::read(&sandbox, "run").point(label)["flops"], 4e9);
}

#[test]
fn mistakes_get_an_error_that_gives_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("bad/profile.json", "{\"format\": \"kroof-profile\", \"vers");
    sandbox
        .kroof(["roofline", "bad"])
        .exits_with(2)
        .assert_stderr("bad/profile.json");
    sandbox
        .kroof(["roofline", "/bin/sh"])
        .exits_with(2)
        .assert_stderr("kroof roofline -- /bin/sh");
    sandbox
        .kroof(["roofline", "sh", "job.sh"])
        .exits_with(2)
        .assert_stderr("kroof roofline -- sh …");
    save(&sandbox, &foreign_profile(Vec::new()));
    sandbox
        .kroof(["roofline", "--exact", "run"])
        .exits_with(2)
        .assert_stderr("--exact");
    sandbox
        .kroof(["roofline", "run", "-o", "run/profile.json"])
        .exits_with(2)
        .assert_stderr("-o");
}
