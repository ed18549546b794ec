//! What an ELF file's symbols and relocations say of some addresses.

use std::collections::{BTreeMap, HashMap, HashSet};

use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind};

use crate::debug_file::Elf;

/// The symbol that covers each of `offsets`, if one does.
///
/// The nearest one below will not do: a stripped library has hidden functions between those that it
/// exports.
pub fn functions<'a, T>(files: &[Elf<'a>], offsets: &BTreeMap<u64, T>) -> HashMap<u64, &'a str> {
    let mut best = HashMap::new();
    let symbols = (files.iter()).flat_map(|elf| elf.symbols().chain(elf.dynamic_symbols()));
    for symbol in symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined()) {
        let end = symbol.address().saturating_add(symbol.size());
        let mut covered = offsets.range(symbol.address()..end).peekable();
        let Some(name) = covered.peek().and_then(|_| symbol.name().ok()) else {
            continue;
        };
        // The innermost; and of aliases the one that people call, such as `malloc` for `__libc_malloc`.
        let name = name.split('@').next().unwrap_or(name);
        let underscores = name.len() - name.trim_start_matches('_').len();
        let candidate = (symbol.size(), underscores, name.len(), name);
        for (&offset, _) in covered {
            let known = best.entry(offset).or_insert(candidate);
            *known = candidate.min(*known);
        }
    }
    (best.into_iter())
        .map(|(offset, (.., name))| (offset, name))
        .collect()
}

/// The symbol that the dynamic linker puts in each of `slots`.
pub fn imports<'a>(elf: &Elf<'a>, slots: &HashSet<u64>) -> Option<HashMap<u64, &'a str>> {
    let symbols = elf.dynamic_symbol_table()?;
    let wanted = (elf.dynamic_relocations()?).filter(|(slot, _)| slots.contains(slot));
    let named = wanted.filter_map(|(slot, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return None;
        };
        Some((slot, symbols.symbol_by_index(index).ok()?.name().ok()?))
    });
    Some(named.collect())
}
