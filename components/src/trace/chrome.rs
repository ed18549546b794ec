//! Writes a timeline as Chrome Trace Event JSON, which Perfetto opens.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};

use kroof_core::names;
use kroof_core::profile::{Kind, Node};
use serde_json::{Value, json};

use super::timeline::{OPEN, Span, Timeline, Track};

/// Above every thread id that Linux gives, so that a row of ours is never taken for a thread.
const FIRST_EXTRA_ROW: u32 = 1 << 23;

/// Whose timeline it is, and its bounds.
pub(super) struct Heading<'a> {
    pub process: &'a str,
    pub pid: u32,
    pub start: u64,
    pub now: u64,
}

/// Nanoseconds, written exactly as the format's microseconds.
struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

pub(super) fn write(
    out: &mut impl Write,
    timeline: &Timeline,
    heading: &Heading,
) -> io::Result<()> {
    let Heading {
        process,
        pid,
        start,
        now,
    } = *heading;
    let time = |instant: u64| Microseconds(instant.saturating_sub(start));
    let names = quoted_names(timeline);
    let about = json!({ "format": "kroof-trace", "dropped_events": timeline.dropped });
    writeln!(
        out,
        r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#
    )?;
    write!(
        out,
        "{}",
        json!({ "ph": "M", "name": "process_name", "pid": pid, "tid": pid, "args": { "name": process } })
    )?;

    let mut rows = HashMap::new();
    // Readers take a span to lie inside one that comes before it and begins no later.
    let mut spans: Vec<&Span> = timeline.spans.iter().collect();
    spans.sort_by_key(|span| span.start);
    for (index, span) in spans.into_iter().enumerate() {
        let tid = row(out, &mut rows, span.track, pid)?;
        let end = if span.end == OPEN { now } else { span.end }
            .max(span.start)
            .max(start);
        let common = format!(
            r#""name":{},"cat":"{}","pid":{pid},"tid":{tid}"#,
            names[span.label as usize],
            span.kind.as_str()
        );
        write!(out, ",\n{{{common},\"ts\":{},", time(span.start))?;
        match span.kind {
            Kind::Mark => write!(out, r#""ph":"i","s":"t""#)?,
            Kind::Section => write!(
                out,
                "\"ph\":\"b\",\"id\":{index}}},\n{{{common},\"ts\":{},\"ph\":\"e\",\"id\":{index}",
                time(end)
            )?,
            _ => write!(
                out,
                r#""ph":"X","dur":{}"#,
                Microseconds(end - span.start.max(start))
            )?,
        }
        let arguments = [
            span.launched_by
                .map(|label| format!(r#""launched_by":{}"#, names[label as usize])),
            (span.bytes > 0).then(|| format!(r#""bytes":{}"#, span.bytes)),
            span.disturbed
                .then(|| r#""slowed_by_counting":true"#.into()),
            (span.abandoned || span.end == OPEN).then(|| r#""unfinished":true"#.into()),
        ];
        match arguments
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(",")
        {
            none if none.is_empty() => write!(out, "}}")?,
            arguments => write!(out, r#","args":{{{arguments}}}}}"#)?,
        }
    }
    if let Some(first) = timeline.first_drop {
        let name = format!(
            "trace full: {} events dropped from here on",
            timeline.dropped
        );
        write!(
            out,
            ",\n{{\"name\":\"{name}\",\"cat\":\"kroof\",\"ph\":\"i\",\"s\":\"p\",\"pid\":{pid},\"tid\":{pid},\"ts\":{}}}",
            time(first)
        )?;
    }
    writeln!(out, "\n]}}")
}

/// The thread id that stands for `track`, which is named on first use.
fn row(
    out: &mut impl Write,
    rows: &mut HashMap<Track, u32>,
    track: Track,
    pid: u32,
) -> io::Result<u32> {
    if let Some(&tid) = rows.get(&track) {
        return Ok(tid);
    }
    let extra = FIRST_EXTRA_ROW + rows.len() as u32;
    let (tid, name) = match track {
        Track::Sections => return Ok(pid),
        Track::Thread(tid) if tid == pid => (tid, "main thread".into()),
        Track::Thread(tid) => (tid, "host thread".into()),
        Track::Stream { device, stream } => (extra, format!("GPU {device} stream {stream}")),
    };
    rows.insert(track, tid);
    write!(
        out,
        ",\n{}",
        json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } })
    )?;
    Ok(tid)
}

/// The short name of each label, as a JSON string.
fn quoted_names(timeline: &Timeline) -> Vec<String> {
    let mut tree = Node::default();
    tree.children.extend(
        timeline
            .labels
            .iter()
            .map(|label| Node::new(Kind::ParallelFor, &**label)),
    );
    names::assign(&mut tree);
    tree.children
        .into_iter()
        .map(|node| Value::String(node.name).to_string())
        .collect()
}
