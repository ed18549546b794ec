//! A figure that is an estimate, a bound or less than it seems says so on the page.

use serde_json::json;

use super::{NAMES, kernel, node, open_json, profile};

#[test]
fn times_that_are_not_plain_measurements_are_marked() {
    let mut slowed = kernel("slowed", 8.0, 8e9, json!({ "core": 8e10 }));
    slowed["metrics"]["native_time"] = json!({ "total": null });
    let mut run = profile(node("root", "app", 10.0, vec![slowed]));
    run["tree"]["metrics"]["tool_time"] = json!({ "total": 0.0001, "self": 0.0001 });
    run["metadata"] = json!({ "timing": { "hip": "launch" } });
    run["gpu"] = json!({ "seconds": 10.0, "busy_seconds": 3.0, "dropped_records": 2 });
    run["memory"] =
        json!({ "spaces": [{ "name": "Host", "peak": { "views": [{ "label": "x" }] } }] });
    (run["complete"], run["ended_by"]) = (json!(false), json!("checkpoint"));

    let mut page = open_json(&run);
    assert_eq!(
        page.texts("#body [role=row]:nth-child(2) > *")[..6],
        ["slowed", "80.0%", "~8.00 s", "~8.00 s", "10", "~800 ms"]
    );
    for (place, words) in [
        (".notice", "still running"),
        ("#tree", "counting slowed every call"),
        ("#tree", "only those of their launches"),
        ("#gpu", "Busy>3.00 s"),
        ("#gpu", "2 records lost"),
        ("#memory", "kroof's own time included"),
    ] {
        let text = page.text(place);
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    assert!(!page.text("#memory").contains("Every View was freed"));
    page.assert_clean();
}

#[test]
fn the_time_at_stake_of_several_ranks_is_that_of_one() {
    let mut run = profile(node(
        "root",
        "app",
        20.0,
        vec![kernel("slow", 20.0, 8e6, json!({ "core": 8e6 }))],
    ));
    run["ranks"] = json!({ "count": 2 });
    assert!(
        open_json(&run)
            .text(".finding")
            .contains("s a rank at stake")
    );
}

#[test]
fn a_flat_profile_counts_no_time_twice() {
    let mut solve = node("region", "solve", 10.0, Vec::new());
    solve["metrics"]["wall_time"]["self"] = json!(2.0);
    let stream = kernel("stream", 8.0, 8e9, json!({ "core": 8e10 }));
    let mut run = profile(node("root", "app", 10.0, vec![solve, stream]));
    run["memory"] = json!({ "spaces": [{ "name": "Host" }] });

    let mut page = open_json(&run);
    assert_eq!(page.texts(NAMES), ["app", "solve", "stream"]);
    assert_eq!(
        page.texts(".frame"),
        ["app (10.0 s)", "stream (8.00 s)", "solve (2.00 s)"]
    );
    page.hover(".frame[aria-label^=stream]");
    assert!(page.text("#tip").contains("Of the whole80.0%"));
    assert!(page.text("#verdicts").contains("--simulate-cache"));
    assert!(page.text("#memory").contains("Every View was freed"));
    page.assert_clean();
}
