//! The controls and the views stay in step, and the keyboard reaches them.

use serde_json::Value;

use super::{Browser, SELECTED, small_run};

/// What the controls say, and what the views show.
fn state(page: &mut Browser) -> Value {
    page.wait_for("true");
    page.eval(
        "[[...document.querySelectorAll('input, select')].map(e => e.type == 'checkbox' ? e.checked : e.value),
          [...document.querySelectorAll('#rows, #frames, #verdicts, #chart, [aria-sort], #details')].map(e => e.textContent),
          document.querySelectorAll('[data-level]').length]",
    )
}

pub fn the_history_restores_views_with_their_controls(page: &mut Browser) {
    let mut run = small_run();
    run["tree"]["metrics"]["cpu_time"] = serde_json::json!({ "total": 3.0 });
    page.show_json(&run);
    let first = state(page);
    page.type_into("#roofline-filter", "den");
    page.click("#levels [value=L1]");
    page.type_into("#tree-filter", "s");
    for select in ["#grouping", "#extra-column", "#flame-metric"] {
        page.on(select, "e.focus()");
        page.press("ArrowDown");
    }
    page.click("#headings button");
    let chosen = state(page);
    assert!(
        (0..7).all(|nth| nth == 2 || first[0][nth] != chosen[0][nth]),
        "{chosen}"
    );

    page.engine.visit("about:blank");
    page.engine.back();
    assert_eq!(state(page), chosen);
    page.engine.reload();
    assert_eq!(state(page), chosen);

    page.click("#verdicts button");
    let revealed = state(page);
    assert_eq!(page.text(SELECTED), "dense");
    for (step, hash, expected) in [("back", "", chosen), ("forward", "#tree", revealed)] {
        page.eval(&format!("history.{step}()"));
        page.wait_for(&format!("location.hash == '{hash}'"));
        assert_eq!(state(page), expected);
    }
}

pub fn the_colour_scheme_outlasts_a_reload(page: &mut Browser) {
    let is_dark = |page: &mut Browser| {
        page.eval("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")
    };
    page.show_json(&small_run());
    assert_eq!(is_dark(page), false);
    page.engine.prefer_dark(true);
    page.wait_for("matchMedia('(prefers-color-scheme: dark)').matches");
    assert_eq!(is_dark(page), true);
    for wanted in [false, true] {
        page.click("#theme");
        page.engine.prefer_dark(!wanted);
        page.engine.reload();
        assert_eq!(is_dark(page), wanted);
    }
}

pub fn the_keyboard_reaches_the_links_of_tables(page: &mut Browser) {
    page.show_json(&small_run());
    page.on(".point[tabindex='0']", "e.focus()");
    page.press("Tab Tab");
    assert_eq!(page.text("#verdicts :focus"), "fill");
    page.press("Enter");
    assert_eq!(page.text(SELECTED), "fill");
}
