//! Passes the hooks on to the other listed tools, since Kokkos loads only the first.

use std::collections::HashMap;
use std::ffi::{CStr, c_int, c_void};
use std::sync::{Mutex, OnceLock};

use kroof_core::lock;
use kroof_core::profile::{Kind, Warning};
use kroof_core::warnings::Warnings;

use crate::abi::{Text, ToolSettings};
use crate::sys::loader::Library;
use crate::sys::process::command_line;

const MAX_TOOLS: usize = 8;

/// Each tool's own id for one kernel or section.
pub type Ids = [u64; MAX_TOOLS];

macro_rules! hook_table {
    ($($hook:ident = $symbol:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Hook { $($hook),* }
        const SYMBOLS: &[&CStr] = &[$($symbol),*];
    };
}

hook_table! {
    Initialize = c"kokkosp_init_library",
    Finalize = c"kokkosp_finalize_library",
    RequestSettings = c"kokkosp_request_tool_settings",
    ProvideInterface = c"kokkosp_provide_tool_programming_interface",
    ParseArguments = c"kokkosp_parse_args",
    PrintHelp = c"kokkosp_print_help",
    DeclareMetadata = c"kokkosp_declare_metadata",
    BeginFor = c"kokkosp_begin_parallel_for",
    BeginReduce = c"kokkosp_begin_parallel_reduce",
    BeginScan = c"kokkosp_begin_parallel_scan",
    BeginFence = c"kokkosp_begin_fence",
    EndFor = c"kokkosp_end_parallel_for",
    EndReduce = c"kokkosp_end_parallel_reduce",
    EndScan = c"kokkosp_end_parallel_scan",
    EndFence = c"kokkosp_end_fence",
    PushRegion = c"kokkosp_push_profile_region",
    PopRegion = c"kokkosp_pop_profile_region",
    Allocate = c"kokkosp_allocate_data",
    Deallocate = c"kokkosp_deallocate_data",
    BeginDeepCopy = c"kokkosp_begin_deep_copy",
    EndDeepCopy = c"kokkosp_end_deep_copy",
    CreateSection = c"kokkosp_create_profile_section",
    StartSection = c"kokkosp_start_profile_section",
    StopSection = c"kokkosp_stop_profile_section",
    DestroySection = c"kokkosp_destroy_profile_section",
    Mark = c"kokkosp_profile_event",
    SyncDualView = c"kokkosp_dual_view_sync",
    ModifyDualView = c"kokkosp_dual_view_modify",
}

struct Tool {
    /// Its place in the user's list.
    position: c_int,
    /// By [`Hook`], the address of its function, or 0.
    hooks: Vec<usize>,
}

static TOOLS: OnceLock<Vec<Tool>> = OnceLock::new();
static WARNINGS: OnceLock<Vec<(&str, String)>> = OnceLock::new();
static SECTIONS: Mutex<Option<HashMap<u32, Ids>>> = Mutex::new(None);

/// The arguments of a hook, as a tuple.
pub trait Arguments: Copy {
    /// # Safety
    /// `function` is the address of a C function that takes these.
    unsafe fn pass_to(self, function: usize);
}

macro_rules! arguments {
    ($(($($name:ident: $type:ident),*))*) => {$(
        impl<$($type: Copy),*> Arguments for ($($type,)*) {
            unsafe fn pass_to(self, function: usize) {
                let ($($name,)*) = self;
                // SAFETY: the caller's promise.
                unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($type),*)>(function)($($name),*) }
            }
        }
    )*};
}

arguments!(() (a: A) (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) (a: A, b: B, c: C, d: D, e: E, f: F, g: G));

impl Tool {
    /// Callers pass the very arguments that Kokkos declares for `hook`.
    fn call(&self, hook: Hook, arguments: impl Arguments) {
        let function = self.hooks[hook as usize];
        if function != 0 {
            // SAFETY: a tool's function of this name has the signature that Kokkos declares.
            unsafe { arguments.pass_to(function) };
        }
    }
}

fn tools() -> &'static [Tool] {
    TOOLS.get().map_or(&[], Vec::as_slice)
}

pub fn is_active() -> bool {
    !tools().is_empty()
}

/// Initialises the tools that are listed after ours, which is at `position`. The first call loads them.
pub fn initialize(position: c_int, (version, devices, details): (u64, u32, *mut c_void)) {
    let start =
        |tool: &Tool| tool.call(Hook::Initialize, (tool.position, version, devices, details));
    if let Some(tools) = TOOLS.get() {
        return tools.iter().for_each(start);
    }
    let (list, mut warnings) = (listed(&command_line()), Vec::new());
    let entries = list
        .split(';')
        .map(str::trim)
        .filter(|path| !path.is_empty());
    let entries: Vec<_> = (0..).zip(entries).collect();
    warnings.extend(tool_in_front(&entries, position));
    let later: Vec<_> = entries.into_iter().filter(|it| it.0 > position).collect();
    let was_loaded = later.iter().map(|it| Library::loaded(it.1).is_some());
    let (mut tools, mut served) = (Vec::new(), Vec::new());
    for (was_loaded, (position, path)) in Vec::from_iter(was_loaded).into_iter().zip(later) {
        // An earlier tool, such as a sampler, has loaded it, and passes on what it sees fit.
        if !was_loaded && Library::loaded(path).is_some() {
            continue;
        }
        let library = match tools.len() {
            MAX_TOOLS => Err(format!("the limit is {MAX_TOOLS} other tools")),
            _ => Library::load(path),
        };
        match library {
            Err(why) => warnings.push((
                "tool_not_loaded",
                format!("the tool {path} was not loaded: {why}"),
            )),
            Ok(library) if is_kroof(library) || served.contains(&library) => {}
            Ok(library) => {
                if library.symbol(c"kokkosp_request_values").is_some() {
                    let message = format!(
                        "{path} gets no tuning requests behind kroof; run it alone to tune"
                    );
                    warnings.push(("tuning_not_forwarded", message));
                }
                let address =
                    |name: &&CStr| library.symbol(name).map_or(0, |it| it.as_ptr() as usize);
                let hooks = SYMBOLS.iter().map(address).collect();
                let tool = Tool { position, hooks };
                start(&tool);
                tools.push(tool);
                served.push(library);
            }
        }
    }
    TOOLS.get_or_init(|| tools);
    WARNINGS.get_or_init(|| warnings);
}

/// Tells a run what is amiss with the list of tools, unless it knows.
pub fn warn(warnings: &Warnings) {
    let known = warnings.list();
    for (code, message) in WARNINGS.get().into_iter().flatten() {
        if known.iter().all(|it| it.message != *message) {
            warnings.add(code, message);
        }
    }
}

fn is_kroof(library: Library) -> bool {
    library.symbol(c"kokkosp_is_kroof").is_some()
}

/// Says so if it was not Kokkos that loaded us. Not every tool passes on the right `position`.
fn tool_in_front(listed: &[(c_int, &str)], position: c_int) -> Option<(&'static str, String)> {
    let is_other = |path: &&str| Library::loaded(path).is_some_and(|it| !is_kroof(it));
    let first = listed.first().map(|it| it.1).filter(is_other);
    let name = first.or((position > 0).then_some("another tool"))?;
    let name = name.rsplit('/').next().unwrap_or(name);
    let message = format!(
        "{name} stands in front of kroof, and may hold events back: calls and times cover only what it passed on. To see all, list kroof first in KOKKOS_TOOLS_LIBS"
    );
    Some((Warning::TOOL_IN_FRONT, message))
}

/// The list that Kokkos took us from: its flag, else its variable.
fn listed(command: &[String]) -> String {
    let flag = command.iter().rev().find_map(|word| {
        word.strip_prefix("--kokkos-tools-libs=")
            .or(word.strip_prefix("--kokkos-tools-library="))
    });
    let variable = |name| std::env::var(name).ok().filter(|list| !list.is_empty());
    flag.map(String::from)
        .or(variable("KOKKOS_TOOLS_LIBS"))
        .or(variable("KOKKOS_PROFILE_LIBRARY"))
        .unwrap_or_default()
}

#[inline]
pub fn send(hook: Hook, arguments: impl Arguments) {
    tools().iter().for_each(|tool| tool.call(hook, arguments));
}

/// Passes on the `words` that are not at the places `taken`.
pub fn pass_arguments(words: &[Text], taken: &[usize]) {
    let left = (0..).zip(words).filter(|it| !taken.contains(&it.0));
    let left: Vec<_> = left.map(|it| *it.1).chain([Text::NONE]).collect();
    // A tool may keep them.
    let left = left.leak();
    send(
        Hook::ParseArguments,
        (left.len() as c_int - 1, left.as_ptr()),
    );
}

/// Whether any tool wants Kokkos to fence around every event, which a tool does unless it declines.
pub fn wants_global_fencing(count: u32, settings: &ToolSettings) -> bool {
    let wants = |tool: &&Tool| {
        let mut theirs = *settings;
        theirs.requires_global_fencing = 1;
        tool.call(Hook::RequestSettings, (count, &raw mut theirs));
        theirs.requires_global_fencing != 0
    };
    tools().iter().filter(wants).count() > 0
}

fn hooks_of(kind: Kind) -> (Hook, Hook) {
    match kind {
        Kind::ParallelReduce => (Hook::BeginReduce, Hook::EndReduce),
        Kind::ParallelScan => (Hook::BeginScan, Hook::EndScan),
        Kind::Fence => (Hook::BeginFence, Hook::EndFence),
        _ => (Hook::BeginFor, Hook::EndFor),
    }
}

/// Begins a kernel or fence in every tool; none if there is no tool.
pub fn begin(kind: Kind, label: Text, device: u32) -> Option<Ids> {
    let mut ids = is_active().then(Ids::default)?;
    for (tool, id) in tools().iter().zip(&mut ids) {
        tool.call(hooks_of(kind).0, (label, device, std::ptr::from_mut(id)));
    }
    Some(ids)
}

pub fn end(kind: Kind, ids: &Ids) {
    for (tool, &id) in tools().iter().zip(ids).rev() {
        tool.call(hooks_of(kind).1, (id,));
    }
}

pub fn create_section(label: Text, our_id: u32) {
    if is_active() {
        let mut ids = Ids::default();
        for (tool, id) in tools().iter().zip(&mut ids) {
            let mut theirs = 0_u32;
            tool.call(Hook::CreateSection, (label, &raw mut theirs));
            *id = theirs.into();
        }
        lock(&SECTIONS).get_or_insert_default().insert(our_id, ids);
    }
}

/// Starts, stops or destroys a section in every tool.
pub fn section(hook: Hook, our_id: u32) {
    if is_active() {
        let ids = lock(&SECTIONS)
            .as_ref()
            .and_then(|sections| sections.get(&our_id).copied());
        for (tool, id) in tools().iter().zip(ids.into_iter().flatten()) {
            tool.call(hook, (id as u32,));
        }
    }
}
