//! Finds a function's cubin in a file's `.nv_fatbin` section.
//!
//! The section is a series of containers, one for each compiled file. A container has an entry for
//! each architecture, as PTX or as a cubin, and each may be compressed.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use kroof_core::profile::GpuFunction;
use object::{Object, ObjectSection};

const MAGIC: u64 = 0xba55_ed50;
const CUBIN: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const LARGEST_CUBIN: u64 = 1 << 30;

/// The cubins that one architecture can run.
pub struct FatBinary {
    /// By function: the checksum of its code and its entry; none where cubins disagree on the code.
    entries: HashMap<String, Option<(u32, usize)>>,
}

/// The number that so many `bytes` hold `at` a place.
fn field(data: &[u8], at: usize, bytes: usize) -> Option<u64> {
    let bytes = data.get(at..)?.get(..bytes)?;
    Some(
        bytes
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 8 | u64::from(byte)),
    )
}

/// Where the entries of each container begin.
fn containers(section: &[u8]) -> impl Iterator<Item = Vec<usize>> {
    let after = |start: usize, header: u64| {
        let length = header.checked_add(field(section, start + 8, 8)?)?;
        start
            .checked_add(length.try_into().ok()?)
            .filter(|&end| end > start)
    };
    let mut start = 0;
    std::iter::from_fn(move || {
        while field(section, start, 4)? != MAGIC {
            start += 8;
        }
        let header = field(section, start + 6, 2)?;
        let (first, end) = (
            start + header as usize,
            after(start, header)?.min(section.len()),
        );
        start = end.next_multiple_of(8);
        let entries = std::iter::successors(Some(first), |&entry| {
            after(entry, field(section, entry + 4, 4)?).filter(|&next| next < end)
        });
        Some(entries.collect())
    })
}

fn unpack(entry: &[u8]) -> Option<Cow<'_, [u8]>> {
    let payload = entry.get(field(entry, 4, 4)? as usize..)?;
    let packed = || payload.get(..field(entry, 16, 4)? as usize);
    let size = || field(entry, 56, 8).filter(|&size| size <= LARGEST_CUBIN);
    match field(entry, 40, 8)? {
        flags if flags & LZ4 != 0 => lz4_flex::block::decompress(packed()?, size()? as usize)
            .ok()
            .map(Cow::Owned),
        flags if flags & ZSTD != 0 => {
            let (decoder, mut bytes) = (
                ruzstd::decoding::StreamingDecoder::new(packed()?).ok()?,
                Vec::new(),
            );
            decoder
                .take(size()?)
                .read_to_end(&mut bytes)
                .ok()
                .map(|_| Cow::Owned(bytes))
        }
        _ => payload
            .get(..field(entry, 8, 8)? as usize)
            .map(Cow::Borrowed),
    }
}

impl FatBinary {
    /// The driver takes the newest cubin of the GPU's generation that is no newer than the GPU.
    pub fn index(section: &[u8], architecture: u32) -> Self {
        let (own, mut entries) = (u64::from(architecture), HashMap::new());
        let version = |entry: usize| {
            field(section, entry + 28, 4).filter(|&it| {
                it <= own && it / 10 == own / 10 && field(section, entry, 2) == Some(CUBIN)
            })
        };
        for container in containers(section) {
            let newest = container.iter().filter_map(|&entry| version(entry)).max();
            for entry in container
                .into_iter()
                .filter(|&entry| newest.is_some() && version(entry) == newest)
            {
                let bytes = unpack(&section[entry..]).unwrap_or_default();
                let Ok(cubin) = object::File::parse(&*bytes) else {
                    continue;
                };
                for code in cubin.sections() {
                    if let Some(name) = code.name().ok().and_then(|it| it.strip_prefix(".text.")) {
                        let checksum = crc32fast::hash(code.data().unwrap_or_default());
                        let known: &mut Option<_> = entries
                            .entry(name.into())
                            .or_insert(Some((checksum, entry)));
                        known.take_if(|it| it.0 != checksum);
                    }
                }
            }
        }
        Self { entries }
    }

    /// The cubin of `function`, from the `section` that was indexed.
    pub fn cubin<'a>(&self, section: &'a [u8], function: &GpuFunction) -> Option<Cow<'a, [u8]>> {
        let (_, entry) = (*self.entries.get(&function.name)?)?;
        unpack(section.get(entry..)?)
    }
}
