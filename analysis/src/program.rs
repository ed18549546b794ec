//! A run's code, by address.

use std::collections::HashMap;

use kroof_core::profile::{Address, Code, Module, Owner, Place};

#[derive(Debug)]
pub struct Program<'a> {
    pub code: &'a Code,
    places: HashMap<Address, &'a Place>,
}

static NOWHERE: Place = Place {
    symbol: None,
    line: None,
    inlined: Vec::new(),
    import: None,
    gpu: None,
};

impl<'a> Program<'a> {
    /// Indexes `code`.
    pub fn new(code: &'a Code) -> Self {
        let places = (code.locations.iter())
            .flat_map(|it| it.addresses.iter().map(|&address| (address, &it.place)))
            .collect();
        Self { code, places }
    }

    pub fn place(&self, address: Address) -> &'a Place {
        self.places.get(&address).copied().unwrap_or(&NOWHERE)
    }

    pub fn module(&self, address: Address) -> Option<&'a Module> {
        self.code.modules.get(&address.module)
    }

    pub fn owner(&self, address: Address) -> Owner {
        self.module(address).map_or(Owner::Program, Module::owner)
    }
}
