use super::*;
use crate::profile::Kind;

fn names(labels: &[&str]) -> Vec<String> {
    let mut root = Node::new(Kind::Root, "app");
    root.children = labels
        .iter()
        .map(|&label| Node::new(Kind::ParallelFor, label))
        .collect();
    assign(&mut root);
    root.children.into_iter().map(|node| node.name).collect()
}

fn gate(functor: &str, gate: &str, precision: &str) -> String {
    let scope = "Pennylane::LightningKokkos::Functors";
    let view = format!("Kokkos::View<Kokkos::complex<{precision}>*>");
    format!(
        "{scope}::{functor}<{precision}, {scope}::{gate}<Kokkos::OpenMP, {precision}>({view}, std::size_t, \
         const std::vector<long unsigned int>&, bool)::<lambda({view}, std::size_t, std::size_t)>, false>"
    )
}

#[test]
fn what_a_person_wrote_stays() {
    let labels = [
        "i",
        "f",
        "2nd",
        "3D",
        "3D_x",
        "Norm",
        "Zero",
        "_init",
        "read/write",
        "a < b",
        "N1/Z2",
        "KokkosBlas::update<a,b,0>",
        "Kokkos::View::initialization [Tpetra::CrsGraph::gblInd] via memset",
        "Kokkos::parallel_reduce: fence due to result being value, not view",
    ];
    assert_eq!(names(&labels), labels);
}

#[test]
fn what_a_compiler_wrote_is_cut_down() {
    for (label, name) in [
        ("", "(unnamed)"),
        ("3Dot", "Dot"),
        ("4AxpyIdE", "Axpy<double>"),
        ("Z4mainEUliRdE1_", "main::lambda#3"),
        ("N2md5ForceE/N2md7TagHalfE", "md::Force/md::TagHalf"),
        ("N12_GLOBAL__N_14StepE", "Step"),
        (
            "N6Tpetra7Details4Impl37ConvertColumnIndicesFromGlobalToLocalIixN6Kokkos6DeviceINS3_6SerialENS3_9HostSpaceEEEmmEE",
            "ConvertColumnIndicesFromGlobalToLocal",
        ),
        (
            "_ZN6Kokkos4Impl33cuda_parallel_launch_local_memoryINS0_11ParallelForIZ5scalePKcRKNS_4CudaENS_4ViewIPdJEEEEUliE_NS_11RangePolicyIJS5_EEES5_EEEEvT_",
            "scale::lambda#1",
        ),
        ("_Z5scaleIdEvPT_i", "scale<double>"),
        ("main(int, char**)::<lambda(int)>", "main::lambda"),
        (
            "(lambda at /src/app/solver.cpp:42:30)",
            "lambda at solver.cpp:42",
        ),
        (
            "Pennylane::LightningKokkos::StateVectorKokkos<double>::setBasisState(std::size_t)::<lambda(std::size_t)>",
            "StateVectorKokkos::setBasisState::lambda",
        ),
        (
            &gate("applyNC1Functor", "applyNCRX", "double"),
            "applyNC1Functor<applyNCRX>",
        ),
        (
            "__nv_hdl_wrapper_t<false, false, false, __nv_dl_tag<int (*)(int, char**), &main, 2u>, void (long), Kokkos::View<double*> >",
            "main::lambda#2",
        ),
    ] {
        assert_eq!(names(&[label]), [name], "{label}");
    }
}

#[test]
fn a_kernel_is_named_after_the_functor_inside_kokkoss_wrappers() {
    let reducer = |functor: &str| {
        format!(
            "CombinedFunctorReducer<{functor}, FunctorAnalysis<FunctorPatternInterface::REDUCE, Kokkos::RangePolicy<Kokkos::Cuda>, {functor}, double>::Reducer, void>"
        )
    };
    let in_impl = |name: String| format!("Kokkos::Impl::{name}");
    let several = "Kokkos::Impl::CombinedReductionFunctorWrapper<md::Virial, Kokkos::HostSpace, Kokkos::Sum<double>, Kokkos::Max<int> >";
    let driver = format!(
        "ParallelReduce<{}, Kokkos::RangePolicy<>, Kokkos::Cuda>",
        in_impl(reducer("md::Energy"))
    );
    for (label, name) in [
        (reducer("SPARTA_NS::ComputeTempKokkos"), "ComputeTempKokkos"),
        (
            in_impl(reducer("md::Pair")) + "/md::TagHalf",
            "Pair/TagHalf",
        ),
        (
            reducer("main(int, char**)::<lambda(int, double&)>"),
            "main::lambda",
        ),
        (
            reducer(&gate("getExpVal", "pauliZ", "double")),
            "getExpVal<pauliZ>",
        ),
        (reducer(several), "Virial"),
        (
            in_impl(format!(
                "cuda_parallel_launch_local_memory<{} >",
                in_impl(driver)
            )),
            "Energy",
        ),
        (
            "N6Kokkos4Impl22CombinedFunctorReducerI3DotNS0_7ReducerEvEE".into(),
            "Dot",
        ),
        (
            "mine::ParallelFor<physics::radiation::Transport, physics::Policy>".into(),
            "ParallelFor",
        ),
    ] {
        assert_eq!(names(&[&label]), [name], "{label}");
    }
}

#[test]
fn lambdas_that_share_a_label_keep_their_ordinals() {
    let [int, long] = ["int", "long"].map(|it| format!("main()::<lambda({it})>"));
    let [second, other] = [&int, &long].map(|label| format!("{label} #2"));
    assert_eq!(
        names(&[&int, &second, "step #2"]),
        ["main::lambda", "main::lambda #2", "step #2"]
    );
    assert_eq!(
        names(&[&second, &other]),
        ["main::lambda [int] #2", "main::lambda [long] #2"]
    );
    assert!(lacks_place(&second) && !lacks_place("step #2"));
}

#[test]
fn twins_get_the_words_that_tell_them_apart() {
    let (double, float) = (gate("apply", "rx", "double"), gate("apply", "rx", "float"));
    assert_eq!(
        names(&[&double, &float, &double]),
        [
            "apply<rx> [double]",
            "apply<rx> [float]",
            "apply<rx> [double]"
        ]
    );
    let long = |middle| format!("{0} {middle} {0}", "word ".repeat(40));
    let cut = names(&[&long("left"), &long("right")]);
    assert!(
        cut[0].ends_with("[left]")
            && cut[1].ends_with("[right]")
            && cut[1].chars().count() < LONGEST,
        "{cut:?}"
    );
}

#[test]
fn any_labels_get_different_short_names() {
    let pieces = [
        "<lambda(",
        ")>",
        "::",
        "<",
        ">",
        "(",
        ")",
        "a",
        "3Dot",
        "Dot",
        "/",
        " ",
        "核",
        "Z4mainEUliE_",
        "(unnamed)",
        "__nv_",
        "__nv_dl_tag<",
        ",",
        "&",
        "S_",
        " #2",
    ];
    let mut seed = 1_u64;
    let mut next = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    let mut labels: HashSet<String> = (0..20_000)
        .map(|_| (0..next(9)).map(|_| pieces[next(pieces.len())]).collect())
        .collect();
    labels.extend([
        "N1aI".repeat(3000),
        "a<".repeat(50_000) + &">".repeat(50_000),
        "核".repeat(101),
    ]);
    let names = names(&labels.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(names.iter().collect::<HashSet<_>>().len(), labels.len());
    assert!(
        names
            .iter()
            .all(|name| !name.trim().is_empty() && name.chars().count() <= 2 * LONGEST)
    );
}
