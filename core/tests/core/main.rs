//! The core's parts on their own, with a clock that the tests set.

mod job;
mod recorder;
mod replay;
mod sampling;
mod settings;
mod statistics;
mod terms;
mod thinning;

#[track_caller]
fn assert_near(actual: Option<f64>, expected: f64, tolerance: f64) {
    let actual = actual.expect("a value");
    assert!(
        (actual - expected).abs() <= tolerance * expected.abs(),
        "{actual} is not {expected}"
    );
}
