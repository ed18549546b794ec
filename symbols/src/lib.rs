//! Resolves a profile's addresses to functions and to the user's source lines.
//!
//! It reads only files that are provably those that ran, and writes what it finds into the profile's
//! [`Code`], so that no later reader needs them.

#![forbid(unsafe_code)]

mod binary;
mod debug_file;
mod frames;
mod function_name;
mod source;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kroof_core::profile::{Address, Code, Location, ModuleId, Place, Profile, Symbols};

use binary::Binary;

/// Resolves the profiles of a run, and opens each module once for all of them.
#[derive(Default)]
pub struct Resolver {
    binaries: HashMap<ModuleId, Result<Binary, Symbols>>,
    sources: source::Sources,
}

impl Resolver {
    /// Finds what the files on this machine can add to `profile`'s locations.
    pub fn resolve(&mut self, profile: &mut Profile) {
        let wanted = addresses_by_module(profile);
        let code = &mut profile.code;
        for (id, module) in &mut code.modules {
            let Some(addresses) = wanted.get(id) else {
                continue;
            };
            let opened = self.binaries.entry(*id);
            let binary = match opened.or_insert_with(|| Binary::open(module)) {
                Ok(binary) => binary,
                Err(failure) => {
                    module.symbols = module.symbols.max(Some(*failure));
                    continue;
                }
            };
            let mut places: BTreeMap<Place, Vec<Address>> = BTreeMap::new();
            for &address in addresses {
                let slot = code.instructions.get(&address).and_then(|it| it.slot);
                let place = binary.place(address.offset, slot);
                places.entry(place).or_default().push(address);
            }
            let found = match binary.has_lines() {
                true => Symbols::Lines,
                false => Symbols::Functions,
            };
            // Another machine may have had debug files that this one lacks.
            if module.symbols > Some(found) {
                continue;
            }
            module.symbols = Some(found);
            for line in places.keys().filter_map(|place| place.line.as_ref()) {
                self.sources.allow(&line.file, module.modified);
            }
            places.remove(&Place::default());
            code.locations.retain_mut(|location| {
                location.addresses.retain(|address| address.module != *id);
                !location.addresses.is_empty()
            });
            code.locations.extend(places.into_iter().map(Location::new));
        }
    }

    /// Copies the text of `lines` and their neighbours into `code`. It reads only files that a
    /// binary's own line tables named, and that have not been edited since the binary was built.
    pub fn add_source_text<'a>(
        &mut self,
        code: &mut Code,
        lines: impl IntoIterator<Item = (&'a str, u32)>,
    ) {
        for (file, line) in lines {
            for (number, text) in self.sources.around(file, line) {
                let known = code.sources.entry(file.into()).or_default();
                known.insert(number, text);
            }
        }
    }
}

fn addresses_by_module(profile: &Profile) -> BTreeMap<ModuleId, BTreeSet<Address>> {
    let samples = (profile.tree.walk()).filter_map(|node| node.samples.as_deref());
    let sampled = samples.flat_map(|it| it.addresses.keys().chain(it.page_faults.addresses.keys()));
    let mut by_module: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for &address in sampled.chain(profile.code.instructions.keys()) {
        by_module.entry(address.module).or_default().insert(address);
    }
    by_module
}
