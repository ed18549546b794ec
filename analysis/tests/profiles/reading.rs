use std::path::Path;

use kroof_analysis::diff::{Diff, Sample};
use kroof_analysis::export;
use kroof_analysis::read::{MAX_FILE_BYTES, parse_profile, read_profile};
use kroof_analysis::report::render;
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_core::profile::{Device, Kind, MAX_TREE_DEPTH, Profile, Roof, RoofKind, Work};
use serde_json::{Value, json};

use crate::made_up::*;

fn parse(bytes: impl AsRef<[u8]>) -> Result<Profile, String> {
    parse_profile(Path::new("p.json"), bytes.as_ref()).map_err(|error| error.to_string())
}

/// Everything that the commands do with a profile, but for drawing it.
fn use_fully(profile: &Profile, other: &Profile) {
    let merged = merge([profile.clone(), as_rank(other.clone(), 1, 2)]);
    for profile in [profile, &merged] {
        for text in [
            render(
                profile,
                Terminal {
                    width: Some(40),
                    styled: false,
                },
                Detail::All,
            ),
            export::csv(profile),
            export::folded(profile),
        ] {
            assert!(
                !text.contains(|c: char| c.is_control() && c != '\n'),
                "{text:?}"
            );
        }
        assert!(export::hatchet(profile).starts_with("[{"));
        Diff::of(vec![Sample::of(other)], vec![Sample::of(profile)])
            .document(Detail::All, Some(0.1))
            .markdown();
    }
}

#[test]
fn a_profile_reads_the_same_however_it_was_saved() {
    let profile = run(0.5, [region("é核𝄞", 0.25, [kernel(HOSTILE, 0.1)])]);
    let pretty = serde_json::to_string_pretty(&profile).unwrap();
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let marked = format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n"));
    for bytes in [
        serde_json::to_vec(&profile).unwrap(),
        serde_json::to_value(&profile).unwrap().to_string().into(),
        pretty.replace("  ", "\t").into(),
        format!("\n\n{pretty}\n\x1a").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&pretty, u16::to_le_bytes),
        utf16(&pretty, u16::to_be_bytes),
        marked.into(),
    ] {
        assert_eq!(parse(bytes).unwrap(), profile);
    }
}

/// `value` with its keys in falling order, all but digits escaped, and its numbers as `spell` has doubles.
fn rewritten(value: &Value, spell: fn(f64) -> String) -> String {
    let string = |text: &str| {
        let units = text.encode_utf16().map(|unit| match unit {
            0x30..=0x39 => (unit - 0x30).to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        format!("\"{}\"", String::from_iter(units))
    };
    match value {
        Value::Number(number) => spell(number.as_f64().unwrap()),
        Value::String(text) => string(text),
        Value::Array(items) => {
            let items = items.iter().map(|item| rewritten(item, spell));
            format!("[{}]", Vec::from_iter(items).join(","))
        }
        Value::Object(fields) => {
            let field =
                |(key, value): (&String, _)| format!("{}:{}", string(key), rewritten(value, spell));
            format!(
                "\r\n{{{}}}",
                Vec::from_iter(fields.iter().rev().map(field)).join(",")
            )
        }
        other => other.to_string(),
    }
}

#[test]
fn a_profile_reads_the_same_when_its_numbers_have_been_doubles() {
    let spellings: [fn(f64) -> String; 3] = [
        |it| format!("{it:?}"),
        |it| format!("{it:e}"),
        |it| format!("{it:.17E}"),
    ];
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    let names = [
        "version-1/merged.json",
        "causes/unoptimised.json",
        "h100/profile.json",
    ];
    for (name, spell) in names.into_iter().zip(spellings) {
        let mut profile = read_profile(&fixtures.join(name)).unwrap();
        profile.metadata.allocated_bytes = u64::MAX;
        let text = format!("\u{feff}{}", rewritten(&json!(profile), spell));
        for module in profile.code.modules.values_mut() {
            module.modified = module.modified.map(|it| it as f64 as u64);
        }
        assert!(parse(text).unwrap() == profile, "{name}");
    }

    let label = r#"1.0 \" 2e3 \"#;
    let good = serde_json::to_string(&run(0.5, [kernel(label, 1.0)])).unwrap();
    let with_calls = |calls| parse(good.replace("\"calls\":100", &format!("\"calls\":{calls}")));
    for (spelt, calls) in [
        ("1.0E+2", 100),
        ("-0.0", 0),
        ("18446744073709552000", u64::MAX),
    ] {
        let kernel = &with_calls(spelt).unwrap().tree.children[0];
        assert_eq!((kernel.calls, &*kernel.label), (calls, label));
    }
    assert_has(&with_calls("1.5").unwrap_err(), "`1.5`");
    assert_has(
        &parse(good.replace("\"version\":1", "\"version\":2.0")).unwrap_err(),
        "version 2",
    );
}

#[test]
fn a_median_of_nothing_is_zero_in_old_profiles_too() {
    let mut profile = run(0.5, [leaf(Kind::Fence, "idle", &[0.0, 0.0, 1.0])]);
    let median = |profile: &Profile| profile.tree.children[0].metrics["wall_time"].p50;
    assert_eq!(median(&profile), Some(0.0));
    profile.tree.children[0]
        .metrics
        .values_mut()
        .for_each(|it| it.p50 = Some(1.14e-308));
    assert_eq!(
        median(&parse(json!(profile).to_string()).unwrap()),
        Some(0.0)
    );
}

#[test]
fn the_least_that_the_format_asks_for_is_enough() {
    let tree = json!({"name": "app", "label": "app", "kind": "root", "calls": 1, "metrics": {}, "children": [
        {"name": "axpy", "label": "axpy", "kind": "parallel_for", "calls": 100, "metrics": {"wall_time": {"total": 0.11}}}]});
    let profile = json!({"format": "kroof-profile", "version": 1, "complete": true, "ended_by": "finalize", "tree": tree, "from_the_future": [{}]});
    let profile = parse(profile.to_string()).unwrap();
    assert_has(
        &render(&profile, Terminal::default(), Detail::Largest),
        "axpy for 100 110 ms 100.0%",
    );
    use_fully(&profile, &profile);
}

#[test]
fn each_kind_of_damage_is_named_with_the_file() {
    let good = serde_json::to_string(&run(0.5, [kernel("axpy", 1.0)])).unwrap();
    let cases: [(Vec<u8>, &str); 16] = [
        (b" \n".into(), "empty"),
        (good[..good.len() / 2].into(), "cut short"),
        ([good.as_str(); 2].concat().into(), "trailing characters"),
        (b"\x1f\x8b\x08".into(), "gunzip"),
        (b"{\"a\": \"\xe9t\"}".into(), "not UTF-8"),
        (b"{\0\0\0}\0\0\0".into(), "another encoding"),
        (b"\xff\xfe\0\0{\0\0\0".into(), "another encoding"),
        (b"[1, 2]".into(), "not a kroof profile"),
        (b"{\"traceEvents\": []}".into(), "not a kroof profile"),
        (
            good.replace("kroof-profile", "other").into(),
            "not a kroof profile",
        ),
        (
            good.replace("\"version\":1", "\"version\":2").into(),
            "version 2",
        ),
        (
            b"{\"format\": \"kroof-profile\", \"version\": 3, \"tree\": 0}".into(),
            "update kroof",
        ),
        (good.replace("\"calls\":100", "\"calls\":-1").into(), "`-1`"),
        (
            good.replace("\"total\":1.5", "\"total\":-1.5").into(),
            "no possible wall_time",
        ),
        (good.replace("parallel_for", "root").into(), "axpy"),
        (
            good.replace("\"ranks\":null", "\"ranks\":4000000000")
                .into(),
            "ranks",
        ),
    ];
    for (bytes, cause) in cases {
        let error = parse(bytes).unwrap_err();
        assert!(
            error.starts_with("p.json: ") && error.contains(cause),
            "{error} lacks {cause}"
        );
    }
    let error = parse(good.replace("parallel_for", &"\\u001b".repeat(9999))).unwrap_err();
    assert!(error.len() < 500 && !error.contains('\x1b'), "{error}");
}

#[test]
fn the_deepest_tree_is_read_and_a_deeper_one_refused() {
    let nested = |depth: usize| {
        let node = |kind| {
            format!(
                r#"{{"name":"n","label":"n","kind":"{kind}","calls":1,"metrics":{{"wall_time":{{"total":1}}}},"children":["#
            )
        };
        let tree = node("root") + &node("region").repeat(depth) + &"]}".repeat(depth + 1);
        format!(
            r#"{{"format":"kroof-profile","version":1,"complete":true,"ended_by":"finalize","tree":{tree}}}"#
        )
    };
    let profile = parse(nested(MAX_TREE_DEPTH)).unwrap();
    assert_eq!(profile.tree.walk().count(), MAX_TREE_DEPTH + 1);
    use_fully(&profile, &profile);
    for json in [
        nested(MAX_TREE_DEPTH + 1),
        nested(20_000),
        "[".repeat(1 << 20),
    ] {
        assert_has(&parse(json).unwrap_err(), "nested too deeply");
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_has(
        &read_profile(file.path()).unwrap_err().to_string(),
        "too large: the limit for a profile is 512 MiB",
    );
    assert_has(
        &parse(format!("{{\"a\":[{}", "{},".repeat(4_000_001))).unwrap_err(),
        "JSON objects",
    );
}

fn pointers(value: &Value, pointer: String, all: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| pointers(value, format!("{pointer}/{key}"), all)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, value)| pointers(value, format!("{pointer}/{at}"), all)),
        _ => {}
    }
    all.push(pointer);
}

/// Set `KROOF_FUZZ_ROUNDS` for a longer search.
#[test]
fn no_mutated_profile_causes_a_panic() {
    let work = Work {
        flops: Some(1e9),
        seconds: Some(1.0),
        bytes: [("core".into(), 1e9)].into(),
        ..Work::default()
    };
    let counted = kroof_core::profile::Node {
        work: Some(work.into()),
        ..kernel("a", 1.0)
    };
    let solve = region(
        "solve",
        0.5,
        [
            counted,
            gpu_kernel("b", 1.0),
            fence(0.5),
            leaf(Kind::DeepCopy, "c", &[2.0]),
        ],
    );
    let mut single = with_gpu(run(0.1, [solve, leaf(Kind::Section, "s", &[1.0])]), 1.0);
    single.roofs = vec![Roof::new("fp64", Device::Cpu, RoofKind::Compute, 1e11, "")];
    let seeds = [
        &single,
        &ranks([single.clone(), run(9.0, [kernel("a", 9.0)])]),
    ]
    .map(|seed| serde_json::to_value(seed).unwrap());
    let extremes = json!([
        0,
        1,
        -1,
        1e-320,
        1e17,
        1e308,
        -1e308,
        u64::MAX,
        u32::MAX,
        32767,
        -32768,
        null,
        true,
        [],
        {},
        "",
        HOSTILE,
        "root",
        "section",
        "region",
        "mark",
        "gpu_kernel"
    ]);

    let rounds = std::env::var("KROOF_FUZZ_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    let (mut random, mut accepted) = (Random(1), 0);
    for round in 0..rounds {
        let (mut value, mut places) = (seeds[round % 2].clone(), Vec::new());
        pointers(&value, String::new(), &mut places);
        for _ in 0..1 + random.below(6) {
            let extreme = &extremes[random.below(extremes.as_array().unwrap().len())];
            let Some(place) = value.pointer_mut(&places[random.below(places.len())]) else {
                continue;
            };
            if std::mem::discriminant(place) == std::mem::discriminant(extreme)
                || random.below(4) == 0
            {
                *place = extreme.clone();
            }
        }
        let mut bytes = value.to_string().into_bytes();
        if random.below(8) == 0 {
            let at = random.below(bytes.len());
            bytes[at] = random.below(256) as u8;
        }
        if let Ok(profile) = parse(&bytes) {
            accepted += 1;
            let outcome = std::panic::catch_unwind(|| use_fully(&profile, &single));
            assert!(
                outcome.is_ok(),
                "round {round}: {}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }
    assert!(
        accepted > rounds / 5 && accepted < rounds,
        "{accepted} were accepted"
    );
}
