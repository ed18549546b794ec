//! The page's roofline, with outliers and with markers in one spot.

use kroof_tests::{assert_near, number};
use serde_json::json;

use super::{Browser, SELECTED, kernel, node, profile};

/// For each axis, the decades that it spans and the value at the marker of `name`, read off its ticks.
fn read_off(page: &mut Browser, name: &str) -> [[f64; 2]; 2] {
    let axes = "[['middle', 'x', 'width', 0], ['end', 'y', 'height', 4]].map(([anchor, axis, size, baseline]) => {
        const value = text => Math.log10(text.replace(/^(?:(\\d)×)?10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)$/, (_, digit, power) =>
            `${digit ?? 1}e${[...power].map(it => it == '⁻' ? '-' : '⁰¹²³⁴⁵⁶⁷⁸⁹'.indexOf(it)).join('')}`));
        const [a, b] = [...document.querySelectorAll(`#chart [text-anchor=${anchor}]`)].map(it => [it.getAttribute(axis) - baseline, value(it.textContent)]);
        const slope = (b[1] - a[1]) / (b[0] - a[0]);
        return [Math.abs(slope) * document.querySelector('#chart rect').getAttribute(size), 10 ** (a[1] + slope * (e.getAttribute(`c${axis}`) - a[0]))];
    })";
    let read = page.on(&format!(".point[aria-label={name}] circle"), axes);
    [0, 1].map(|axis| [0, 1].map(|part| number(&read[axis][part])))
}

pub fn a_filter_rescales_the_axes(page: &mut Browser) {
    let kernels = vec![
        kernel("stray", 5.0, 5e3, json!({ "L1": 5e8 })),
        kernel("stream", 2.0, 1e9, json!({ "L1": 1e11 })),
        kernel("dense", 1.0, 5e10, json!({ "L1": 1e9 })),
    ];
    page.show_json(&profile(node("root", "app", 8.0, kernels)));
    assert!(page.text(".entry").contains("stray (off the scale)"));
    page.hover(".point[aria-label=stray] polygon");
    assert!(page.text("#tip").contains("Off the scale"));

    // The filter, a kernel, its FLOP/byte and GFLOP/s, and the most decades of an axis.
    for (filter, name, place, most) in [
        (" ", "stream", [0.01, 0.5], 5.0),
        ("str", "stream", [0.01, 0.5], 2.0),
        ("dense", "dense", [50.0, 50.0], 2.0),
        ("stray", "stray", [1e-5, 1e-6], 4.0),
    ] {
        page.type_into("#roofline-filter", filter);
        for ([decades, value], expected) in read_off(page, name).into_iter().zip(place) {
            assert!(decades < most, "{filter}: {decades}");
            assert_near(value, expected, 0.01);
        }
    }
    page.type_into("#roofline-filter", "none");
    assert_eq!(page.text("#point-count"), "0 of 3 drawn");
}

pub fn markers_that_overlap_can_each_be_reached(page: &mut Browser) {
    let at_one_spot = |(name, seconds): (_, f64)| {
        kernel(
            name,
            seconds,
            seconds * 1e9,
            json!({ "DRAM": seconds * 1e9 }),
        )
    };
    let kernels = [("first", 4.0), ("second", 4.0), ("third", 2.0)].map(at_one_spot);
    page.show_json(&profile(node("root", "app", 10.0, kernels.into())));
    page.hover(".point polygon");
    let tip = page.text("#tip");
    assert!(
        ["first", "second (40.0%)", "third (20.0%)"]
            .iter()
            .all(|it| tip.contains(it)),
        "{tip}"
    );
    page.click(".point polygon");
    page.hover("#pile :nth-child(3)");
    assert_eq!(page.text("#tip strong"), "third");
    page.press("Tab Enter");
    assert_eq!(page.text(SELECTED), "second");
}
