//! A kernel opens its diagnosis, its source and its Views.

use kroof_tests::{read_json, repository};
use serde_json::json;

use super::open_json;

#[test]
fn a_kernel_opens_its_cause_its_source_as_text_and_its_views() {
    let mut profile = read_json(repository("tests/fixtures/causes/profile.json"));
    let hostile = "</td><script>window.hit=1</script> a<b && c>d";
    let sources =
        profile["code"]["sources"]["/recorded/examples/causes/strided_access.hpp"].as_object_mut();
    sources
        .unwrap()
        .values_mut()
        .for_each(|text| *text = json!(hostile));

    let mut page = open_json(&profile);
    let row = ".why[data-kernel=heat_flux]";
    let is_open = format!("document.querySelector('{row}').open");
    assert_eq!(page.eval(&is_open), false);
    page.eval(
        "document.querySelectorAll('details:has(.why)').forEach((list) => (list.open = true))",
    );
    page.click(&format!("{row} summary"));
    assert_eq!(page.eval(&is_open), true);
    let text = page.text(row);
    for words in [
        "strided access",
        "View \"temperature\"",
        "strided, by",
        "LayoutLeft",
    ] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    assert!(page.text(&format!("{row} .hot")).contains(hostile));
    assert_eq!(page.eval("'hit' in window"), false);
    page.assert_clean();
}
