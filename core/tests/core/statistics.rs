use kroof_core::statistics::Statistics;

use crate::assert_near;

fn of(values: impl IntoIterator<Item = u64>) -> Statistics {
    let mut statistics = Statistics::default();
    values.into_iter().for_each(|value| statistics.add(value));
    statistics
}

#[test]
fn a_uniform_run_has_its_textbook_moments_and_percentiles() {
    let n = 100_000.0_f64;
    let metric = of(1..=100_000).metric(0.5);
    assert_eq!(
        (metric.total, metric.min, metric.max),
        (Some(n * (n + 1.0) / 4.0), Some(0.5), Some(n / 2.0))
    );
    assert_near(metric.stddev, ((n * n - 1.0) / 12.0).sqrt() / 2.0, 1e-9);
    for (percentile, share) in [(metric.p50, 0.5), (metric.p90, 0.9), (metric.p99, 0.99)] {
        assert_near(percentile, n * share / 2.0, 0.06);
    }
}

#[test]
fn a_percentile_is_within_six_percent_at_any_size() {
    let mut value = 1.0_f64;
    while value < 5e13 {
        let metric = of([0, value as u64, value as u64, 1 << 50]).metric(3.7e-10);
        assert_near(metric.p50, value.floor() * 3.7e-10, 0.06);
        value *= 1.013;
    }
}

#[test]
fn one_outlier_moves_the_mean_and_not_the_percentiles() {
    let metric = of([100_000; 99].into_iter().chain([100_000_000])).metric(1e-9);
    assert_near(metric.mean, 1.099e-3, 1e-9);
    assert_near(metric.p99, 1e-4, 0.06);
}

#[test]
fn a_small_spread_of_large_values_does_not_cancel() {
    assert_near(
        of([(1 << 45) - 1, (1 << 45) + 1]).metric(1.0).stddev,
        1.0,
        1e-9,
    );
}

#[test]
fn two_parts_add_up_to_the_whole() {
    let mut metric = of(1..=300).metric(1.0);
    metric.absorb(300, &of(301..=1000).metric(1.0), 700);
    metric.update_percentiles();
    assert_eq!(
        (metric.total, metric.min, metric.max, metric.measured_calls),
        (Some(500_500.0), Some(1.0), Some(1000.0), None)
    );
    assert_near(metric.mean, 500.5, 1e-12);
    assert_near(metric.stddev, (999_999.0_f64 / 12.0).sqrt(), 1e-9);
    assert_near(metric.p50, 500.0, 0.06);
}

#[test]
fn histogram_bins_are_sixteenths_of_the_logarithm() {
    for value in [3.3e-10_f64, 1e-4, 0.999, 1.0, 1.05, 7e12] {
        let mut histogram = kroof_core::profile::Histogram::default();
        histogram.add(value, 1);
        let bin = (16.0 * value.log2()).floor();
        assert_eq!(
            serde_json::json!(histogram),
            serde_json::json!([[bin as i64, 1]])
        );
        assert_near(histogram.quantile(0.5), ((bin + 0.5) / 16.0).exp2(), 1e-9);
    }
}
