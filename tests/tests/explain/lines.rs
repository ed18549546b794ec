//! Where: the user's line, whatever holds the code and its line tables.

use std::fs;

use kroof_tests::{Kokkos, Program, Sandbox, python};

use crate::{SOURCE, assert_at, explain, line_of, point, subjects};

const TRANSPOSES: &str = "// <b>transposes</b>";

#[test]
fn a_resolved_profile_explains_itself_without_the_program() {
    for kokkos in Kokkos::ALL {
        let sandbox = Sandbox::with_roofs();
        fs::copy(subjects(kokkos), sandbox.path("app")).unwrap();
        let place = format!("subjects.cpp:{}", line_of(TRANSPOSES));
        let run = explain(&sandbox, "./app")
            .arg("transpose")
            .threads(2)
            .succeeds();
        run.assert_stderr(&place).assert_stderr(TRANSPOSES);
        assert_at(&point(&sandbox, "out", "transpose"), TRANSPOSES);

        fs::remove_file(sandbox.path("app")).unwrap();
        let saved = sandbox
            .kroof(["explain", "--kernel", "^trans", "out"])
            .succeeds();
        saved
            .assert_stdout(&place)
            .assert_stdout("for (long j = 0; j < n; ++j)");
        saved.assert_stdout("strided, by 8192 B");
        let slip = sandbox
            .kroof(["explain", "--kernel", "trnaspose", "out"])
            .run();
        slip.assert_stderr("did you mean transpose?");
    }
}

#[test]
fn a_rebuilt_program_is_noticed_and_not_misread() {
    let sandbox = Sandbox::with_roofs();
    fs::copy(subjects(Kokkos::V3), sandbox.path("app")).unwrap();
    let batch = sandbox.profiled(Kokkos::V3, "./app").arg("transpose");
    batch
        .env("KROOF_COMPONENTS", "roofline")
        .env("KROOF_OUTPUT", "out")
        .succeeds();
    fs::copy(subjects(Kokkos::V5), sandbox.path("app")).unwrap();
    let stale = sandbox.kroof(["explain", "-o", "stale", "out"]).succeeds();
    stale.assert_stdout("app was rebuilt after the run");
    assert!(point(&sandbox, "stale", "transpose")["diagnosis"]["lines"][0]["line"].is_null());

    fs::copy(subjects(Kokkos::V3), sandbox.path("app")).unwrap();
    sandbox.kroof(["explain", "-o", "again", "out"]).succeeds();
    assert_at(&point(&sandbox, "again", "transpose"), TRANSPOSES);
}

#[test]
fn without_line_tables_it_gives_functions_until_the_debug_file_is_there() {
    let sandbox = Sandbox::with_roofs();
    fs::copy(subjects(Kokkos::V3), sandbox.path("app")).unwrap();
    let objcopy = |words: &str| sandbox.command("objcopy").args(words.split(' ')).succeeds();
    objcopy("--only-keep-debug app app.debug");
    objcopy("--strip-debug --add-gnu-debuglink=app.debug app");
    fs::rename(sandbox.path("app.debug"), sandbox.path("elsewhere")).unwrap();
    explain(&sandbox, "./app")
        .arg("transpose")
        .succeeds()
        .assert_stderr("`-g1`");
    let first = &point(&sandbox, "out", "transpose")["diagnosis"]["lines"][0];
    assert!(
        first["file"].is_null() && first["line"].is_null() && first["function"].is_string(),
        "{first}"
    );

    fs::rename(sandbox.path("elsewhere"), sandbox.path("app.debug")).unwrap();
    sandbox.kroof(["explain", "-o", "again", "out"]).succeeds();
    assert_at(&point(&sandbox, "again", "transpose"), TRANSPOSES);
}

#[test]
fn a_library_that_python_loads_has_its_lines() {
    let library = Program::kokkos(Kokkos::V3, SOURCE)
        .flags(["-g1"])
        .build_library("libsubjects.so");
    let script = "import ctypes as c, sys; c.CDLL(sys.argv[1]).main(2, (c.c_char_p * 3)(b'app', b'transpose'))";
    let sandbox = Sandbox::with_roofs();
    explain(&sandbox, python())
        .args(["-c", script])
        .arg(library)
        .succeeds();
    let point = point(&sandbox, "out", "transpose");
    assert_at(&point, TRANSPOSES);
    assert_eq!(point["diagnosis"]["lines"][0]["module"], "libsubjects.so");
}

#[test]
fn an_unnamed_kernel_is_shown_with_its_place() {
    for kokkos in Kokkos::ALL {
        let sandbox = Sandbox::with_roofs();
        explain(&sandbox, subjects(kokkos))
            .arg("unnamed")
            .succeeds();
        let place = format!(" at subjects.cpp:{}", line_of("// has no name"));
        let report = sandbox.kroof(["report", "out"]).succeeds().stdout;
        assert!(
            report
                .lines()
                .any(|line| line.contains(&place) && line.contains(" for ")),
            "{report}"
        );
    }
}

#[test]
fn line_tables_that_name_another_kind_of_file_get_none_of_its_text() {
    let sandbox = Sandbox::with_roofs();
    let private = sandbox.write("private.txt", "secret\n".repeat(200));
    let source = fs::read_to_string(kroof_tests::repository(SOURCE)).unwrap();
    let source = sandbox.write("named.cpp", format!("#line 1 {private:?}\n{source}"));
    let build = sandbox
        .command("g++")
        .arg(source)
        .args(["-O1", "-g1", "-std=c++14", "-o", "app"]);
    build
        .args(["-isystem/usr/include/trilinos", "-ltrilinos_kokkoscore"])
        .succeeds();
    let run = explain(&sandbox, "./app").arg("transpose").succeeds();
    run.assert_stderr("private.txt:");
    assert!(!run.stderr.contains("secret") && !sandbox.profile().to_string().contains("secret"));
}

#[test]
fn source_text_is_only_the_hot_lines_and_can_be_left_out() {
    let has_text = |sandbox: &Sandbox, text: &str| {
        sandbox
            .kroof(["report", "out", "--html", "out/page.html"])
            .succeeds();
        let mut files = fs::read_dir(sandbox.path("out")).unwrap().flatten();
        files.any(|file| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(text))
    };
    let sandbox = Sandbox::with_roofs();
    explain(&sandbox, subjects(Kokkos::V3))
        .arg("transpose")
        .succeeds();
    assert!(has_text(&sandbox, "transposes") && !has_text(&sandbox, "setitimer"));

    for setting in ["off", " No ", "of"] {
        let sandbox = Sandbox::with_roofs();
        let batch = sandbox
            .profiled(Kokkos::V3, subjects(Kokkos::V3))
            .arg("transpose");
        let batch = batch
            .env("KROOF_COMPONENTS", "roofline")
            .env("KROOF_OUTPUT", "out");
        batch.env("KROOF_SOURCE_TEXT", setting).succeeds();
        sandbox.kroof(["explain", "-o", "out", "out"]).succeeds();
        assert_at(&point(&sandbox, "out", "transpose"), TRANSPOSES);
        assert!(!has_text(&sandbox, "transposes"), "{setting:?}");
    }
}
