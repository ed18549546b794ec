//! `kroof lib-path`, `doctor`, `list`, `completions` and `demo`.

use std::fs;
use std::path::{Path, PathBuf};

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, kroof, repository};

const COMPONENTS: [&str; 10] = [
    "wall_clock",
    "cpu_clock",
    "memory",
    "perf",
    "papi",
    "cupti_activity",
    "cupti_metrics",
    "cpu_roofline",
    "gpu_roofline",
    "trace",
];

fn printed_path(lib_path: Invocation) -> PathBuf {
    lib_path
        .succeeds()
        .stdout
        .strip_suffix('\n')
        .unwrap()
        .into()
}

#[test]
fn lib_path_gives_a_library_that_kokkos_loads() {
    let sandbox = Sandbox::new();
    let library = printed_path(
        sandbox
            .kroof(["lib-path"])
            .env("KROOF_CACHE_DIR", "my cache"),
    );
    assert!(library.starts_with(sandbox.path("my cache")));
    let kernels = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    sandbox
        .command(kernels)
        .args(["triad", "100", "3"])
        .env("KOKKOS_TOOLS_LIBS", library)
        .succeeds();
    assert_eq!(sandbox.profile().node("triad")["calls"], 3);
}

#[test]
fn lib_path_is_safe_to_race_and_mends_a_damaged_library() {
    let sandbox = Sandbox::new();
    let racers: Vec<_> = (0..6)
        .map(|_| sandbox.kroof(["lib-path"]).spawn())
        .collect();
    let printed: Vec<_> = racers
        .into_iter()
        .map(|racer| racer.wait().stdout)
        .collect();
    assert!(
        printed.iter().all(|path| *path == printed[0]),
        "{printed:?}"
    );
    let library = Path::new(printed[0].trim_end());
    assert_eq!(fs::read_dir(library.parent().unwrap()).unwrap().count(), 1);

    let whole = fs::read(library).unwrap();
    fs::write(library, &whole[..1000]).unwrap();
    assert_eq!(printed_path(sandbox.kroof(["lib-path"])), library);
    assert!(fs::read(library).unwrap() == whole);
}

#[test]
fn lib_path_names_an_unexpected_place() {
    let sandbox = Sandbox::new();
    let default = || sandbox.kroof(["lib-path"]).env_remove("KROOF_CACHE_DIR");
    let local = tempfile::tempdir_in("/tmp").unwrap();
    default()
        .env("XDG_CACHE_HOME", local.path())
        .succeeds()
        .assert_stderr("other nodes cannot see");
    default()
        .env_remove("HOME")
        .succeeds()
        .assert_stdout("kroof-output/")
        .assert_stderr("KROOF_CACHE_DIR");
}

#[test]
fn doctor_covers_every_component_and_gives_a_remedy_for_each_failure() {
    let sandbox = Sandbox::new();
    let doctor = sandbox
        .kroof(["doctor"])
        .env("KROOF_PAPI_LIBRARY", "/absent/libpapi.so")
        .succeeds();
    for component in COMPONENTS {
        doctor.assert_stdout(component);
    }
    doctor.assert_stdout("/absent/libpapi.so");
    assert_eq!(
        doctor.stdout.matches("\n  no  ").count(),
        doctor.stdout.matches("Remedy: ").count()
    );
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn doctor_fails_where_a_run_would_be_refused() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("file", "");
    sandbox
        .kroof(["doctor"])
        .env("KROOF_FENCE", "atuo")
        .exits_with(1)
        .assert_stdout("did you mean auto");
    sandbox
        .kroof(["doctor"])
        .env("KROOF_OUTPUT", &file)
        .exits_with(1)
        .assert_stdout("no  output");
    sandbox
        .kroof(["doctor"])
        .env("KROOF_CACHE_DIR", &file)
        .exits_with(1)
        .assert_stdout("no  tool library");
    let mismatched = sandbox
        .kroof(["doctor"])
        .env("KOKKOS_TOOLS_LIBS", "a")
        .env("KOKKOS_PROFILE_LIBRARY", "b");
    mismatched.succeeds().assert_stdout("aborts Kokkos");
}

#[test]
fn doctor_notices_a_tool_that_keeps_kroof_from_loading() {
    let sandbox = Sandbox::new();
    let ours = printed_path(sandbox.kroof(["lib-path"]));
    let ours = ours.display();
    for (list, verdict) in [
        (format!("other.so;{ours}"), "no  Kokkos variables"),
        (format!("{ours};other.so"), "ok  Kokkos variables"),
    ] {
        sandbox
            .kroof(["doctor"])
            .env("KOKKOS_TOOLS_LIBS", list)
            .succeeds()
            .assert_stdout(verdict);
    }
}

#[test]
fn a_search_names_what_the_machine_lacks_only_when_it_finds_nothing() {
    let search = |text| {
        let sandbox = Sandbox::new();
        let list = sandbox.kroof(["list", text]);
        list.env("KROOF_PAPI_LIBRARY", "/absent/libpapi.so").run()
    };
    let found = search("KROOF_FENCE");
    found.assert_stdout("default auto");
    assert!(!found.stdout.contains("Nothing"), "{found}");
    search("PAPI_TOT_CYC").assert_stderr("/absent/libpapi.so");
}

#[test]
fn list_shows_everything_and_searches() {
    let sandbox = Sandbox::new();
    let all = sandbox.kroof(["list"]).succeeds();
    for name in COMPONENTS.iter().chain(&[
        "KROOF_OUTPUT",
        "KROOF_PAPI_MULTIPLEXING",
        "KROOF_CUPTI_METRICS",
    ]) {
        all.assert_stdout(name);
    }
    let papi = sandbox.kroof(["list", "PAPI", "multiplex"]).succeeds();
    assert!(
        !papi
            .assert_stdout("KROOF_PAPI_MULTIPLEXING")
            .stdout
            .contains("KROOF_PAPI_LIBRARY"),
        "{papi}"
    );
    sandbox
        .kroof(["list", "checkp"])
        .succeeds()
        .assert_stdout("default 60");
    sandbox
        .kroof(["list", "setings"])
        .exits_with(2)
        .assert_stderr("did you mean settings");
}

#[test]
fn list_and_doctor_fit_a_narrow_terminal() {
    for command in ["list", "doctor"] {
        let narrow = Sandbox::new()
            .kroof([command])
            .env("COLUMNS", "50")
            .succeeds();
        assert!(
            narrow.stdout.lines().all(|line| line.chars().count() <= 50),
            "{narrow}"
        );
    }
}

#[test]
fn the_settings_page_is_up_to_date() {
    let generated = Sandbox::new()
        .kroof(["list", "--markdown"])
        .succeeds()
        .stdout;
    let page = fs::read_to_string(repository("docs/settings.md")).unwrap();
    assert!(
        page == generated,
        "run: cargo run -- list --markdown > docs/settings.md"
    );
}

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "kroof.bash",
        sandbox.kroof(["completions", "bash"]).succeeds().stdout,
    );
    let complete = r#". ./kroof.bash; COMP_WORDS=(kroof "$@"); COMP_CWORD=$#; _kroof kroof "${!#}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[*]}""#;
    let completed = |words: &[&str]| {
        sandbox
            .command("bash")
            .args(["-c", complete, "bash"])
            .args(words)
            .succeeds()
            .stdout
    };
    assert_eq!(completed(&["doc"]), "doctor\n");
    assert_eq!(completed(&["run", "--comp"]), "--components\n");
    for shell in ["zsh", "fish"] {
        sandbox
            .kroof(["completions", shell])
            .succeeds()
            .assert_stdout("lib-path");
    }
}

#[test]
fn the_built_in_kernels_drive_the_real_library() {
    let sandbox = Sandbox::new();
    sandbox
        .kroof(["demo"])
        .exits_with(2)
        .assert_stderr("kroof roofline -- kroof demo");
    let run = sandbox
        .kroof(["run", "--"])
        .arg(kroof())
        .args(["demo", "--quick"])
        .succeeds();
    let profile = sandbox.profile();
    assert_eq!(profile["complete"], true);
    for kernel in ["triad", "stencil", "dgemm", "polynomial"] {
        assert_eq!(
            profile.at(&["built-in kernels", kernel])["calls"].as_f64(),
            Some(run.number(kernel, "calls"))
        );
    }
}
