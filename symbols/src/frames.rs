//! Finds the user's line among the frames that are inlined at an address.

use addr2line::Loader;
use kroof_core::profile::SourceLine;

use crate::author::Author;
use crate::function_name;

/// Of a long chain of library frames, this many are kept at each end.
const KEPT_AT_EACH_END: usize = 3;

/// A function, a file and a line.
pub type Frame = (Option<String>, Option<String>, Option<u32>);

/// The user's line at `offset`, and the library functions that are inlined there, outermost first.
pub fn at(loader: &Loader, offset: u64) -> (Option<SourceLine>, Vec<String>) {
    let mut chain = Vec::new();
    if let Ok(mut frames) = loader.find_frames(offset) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            let (file, line) = (frame.location).map_or((None, None), |it| (it.file, it.line));
            chain.push((
                name.map(|name| name.into_owned()),
                file.map(Into::into),
                line,
            ));
        }
    }
    choose(&chain)
}

/// The same from a `chain` of frames, innermost first.
pub fn choose(chain: &[Frame]) -> (Option<SourceLine>, Vec<String>) {
    let authors =
        (chain.iter()).map(|(name, file, _)| Some(Author::of(file.as_ref()?, name.as_deref())));
    let chosen = (authors.enumerate())
        .filter_map(|(depth, author)| Some((author?, depth)))
        .min()
        .filter(|(author, _)| *author != Author::Framework)
        .map(|(_, depth)| depth);
    let name = |name: &Option<String>| name.as_deref().map(function_name::of);
    let line = chosen.and_then(|depth| {
        let (function, file, line) = &chain[depth];
        Some(SourceLine {
            file: file.clone()?,
            line: line.filter(|&line| line > 0)?,
            function: name(function).unwrap_or_default(),
        })
    });
    let mut inside: Vec<_> = chain[..chosen.unwrap_or(chain.len())].iter().collect();
    if inside.len() > 2 * KEPT_AT_EACH_END {
        inside.drain(KEPT_AT_EACH_END..inside.len() - KEPT_AT_EACH_END);
    }
    let mut inlined: Vec<_> = inside.iter().rev().filter_map(|it| name(&it.0)).collect();
    inlined.dedup();
    (line, inlined)
}
