//! Which label is which across an edit.

use kroof_analysis::diff::{Diff, Sample, Verdict};
use kroof_analysis::roofline::Roofline;
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_core::profile::{Kind, Profile, Work};

use crate::made_up::*;

/// Each kernel's label and calls.
type Kernels<'a> = &'a [(&'a str, usize)];

/// A kernel's place before, and after.
type Pair = (usize, usize);

fn with(kernels: Kernels, call: f64) -> Profile {
    let kernel =
        |&(label, calls): &(&str, usize)| leaf(Kind::ParallelFor, label, &vec![call; calls]);
    run(0.0, Vec::from_iter(kernels.iter().map(kernel)))
}

fn diff(before: &Profile, after: &Profile) -> Diff {
    Diff::of(vec![Sample::of(before)], vec![Sample::of(after)])
}

fn pairs(before: Kernels, after: Kernels) -> Vec<Pair> {
    let place = |side: Kernels, label: &str| side.iter().position(|it| it.0 == label).unwrap();
    let changes = diff(&with(before, 0.01), &with(after, 0.03)).changes;
    let paired = changes
        .iter()
        .filter(|it| it.kind.is_kernel() && it.noise.is_some());
    let mut pairs = Vec::from_iter(paired.map(|it| {
        let earlier = it.label_before.as_ref().unwrap_or(&it.label);
        (place(before, earlier), place(after, &it.label))
    }));
    pairs.sort();
    pairs
}

#[test]
fn a_label_that_an_edit_changed_in_passing_is_paired() {
    let nvcc = |number| {
        format!(
            "__nv_hdl_wrapper_t<false, false, false, __nv_dl_tag<int (*)(int, char**), &main, {number}u>, void (long)>"
        )
    };
    for (before, after) in [
        ("hydro.cpp::120::Fluxes", "hydro.cpp::123::Fluxes"),
        (
            "Fluxes (/old/src/hydro.hpp:98)",
            "Fluxes (/new/src/hydro.hpp:103)",
        ),
        ("/old/hydro.cpp:7", "/new/hydro.cpp:7"),
        ("solve, line 9", "solve, line 12"),
        ("solve:120", "solve:123"),
        (
            "(lambda at /src/a.cpp:42:30)",
            "(lambda at /src/a.cpp:45:12)",
        ),
        ("axpy[double]", "axpy[float]"),
        (
            "RX<double>(const std::vector<double>&)::<lambda(int)>",
            "RX<float>(const std::vector<float, std::allocator<float> >&)::<lambda(int)>",
        ),
        (
            "f<double>(std::vector<std::complex<double> >&)",
            "f<float>(std::vector<std::complex<float>, std::allocator<std::complex<float> > >&)",
        ),
        ("gemm_fp64", "gemm_fp32"),
        ("4AxpyIdE", "4AxpyIfE"),
        (
            "Tile<Kokkos::LayoutLeft, int, 16>",
            "Tile<Kokkos::LayoutRight, unsigned long, 32>",
        ),
        ("a.cpp:10 dot<double>", "a.cpp:12 dot<float>"),
        ("Z4mainEUliE_", "Z4mainEUliE0_"),
        ("main::$_0", "main::$_1"),
        (&nvcc(1), &nvcc(2)),
        (
            "f<double>()::<lambda(int)> #2",
            "f<float>()::<lambda(int)> #2",
        ),
    ] {
        assert_eq!(pairs(&[(before, 20)], &[(after, 30)]), [(0, 0)], "{before}");
    }
}

#[test]
fn labels_that_a_person_made_different_are_not() {
    for (before, after) in [
        ("level 1", "level 2"),
        ("stage[1]", "stage[2]"),
        ("step #2", "step #3"),
        ("long range", "int range"),
        ("a.cpp:10 flux", "a.cpp:12 update"),
        ("a.cpp:10", "b.cpp:10"),
        ("Apply<Add>", "Apply<Multiply>"),
    ] {
        assert_eq!(pairs(&[(before, 20)], &[(after, 20)]), [], "{before}");
    }
}

#[test]
fn several_alike_are_paired_only_where_one_way_fits() {
    let [one, two, three] = ["", " #2", " #3"].map(|it| format!("main()::<lambda(int)>{it}"));
    let cases: [(Kernels, Kernels, &[Pair]); 11] = [
        // Both moved, and one onto the other's line.
        (
            &[("a.c:10", 9), ("a.c:13", 9)],
            &[("a.c:13", 9), ("a.c:16", 9)],
            &[(0, 0), (1, 1)],
        ),
        (
            &[("a.c:10", 9), ("a.c:20", 9)],
            &[("a.c:11", 9), ("a.c:25", 9)],
            &[(0, 0), (1, 1)],
        ),
        // They changed places in the source, and not in the run.
        (
            &[("a.c:10", 9), ("a.c:20", 9)],
            &[("a.c:25", 9), ("a.c:11", 9)],
            &[],
        ),
        (&[("a.c:10", 9), ("a.c:20", 9)], &[("a.c:15", 9)], &[]),
        (
            &[("a.c:10", 9), ("a.c:20", 9)],
            &[("a.c:10", 9), ("a.c:20", 9), ("a.c:30", 9)],
            &[(0, 0), (1, 1)],
        ),
        (
            &[("a.c:10", 9), ("a.c:13", 9)],
            &[("a.c:13", 9), ("a.c:16", 9), ("a.c:30", 9)],
            &[],
        ),
        (
            &[("k[double]", 9), ("k[float]", 9)],
            &[("k[float]", 9), ("k[fp16]", 9)],
            &[(1, 0)],
        ),
        // A lambda came in front, and the calls show it or do not.
        (
            &[(&one, 9), (&two, 20)],
            &[(&one, 5), (&two, 9), (&three, 20)],
            &[(0, 1), (1, 2)],
        ),
        (
            &[(&one, 9), (&two, 9)],
            &[(&one, 9), (&two, 9), (&three, 9)],
            &[],
        ),
        (
            &[(&one, 9), (&two, 20)],
            &[(&one, 20), (&two, 9)],
            &[(0, 1), (1, 0)],
        ),
        (
            &[(&one, 10), (&two, 20)],
            &[(&one, 20), (&two, 40)],
            &[(0, 0), (1, 1)],
        ),
    ];
    for (before, after, expected) in cases {
        assert_eq!(pairs(before, after), expected, "{before:?} to {after:?}");
    }
    let (before, after, _) = cases[8];
    let unclear = diff(&with(before, 0.01), &with(after, 0.01));
    assert_has(&unclear.warnings[0], "main::lambda #2");
}

#[test]
fn the_new_label_is_shown_gated_and_drawn_with_the_old() {
    let side = |label, seconds| {
        let mut kernel = kernel(label, seconds);
        kernel.work = Some(Box::new(Work {
            flops: Some(1e9),
            ..Work::default()
        }));
        run(0.0, [region("step", 0.0, [kernel])])
    };
    let before = side("axpy[double]", 1.0);
    let diff = diff(&before, &side("axpy[float]", 3.0));
    assert!(diff.changes.iter().all(|it| it.verdict == Verdict::Slower));
    let text = diff
        .document(Detail::Largest, Some(0.1))
        .render(Terminal::default());
    assert_has(&text, "label changed: axpy[double] → axpy[float].");
    assert_has(&text, "mostly axpy[float]");
    assert_has(&text, "axpy[float] (+200.0%)");
    let mut roofline = Roofline::of(&before);
    diff.follow_labels(&mut roofline);
    assert_eq!(roofline.points[0].label, "axpy[float]");
}
