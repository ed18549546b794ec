//! Resolves a profile's addresses to functions and to the user's source lines.
//!
//! It reads only files that are provably those that ran, and writes what it finds into the profile's
//! [`Code`], so that no later reader needs them.

#![forbid(unsafe_code)]

mod author;
mod binary;
mod call_site;
mod debug_file;
mod frames;
mod function_name;
mod gpu;
mod source;
mod symbol_table;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use kroof_core::profile::{Address, Code, Location, Module, ModuleId, Node, Owner, Place, Symbols};

use binary::Binary;

/// Resolves profiles, and opens each build of a module once for all of them.
#[derive(Default)]
pub struct Resolver {
    /// Searched for separate debug files before the system's folder.
    debug_folder: Option<PathBuf>,
    binaries: HashMap<Build, Result<Binary, Symbols>>,
}

/// Two builds without a build id share their [`ModuleId`], but not their size and date.
type Build = (ModuleId, Option<u64>, Option<u64>);

/// The addresses that the samples of `tree` name.
pub fn sampled_addresses(tree: &Node) -> impl Iterator<Item = Address> {
    let samples = tree.walk().filter_map(|node| node.samples.as_deref());
    let on_host = samples.flat_map(|it| {
        let instructions = it.addresses.keys().chain(it.page_faults.addresses.keys());
        instructions.copied().chain(it.stacks.addresses())
    });
    on_host.chain(
        tree.walk()
            .flat_map(|node| &node.inspection)
            .flat_map(|it| it.addresses()),
    )
}

impl Resolver {
    /// One that also looks for debug files in `debug_folder`, laid out as `/usr/lib/debug` is.
    pub fn new(debug_folder: Option<PathBuf>) -> Self {
        Self {
            debug_folder,
            binaries: HashMap::new(),
        }
    }

    /// Gives a location to each of `sampled` and of `code`'s instructions that has none, as far as
    /// the files on this machine allow. Returns whether it found any.
    pub fn resolve(&mut self, code: &mut Code, sampled: impl IntoIterator<Item = Address>) -> bool {
        let located: HashSet<Address> = (code.locations.iter())
            .flat_map(|location| location.addresses.iter().copied())
            .collect();
        let mut by_module: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let counted = code.instructions.keys().copied();
        for address in (sampled.into_iter().chain(counted)).chain(located.iter().copied()) {
            by_module.entry(address.module).or_default().insert(address);
        }
        let mut has_found = false;
        for (id, addresses) in by_module {
            let Some(module) = code.modules.get_mut(&id) else {
                continue;
            };
            let is_done = addresses.iter().all(|address| located.contains(address));
            let may_gain_lines =
                module.symbols == Some(Symbols::Functions) && module.owner() == Owner::Program;
            if is_done && !may_gain_lines {
                continue;
            }
            let binary = match self.open(module) {
                Ok(binary) => binary,
                Err(failure) => {
                    module.symbols = module.symbols.max(Some(*failure));
                    continue;
                }
            };
            let on_gpu = binary.gpu_places(module, addresses.iter().map(|it| it.offset));
            let found = Some(on_gpu.as_ref().map_or(binary.symbols(), |it| it.0));
            // Another machine may have had debug files that this one lacks.
            if module.symbols > found || (is_done && module.symbols == found) {
                continue;
            }
            module.symbols = found;
            let slot = |address: &Address| code.instructions.get(address).map(|it| it.slot);
            let wanted: BTreeMap<_, _> = addresses.iter().map(|it| (it.offset, slot(it))).collect();
            let on_host = || wanted.keys().copied().zip(binary.places(&wanted)).collect();
            let mut places: BTreeMap<Place, Vec<Address>> = BTreeMap::new();
            for (offset, place) in on_gpu.map_or_else(on_host, |it| it.1) {
                places
                    .entry(place)
                    .or_default()
                    .push(Address { module: id, offset });
            }
            code.locations.retain_mut(|location| {
                location.addresses.retain(|address| address.module != id);
                !location.addresses.is_empty()
            });
            code.locations.extend(places.into_iter().map(Location::new));
            has_found = true;
        }
        has_found
    }

    /// Copies the text of `lines` and their neighbours into `code`, and returns whether any was new.
    ///
    /// A profile may name any file, so it takes only those that a binary's own line tables name, and
    /// that have not been edited since the binary was built.
    pub fn add_source_text<'a>(
        &mut self,
        code: &mut Code,
        lines: impl IntoIterator<Item = (&'a str, u32)>,
    ) -> bool {
        let mut lacking: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
        for (file, line) in lines {
            if !(code.sources.get(file)).is_some_and(|known| known.contains_key(&line)) {
                lacking.entry(file).or_default().insert(line);
            }
        }
        let mut has_found = false;
        for (file, lines) in lacking {
            let text = self.text_of(file, code).unwrap_or_default();
            for (number, text) in source::around(&text, &lines) {
                let known = code.sources.entry(file.into()).or_default();
                has_found |= known.insert(number, text).is_none();
            }
        }
        has_found
    }

    fn text_of(&mut self, file: &str, code: &Code) -> Option<String> {
        let in_file = (code.locations.iter()).filter(|location| {
            location
                .place
                .line
                .as_ref()
                .is_some_and(|it| it.file == file)
        });
        let addresses = in_file.flat_map(|location| &location.addresses);
        // An edit may lie between the builds of two modules that include the file.
        let (oldest, address) = addresses
            .filter_map(|address| Some((code.modules.get(&address.module)?, address)))
            .min_by_key(|(module, _)| module.modified)?;
        let source = source::open_if_older(file, oldest.modified?)?;
        let line = self
            .open(oldest)
            .as_ref()
            .ok()?
            .line(oldest, address.offset);
        (line?.file == file).then(|| source::read(source))?
    }

    fn open(&mut self, module: &Module) -> &Result<Binary, Symbols> {
        let file = Module {
            gpu_function: None,
            ..module.clone()
        };
        let build = (file.id(), file.bytes, file.modified);
        (self.binaries.entry(build))
            .or_insert_with(|| Binary::open(module, self.debug_folder.as_deref()))
    }
}
