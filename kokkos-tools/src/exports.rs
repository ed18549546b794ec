//! The `kokkosp_*` functions, and nothing else, that the library exports.

use std::ffi::{c_int, c_void};

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use kroof_core::component::DeepCopy;
use kroof_core::panics::{self, shield};
use kroof_core::profile::Kind;
use kroof_process::Errno;

use crate::abi::{Interface, SpaceHandle, Text, ToolSettings, WITH_DEVICE_NUMBER};
use crate::describe::STANDS_BY;
use crate::forward::{self, Hook};
use crate::session::Host;
use crate::sys::{loader::Library, offer, process, standard_error, static_program};
use crate::{arguments, blocks, events, fork, life_cycle, pauses};

/// Defines hooks that never unwind, and after which a counted launch goes on being counted.
///
/// The counter needs the address of the hook's return address. On x86-64 each hook is therefore two
/// instructions, which put that address in the first free argument register and jump to the body.
macro_rules! hooks {
    ($($(#[$export:meta])? fn $name:ident($($argument:ident: $type:ty),*) [$register:literal $(, $caller:ident)?] $body:block)*) => {
        $(
            #[cfg(target_arch = "x86_64")]
            $(#[$export])?
            #[unsafe(naked)]
            extern "C" fn $name($($argument: $type),*) {
                extern "C" fn body($($argument: $type,)* return_slot: *mut usize) {
                    // SAFETY: the slot is on the caller's stack.
                    $(let $caller = unsafe { *return_slot };)?
                    shield(#[inline(always)] || $body);
                    // SAFETY: the jump below left the stack as it was, and nothing follows.
                    unsafe { kroof_instruction_counter::resume_after_hook(return_slot) };
                }
                std::arch::naked_asm!(concat!("mov ", $register, ", rsp"), "jmp {}", sym body)
            }

            #[cfg(not(target_arch = "x86_64"))]
            $(#[$export])?
            extern "C" fn $name($($argument: $type),*) {
                $(let $caller = crate::sys::loader::caller();)?
                shield(|| $body);
            }
        )*

        /// The addresses of all hooks.
        fn addresses() -> Vec<usize> {
            vec![$($name as *const () as usize),*]
        }
    };
}

hooks! {
    #[unsafe(no_mangle)]
    fn kokkosp_init_library(position: c_int, version: u64, devices: u32, details: *mut c_void) ["r8", caller] {
        if !prepare_process() {
            return standard_error::write_error("kroof: a program that is linked statically cannot be profiled here; link it without -static\n");
        }
        events::resume_after_fork();
        let kokkos = Library::holding(caller).unwrap_or(Library::program());
        let initialize = if blocks::stands_by() { blocks::initialize } else { life_cycle::initialize };
        initialize(Host { interface_version: version, kokkos, at_exit });
        pauses::watch(caller, kokkosp_begin_parallel_for as *const () as usize);
        forward::initialize(position, (version, devices, details));
        begin_session();
    }

    #[unsafe(no_mangle)]
    fn kokkosp_finalize_library() ["rdi"] {
        fork::renounce();
        if blocks::stands_by() { blocks::finalize() } else { life_cycle::finalize() }
        forward::send(Hook::Finalize, ());
    }

    fn at_exit() ["rdi"] {
        life_cycle::exit();
    }



    #[unsafe(no_mangle)]
    fn kokkosp_request_tool_settings(count: u32, settings: Option<&mut ToolSettings>) ["rdx"] {
        if let Some(settings) = settings {
            let wanted = forward::wants_global_fencing(count, settings);
            settings.requires_global_fencing = wanted.into();
            life_cycle::with(|session| session.fencing.set_global(wanted));
        }
    }

    #[unsafe(no_mangle)]
    fn kokkosp_provide_tool_programming_interface(count: u32, interface: Interface) ["rsi"] {
        life_cycle::with(|session| session.fencing.set_function(interface.fence));
        blocks::note_fence(interface.fence);
        forward::send(Hook::ProvideInterface, (count, interface));
    }

    #[unsafe(no_mangle)]
    fn kokkosp_parse_args(count: c_int, words: *const Text) ["rdx"] {
        if !words.is_null() && !blocks::stands_by() {
            // SAFETY: Kokkos passes `count` strings.
            let words = unsafe { std::slice::from_raw_parts(words, count.max(0) as usize) };
            let decoded: Vec<_> = words.iter().map(Text::decoded).collect();
            let taken = life_cycle::take_arguments(&decoded, forward::is_active());
            forward::pass_arguments(words, &taken);
            begin_session();
        }
    }

    #[unsafe(no_mangle)]
    fn kokkosp_print_help(program: Text) ["rsi"] {
        life_cycle::discard();
        arguments::print_help();
        forward::send(Hook::PrintHelp, (program,));
    }

    #[unsafe(no_mangle)]
    fn kokkosp_declare_metadata(key: Text, value: Text) ["rdx"] {
        life_cycle::with(|session| session.description.declare(&key.decoded(), &value.decoded()));
        blocks::note_declared(&key.decoded(), &value.decoded());
        forward::send(Hook::DeclareMetadata, (key, value));
    }

    #[unsafe(no_mangle)]
    fn kokkosp_begin_parallel_for(label: Text, device: u32, id: Option<&mut u64>) ["rcx"] {
        events::begin(Kind::ParallelFor, label, device, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_begin_parallel_reduce(label: Text, device: u32, id: Option<&mut u64>) ["rcx"] {
        events::begin(Kind::ParallelReduce, label, device, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_begin_parallel_scan(label: Text, device: u32, id: Option<&mut u64>) ["rcx"] {
        events::begin(Kind::ParallelScan, label, device, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_begin_fence(label: Text, device: u32, id: Option<&mut u64>) ["rcx"] {
        events::begin(Kind::Fence, label, device, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_end_parallel_for(id: u64) ["rsi"] {
        events::end(Kind::ParallelFor, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_end_parallel_reduce(id: u64) ["rsi"] {
        events::end(Kind::ParallelReduce, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_end_parallel_scan(id: u64) ["rsi"] {
        events::end(Kind::ParallelScan, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_end_fence(id: u64) ["rsi"] {
        events::end(Kind::Fence, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_push_profile_region(label: Text) ["rsi"] {
        events::push_region(label);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_pop_profile_region() ["rdi"] {
        events::pop_region();
    }

    #[unsafe(no_mangle)]
    fn kokkosp_allocate_data(space: SpaceHandle, label: Text, address: usize, bytes: u64) ["rcx"] {
        events::views::memory(true, &space, label, address, bytes);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_deallocate_data(space: SpaceHandle, label: Text, address: usize, bytes: u64) ["rcx"] {
        events::views::memory(false, &space, label, address, bytes);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_begin_deep_copy(to_space: SpaceHandle, to_label: Text, to: usize, from_space: SpaceHandle, from_label: Text, from: usize, bytes: u64) ["r9"] {
        if to_space.is_host() && from_space.is_host() && events::views::begin_host_copy(to_label, from_label) {
            return;
        }
        forward::send(Hook::BeginDeepCopy, (to_space, to_label, to, from_space, from_label, from, bytes));
        events::views::begin_deep_copy(&DeepCopy {
            to_space: &to_space.name(),
            to_label: &to_label.decoded(),
            from_space: &from_space.name(),
            from_label: &from_label.decoded(),
            bytes,
            aliased: to == from && to != 0,
        });
    }

    #[unsafe(no_mangle)]
    fn kokkosp_end_deep_copy() ["rdi"] {
        events::views::end_deep_copy();
    }

    #[unsafe(no_mangle)]
    fn kokkosp_create_profile_section(label: Text, id: Option<&mut u32>) ["rdx"] {
        if let Some(id) = id {
            *id = events::create_section(label);
            forward::create_section(label, *id);
        }
    }

    #[unsafe(no_mangle)]
    fn kokkosp_start_profile_section(id: u32) ["rsi"] {
        forward::section(Hook::StartSection, id);
        events::record(|recorder| recorder.switch_section(id, true));
    }

    #[unsafe(no_mangle)]
    fn kokkosp_stop_profile_section(id: u32) ["rsi"] {
        events::record(|recorder| recorder.switch_section(id, false));
        forward::section(Hook::StopSection, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_destroy_profile_section(id: u32) ["rsi"] {
        events::destroy_section(id);
        forward::section(Hook::DestroySection, id);
    }

    #[unsafe(no_mangle)]
    fn kokkosp_profile_event(label: Text) ["rsi"] {
        events::record(|recorder| recorder.mark(&label));
        forward::send(Hook::Mark, (label,));
    }

    #[unsafe(no_mangle)]
    fn kokkosp_dual_view_sync(label: Text, address: usize, on_device: u8) ["rcx"] {
        events::views::dual_view(label, if on_device == 0 { "synced to the host" } else { "synced to the device" });
        forward::send(Hook::SyncDualView, (label, address, on_device));
    }

    #[unsafe(no_mangle)]
    fn kokkosp_dual_view_modify(label: Text, address: usize, on_device: u8) ["rcx"] {
        forward::send(Hook::ModifyDualView, (label, address, on_device));
    }
}

/// Returns whether the library can work in this process.
fn prepare_process() -> bool {
    static CAN_WORK: OnceLock<bool> = OnceLock::new();
    *CAN_WORK.get_or_init(|| {
        let _errno = Errno::save();
        if !static_program::prepare() {
            return false;
        }
        panics::record_silently();
        standard_error::is_open();
        // Handlers of ours stay registered, so a `dlclose` must not unmap them.
        Library::holding(prepare_process as *const () as usize);
        kroof_instruction_counter::set_hooks(&addresses());
        process::at_fork(fork::before, fork::in_parent, fork::in_child);
        true
    })
}

/// Completes a session that may be new.
fn begin_session() {
    life_cycle::with(|session| forward::warn(session.run.warnings()));
    events::attach();
}

/// Tells a copy of kroof from other tools, so that two listed copies do not both profile.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_is_kroof() {}

// The rest is for the Python package, which comes with the library and so may change with it.

/// Has each Kokkos that is loaded by now, and not yet initialised, take the library. From now on the program begins the sessions.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_kroof_stand_by() {
    shield(|| {
        if prepare_process() {
            STANDS_BY.store(true, Relaxed);
            offer::to_new_modules();
        }
    });
}

/// Begins a session with `count` variables, each as `NAME=value`; or else calls `refuse` with the reason.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_kroof_begin(
    count: usize,
    variables: *const Text,
    refuse: extern "C" fn(*const u8, usize),
) {
    shield(|| {
        // SAFETY: the package passes `count` strings.
        let variables = unsafe { std::slice::from_raw_parts(variables, count) };
        let split = |text: &Text| {
            let text = text.decoded();
            text.split_once('=')
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
        };
        let stand_in = Host {
            interface_version: WITH_DEVICE_NUMBER,
            kokkos: Library::program(),
            at_exit,
        };
        match blocks::begin(variables.iter().filter_map(split).collect(), stand_in) {
            Ok(()) => begin_session(),
            Err(why) => refuse(why.as_ptr(), why.len()),
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_kroof_end() {
    shield(blocks::end);
}

/// A number that tells the running session from the others, or 0 if none runs.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_kroof_session() -> u64 {
    let mut start = 0;
    shield(events::resume_after_fork);
    life_cycle::with(|session| start = session.start.max(1));
    start
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_kroof_kokkos_starts() -> u32 {
    blocks::KOKKOS_STARTS.load(Relaxed)
}
