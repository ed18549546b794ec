//! A timemory user's job script, with only the library's path changed.

use kroof_tests::{Kokkos, Outcome, Profile, Program, Sandbox, assert_near, number, read_json};

fn run(sandbox: &Sandbox, kernels: &str, variables: &[(&str, &str)]) -> Outcome {
    let app = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    let command = sandbox.profiled(Kokkos::V5, app).args(kernels.split(' '));
    variables
        .iter()
        .fold(command, |command, (name, value)| command.env(name, value))
        .succeeds()
}

fn profile_of_cg(variables: &[(&str, &str)]) -> Profile {
    let sandbox = Sandbox::new();
    run(&sandbox, "cg 16 3", variables);
    sandbox.profile()
}

#[test]
fn the_usual_roofline_settings_give_the_right_flops() {
    let sandbox = Sandbox::new();
    let variables = [
        (
            "TIMEMORY_KOKKOS_COMPONENTS",
            "wall_clock, cpu_roofline_flops",
        ),
        ("TIMEMORY_PAPI_MULTIPLEXING", "ON"),
        ("TIMEMORY_ADD_SECONDARY", "OFF"),
        ("TIMEMORY_ENABLE_SIGNAL_HANDLER", "ON"),
    ];
    let outcome = run(&sandbox, "triad 100000 20", &variables);
    assert_eq!(sandbox.profile().warning("timemory_setting"), None);
    sandbox
        .kroof(["roofline", "-o", "plots"])
        .arg(sandbox.profile().path)
        .succeeds();
    let roofline = read_json(sandbox.path("plots/roofline.json"));
    let triad = roofline["points"]
        .as_array()
        .unwrap()
        .iter()
        .find(|point| point["label"] == "triad")
        .expect("a point");
    assert_eq!(outcome.number("triad", "flops"), 2.0 * 100_000.0 * 20.0);
    assert_near(number(&triad["flops"]), 4e6, 0.001);
}

#[test]
fn the_tree_takes_the_shape_asked_for() {
    assert_eq!(
        profile_of_cg(&[]).at(&["cg example", "solve", "cg_dot"])["kind"],
        "parallel_reduce"
    );
    assert_eq!(
        profile_of_cg(&[("TIMEMORY_FLAT_PROFILE", "ON")]).at(&["cg_dot"])["kind"],
        "parallel_reduce"
    );
    assert_eq!(
        profile_of_cg(&[("TIMEMORY_MAX_DEPTH", "2")]).at(&["cg example", "solve"])["children"],
        serde_json::json!([])
    );
    let filtered = profile_of_cg(&[("KOKKOS_PROFILE_REGEX", "dot$")]);
    assert_eq!(
        (
            filtered.find("cg_dot").len(),
            filtered.find("cg_spmv").len()
        ),
        (1, 0)
    );
}

#[test]
fn results_go_where_timemory_put_them_and_an_idle_setting_is_named_once() {
    let sandbox = Sandbox::new();
    let variables = [
        ("TIMEMORY_OUTPUT_PATH", "results"),
        ("TIMEMORY_OUTPUT_PREFIX", "night-"),
        ("TIMEMORY_COUT_OUTPUT", "ON"),
        ("TIMEMORY_TIMELINE_PROFILE", "yes"),
        ("TIMEMORY_PRECISION", "9"),
    ];
    let outcome = run(&sandbox, "triad 1000 2", &variables);
    let profile = sandbox.profile();
    assert!(
        profile
            .path
            .to_string_lossy()
            .contains("/results/profile-night-")
    );
    assert_eq!(profile.component("trace")["status"], "active");
    outcome.assert_stderr("triad");
    assert_eq!(outcome.stderr.matches("TIMEMORY_PRECISION").count(), 1);
}

#[test]
fn the_command_takes_timemory_names_and_names_an_idle_setting_once() {
    let sandbox = Sandbox::new();
    let app = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    let launch = sandbox
        .kroof(["run", "-c", "Timers:peak_rss", "--"])
        .arg(app)
        .args(["triad", "1000", "2"]);
    let outcome = launch.env("TIMEMORY_PRECISION", "9").succeeds();
    assert!(sandbox.profile().total("triad", "cpu_time") > 0.0);
    assert_eq!(sandbox.profile().component("memory")["status"], "active");
    assert_eq!(
        outcome.stderr.matches("TIMEMORY_PRECISION").count(),
        1,
        "{}",
        outcome.stderr
    );
}
