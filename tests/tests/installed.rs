//! An installed `kroof`, away from the checkout. `scripts/check-install.sh` runs these.

use std::path::Path;

use kroof_tests::{
    Kokkos, Outcome, Program, Sandbox, assert_near, kroof, number, read_json, repository,
};

/// Checks the plot in `folder`, and its FLOPs against those that the program printed.
fn assert_roofline(folder: &Path, run: &Outcome, kernels: &[&str]) {
    let roofline = read_json(folder.join("roofline.json"));
    let named = |list: &str, name: &str| {
        let found = roofline[list]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} among the {list} of {roofline}"))
    };
    for roof in ["fp64", "DRAM"] {
        assert!(number(&named("roofs", roof)["value"]) > 0.0);
    }
    let plot = std::fs::read_to_string(folder.join("roofline.svg")).unwrap();
    for kernel in kernels {
        assert_near(
            number(&named("points", kernel)["flops"]),
            run.number(kernel, "flops"),
            0.01,
        );
        assert!(plot.contains(kernel), "{kernel} is not in the plot");
    }
    assert!(
        std::fs::read(folder.join("roofline.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
}

#[test]
#[ignore = "needs an installed command: scripts/check-install.sh"]
fn does_the_main_job() {
    let sandbox = Sandbox::new();
    let demo = || {
        sandbox
            .command(repository("scripts/demo.sh"))
            .env("KROOF", kroof())
    };
    let run = demo().succeeds();
    run.assert_stderr("using the Kokkos in");
    let examples = [
        "triad",
        "stencil",
        "dgemm_naive",
        "dgemm_blocked",
        "spmv",
        "cg_spmv",
        "cg_dot",
        "cg_axpy",
    ];
    assert_roofline(&sandbox.path("kroof-output/demo"), &run, &examples);

    let run = demo()
        .env("Kokkos_ROOT", "/absent")
        .env("CXX", "false")
        .succeeds();
    run.assert_stderr("built-in kernels");
    assert_roofline(
        &sandbox.path("kroof-output/demo"),
        &run,
        &["triad", "stencil", "dgemm", "polynomial"],
    );

    let kernels = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    let run = sandbox
        .kroof(["roofline", "-o", "openmp", "--"])
        .arg(kernels)
        .args(["stencil", "256", "50"])
        .threads(2)
        .succeeds();
    assert_roofline(&sandbox.path("openmp"), &run, &["stencil"]);
}

#[test]
#[ignore = "needs the wheel's command: scripts/check-install.sh wheel"]
fn needs_glibc_2_17_at_most() {
    let sandbox = Sandbox::new();
    let library = sandbox.kroof(["lib-path"]).succeeds().stdout;
    for binary in [kroof(), Path::new(library.trim_end())] {
        let dump = sandbox
            .command("objdump")
            .args(["-p", "-T"])
            .arg(binary)
            .succeeds()
            .stdout;
        let words = || dump.split(|c: char| c.is_whitespace() || c == '(' || c == ')');
        let versions: Vec<_> = words()
            .filter_map(|word| word.strip_prefix("GLIBC_"))
            .collect();
        assert!(!versions.is_empty(), "{dump}");
        for version in versions {
            let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
            assert!(
                numbers.is_ok_and(|numbers| numbers <= vec![2, 17]),
                "{} needs GLIBC_{version}",
                binary.display()
            );
        }
        // A library may link with a newer function left unresolved, and then fail to load.
        let unversioned = |line: &&str| {
            line.contains("*UND*")
                && !line.contains(" w ")
                && !line.contains("GLIBC_")
                && !line.contains("GCC_")
        };
        assert_eq!(
            dump.lines().filter(unversioned).collect::<Vec<_>>(),
            [""; 0],
            "in {}",
            binary.display()
        );
    }
}
