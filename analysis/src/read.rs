//! Reads one profile, however an editor saved it, and refuses what is damaged or beyond the limits.
//!
//! A profile may be UTF-8 or UTF-16, with any byte-order mark and order of keys, and may come from a pipe.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use kroof_core::profile::{
    CPU_TIME, FORMAT, GPU_TIME, Kind, MAX_TREE_DEPTH, Metadata, Node, Profile, VERSION, WALL_TIME,
};
use serde::Deserialize;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use crate::Error;
use crate::whole_numbers::as_integers;

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// The most JSON objects in a file, which bounds the memory that it takes.
const MAX_OBJECTS: usize = 4_000_000;
/// The most ranks in a run.
const MAX_RANKS: u32 = 1 << 24;
/// Each level of the tree is an object in an array; the rest is for a node's values.
const MAX_NESTING: usize = 2 * MAX_TREE_DEPTH + 16;
/// No time is longer, summed over any number of ranks and threads.
const MAX_SECONDS: f64 = 1e18;
/// Enough for the metadata at the start of a file.
const HEAD_BYTES: u64 = 32 << 10;

/// Reads the profile at `path`.
pub fn read_profile(path: &Path) -> Result<Profile, Error> {
    parse_profile(path, &read_bytes(path)?)
}

/// Reads a profile from `bytes`; `path` names them in an error.
pub fn parse_profile(path: &Path, bytes: &[u8]) -> Result<Profile, Error> {
    let parse = || {
        // Old editors end a file with Ctrl-Z.
        let mut profile = deserialize(decode(bytes)?.trim_end_matches('\x1a'))?;
        check(&profile)?;
        profile.tree.walk_mut(restore_zero_percentiles);
        if profile.tree.walk().any(|node| node.name.is_empty()) {
            kroof_core::names::assign(&mut profile.tree);
        }
        Ok(profile)
    };
    parse().map_err(|cause: String| Error::new(path, cause))
}

/// Earlier releases wrote a percentile of 0 as the least number there is.
fn restore_zero_percentiles(node: &mut Node) {
    for metric in node.metrics.values_mut() {
        let percentiles = [&mut metric.p50, &mut metric.p90, &mut metric.p99];
        for value in percentiles
            .into_iter()
            .flatten()
            .filter(|it| it.is_subnormal())
        {
            *value = 0.0;
        }
    }
}

/// What tells which run a profile belongs to, and which save of it this is.
pub(crate) struct Head {
    pub metadata: Metadata,
    pub ended_by: String,
}

impl Head {
    pub fn of(profile: &Profile) -> Self {
        Self {
            metadata: profile.metadata.clone(),
            ended_by: profile.ended_by.clone(),
        }
    }
}

/// Reads as little of the file as gives its head.
pub(crate) fn read_head(path: &Path) -> Result<Head, Error> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    open(path)?
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .map_err(|error| Error::new(path, error))?;
    let mut found = None;
    // Stopping early makes the parser complain of what is left, so only `found` counts.
    let _ = serde::Deserializer::deserialize_map(
        &mut serde_json::Deserializer::from_slice(&head),
        FindHead(&mut found),
    );
    found.map_or_else(|| read_profile(path).map(|profile| Head::of(&profile)), Ok)
}

struct FindHead<'a>(&'a mut Option<Head>);

impl<'de> Visitor<'de> for FindHead<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a profile")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (mut is_profile, mut ending) = (false, None);
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "format" => is_profile = fields.next_value::<String>()? == FORMAT,
                "ended_by" => ending = Some(fields.next_value()?),
                "metadata" if is_profile => {
                    let metadata = fields.next_value()?;
                    *self.0 = ending.map(|ended_by| Head { metadata, ended_by });
                    break;
                }
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

fn open(path: &Path) -> Result<File, Error> {
    let file = File::open(path).map_err(|error| Error::new(path, error))?;
    match file.metadata() {
        Ok(about) if about.len() > MAX_FILE_BYTES => Err(too_large(path)),
        _ => Ok(file),
    }
}

fn too_large(path: &Path) -> Error {
    Error::new(
        path,
        format!(
            "too large: the limit for a profile is {} MiB",
            MAX_FILE_BYTES >> 20
        ),
    )
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let file = open(path)?;
    let mut bytes = Vec::with_capacity(
        file.metadata()
            .map_or(0, |about| about.len().min(MAX_FILE_BYTES) as usize + 1),
    );
    // A pipe or a device does not tell its size beforehand.
    let length = file
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::new(path, error))?;
    if length as u64 > MAX_FILE_BYTES {
        Err(too_large(path))
    } else {
        Ok(bytes)
    }
}

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let without_mark = match bytes {
        [0x1f, 0x8b, ..] => return Err("it is compressed: run gunzip on it first".into()),
        [1..=0x7f, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=0x7f, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, encoding, is_malformed) = without_mark.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(format!(
            "it is not {} text: it is damaged, or in another encoding and must be saved as UTF-8",
            encoding.name()
        ));
    }
    Ok(text)
}

fn deserialize(json: &str) -> Result<Profile, String> {
    if json.trim().is_empty() {
        return Err("the file is empty".into());
    }
    // The parser's own nesting limit suits most files, and spares them a pass.
    let shortest_object = "{},".len();
    if json.len() < MAX_OBJECTS * shortest_object
        && let Ok(profile) = serde_json::from_str(json)
    {
        return Ok(profile);
    }
    check_shape(json)?;
    match deserialize_deep(json) {
        Err(error) if error.is_data() => {
            let json = as_integers(json);
            deserialize_deep(&json).map_err(|error| explain(&json, &error))
        }
        parsed => parsed.map_err(|error| explain(json, &error)),
    }
}

fn deserialize_deep(json: &str) -> serde_json::Result<Profile> {
    let parse = || {
        let mut parser = serde_json::Deserializer::from_str(json);
        parser.disable_recursion_limit();
        Profile::deserialize(&mut parser).and_then(|profile| parser.end().map(|()| profile))
    };
    // The deepest tree needs more stack than the caller is sure to have.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(32 << 20)
            .spawn_scoped(scope, parse);
        thread.map_or_else(
            |_| parse(),
            |thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            },
        )
    })
}

fn check_shape(json: &str) -> Result<(), String> {
    let (mut depth, mut objects, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => drop(bytes.next()),
            (false, b'}' | b']') => depth = depth.saturating_sub(1),
            (false, b'{' | b'[') => {
                depth += 1;
                objects += usize::from(byte == b'{');
                if depth > MAX_NESTING {
                    return Err(too_deep());
                }
                if objects > MAX_OBJECTS {
                    return Err(format!(
                        "too large: the limit for a profile is {MAX_OBJECTS} JSON objects"
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn too_deep() -> String {
    format!("nested too deeply: the limit for a profile's tree is a depth of {MAX_TREE_DEPTH}")
}

/// Says why `json` is not a profile, looking first at what it claims to be.
fn explain(json: &str, error: &serde_json::Error) -> String {
    #[derive(Deserialize)]
    struct Claim {
        format: Option<String>,
        version: Option<u64>,
    }
    if !json.trim_start().starts_with('{') {
        return "not a kroof profile, which is one JSON object".into();
    }
    match serde_json::from_str::<Claim>(json) {
        Ok(claim) => check_claim(
            claim.format.as_deref(),
            claim.version.unwrap_or(VERSION.into()),
        )
        .err()
        .unwrap_or_else(|| format!("damaged: {error}")),
        Err(error) => explain_json(&error),
    }
}

pub(crate) fn explain_json(error: &serde_json::Error) -> String {
    if error.is_eof() {
        "damaged: the JSON is cut short, as by a full disk or an interrupted copy".into()
    } else if error.is_syntax() {
        format!("damaged: not valid JSON: {error}")
    } else {
        format!("damaged: {error}")
    }
}

fn check_claim(format: Option<&str>, version: u64) -> Result<(), String> {
    if format != Some(FORMAT) {
        Err(format!(
            "not a kroof profile: its \"format\" is not \"{FORMAT}\""
        ))
    } else if version > VERSION.into() {
        Err(format!(
            "it is in version {version} of the format, and this kroof reads version {VERSION}: update kroof"
        ))
    } else if version == 0 {
        Err("damaged: the format has no version 0".into())
    } else {
        Ok(())
    }
}

pub(crate) fn check(profile: &Profile) -> Result<(), String> {
    check_claim(Some(&profile.format), profile.version.into())?;
    if profile.metadata.ranks.max(profile.metadata.rank) > Some(MAX_RANKS) {
        return Err(format!("damaged: the limit for a run is {MAX_RANKS} ranks"));
    }
    let mut pending = vec![(&profile.tree, 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_TREE_DEPTH {
            return Err(too_deep());
        }
        if (node.kind == Kind::Root) != (depth == 0) {
            return Err(format!(
                "damaged: the top of the tree, and no other node, has the kind \"root\"; see {:?}",
                node.label
            ));
        }
        for (name, time) in &node.metrics {
            let is_impossible = |seconds: &f64| !(-1e-6..MAX_SECONDS).contains(seconds);
            if [WALL_TIME, CPU_TIME, GPU_TIME].contains(&name.as_str())
                && let Some(seconds) =
                    [time.total, time.exclusive, time.mean, time.max, time.stddev]
                        .into_iter()
                        .flatten()
                        .find(is_impossible)
            {
                return Err(format!(
                    "damaged: {seconds:e} seconds is no possible {name}; see {:?}",
                    node.label
                ));
            }
        }
        pending.extend(node.children.iter().map(|child| (child, depth + 1)));
    }
    Ok(())
}
