//! The machine code that crosses between translated code and Rust.

use std::arch::{asm, global_asm, naked_asm};
use std::mem::offset_of;

use super::arena::Context;
use super::{code_cache, openmp};

/// The `xsave` components that Rust or the C library may change: x87, SSE, AVX, AVX-512 and APX.
const VECTOR_STATE: u32 = 0x8_00e7;

/// Saves the program's state, runs the dispatcher on the private stack, and restores the state.
///
/// Signals are blocked meanwhile, so that no handler runs on the private stack or finds a lock of
/// the translator held. On entry `rax` points to the context, which holds the program's `rax`.
/// Until `pushfq`, and after `popfq`, no instruction changes the flags.
#[unsafe(naked)]
pub unsafe extern "C" fn to_dispatcher() {
    naked_asm!(
        ".set .Lnumber, 1",
        ".irp register, rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15",
        "mov [rax + {registers} + 8 * .Lnumber], \\register",
        ".set .Lnumber, .Lnumber + 1",
        ".endr",
        "mov rbx, rax",

        "mov eax, {sigprocmask}",
        "mov edi, {set_mask}",
        "lea rsi, [rbx + {all_signals}]",
        "lea rdx, [rbx + {program_signals}]",
        "mov r10d, 8",
        "syscall",

        "lea rsp, [rbx - 8]",
        "pushfq",
        "cld",
        "mov eax, {vector_state}",
        "xor edx, edx",
        "xsave64 [rbx]",
        "mov rdi, [rbx + {owner}]",
        "call {dispatch}",
        "mov eax, {vector_state}",
        "xor edx, edx",
        "xrstor64 [rbx]",
        "popfq",
        "mov rsp, [rbx + {registers} + 8 * 4]",

        "mov eax, {sigprocmask}",
        "mov edi, {set_mask}",
        "lea rsi, [rbx + {program_signals}]",
        "mov edx, 0",
        "mov r10d, 8",
        "syscall",

        "mov rax, rbx",
        ".set .Lnumber, 1",
        ".irp register, rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15",
        "mov \\register, [rax + {registers} + 8 * .Lnumber]",
        ".set .Lnumber, .Lnumber + 1",
        ".endr",
        "jmp [rax + {depart}]",
        registers = const offset_of!(Context, registers),
        all_signals = const offset_of!(Context, all_signals),
        program_signals = const offset_of!(Context, program_signals),
        owner = const offset_of!(Context, owner),
        depart = const offset_of!(Context, depart),
        sigprocmask = const libc::SYS_rt_sigprocmask,
        set_mask = const libc::SIG_SETMASK,
        vector_state = const VECTOR_STATE,
        dispatch = sym code_cache::dispatch,
    )
}

/// Runs in place of an OpenMP runtime's function that starts a team. The dispatcher leaves that
/// function's address in `r11` and its convention in `r10`.
#[unsafe(naked)]
pub unsafe extern "C" fn to_parallel_region() {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, r9,r8,rcx,rdx,rsi,rdi,rax",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "lea rdi, [rsp + 8]",
        "mov rsi, r11",
        "mov rdx, r10",
        "call {run}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        run = sym openmp::run_parallel_region,
    )
}

/// The integer arguments of a call: six in registers, the rest on the stack.
#[derive(Clone)]
#[repr(C)]
pub struct Arguments(pub [u64; Self::MAX]);

impl Arguments {
    pub const MAX: usize = 64;
    pub const IN_REGISTERS: usize = 6;

    pub fn new(words: impl IntoIterator<Item = u64>) -> Self {
        let mut words = words.into_iter().fuse();
        Self(std::array::from_fn(|_| words.next().unwrap_or(0)))
    }
}

global_asm!(
    ".globl kroof_call, kroof_call_returned",
    ".hidden kroof_call, kroof_call_returned",
    ".type kroof_call, @function",
    "kroof_call:",
    ".cfi_startproc",
    "push rbp",
    ".cfi_def_cfa_offset 16",
    ".cfi_offset rbp, -16",
    "mov rbp, rsp",
    ".cfi_def_cfa_register rbp",
    "mov r11, rdi",
    "sub rsp, 8 * {words}",
    "mov rdi, rsp",
    "mov ecx, {words}",
    "rep movsq",
    ".irp register, rdi,rsi,rdx,rcx,r8,r9",
    "pop \\register",
    ".endr",
    "xor eax, eax",
    "call r11",
    "kroof_call_returned:",
    "leave",
    ".cfi_def_cfa rsp, 8",
    "ret",
    ".cfi_endproc",
    ".size kroof_call, . - kroof_call",
    words = const Arguments::MAX,
);

unsafe extern "C" {
    /// Calls the code at `function`. It ignores the arguments that it does not take.
    #[link_name = "kroof_call"]
    pub fn call(function: u64, arguments: &Arguments);
    fn kroof_call_returned();
}

/// The address to which the callee of [`call`] returns.
pub fn return_address_of_call() -> u64 {
    kroof_call_returned as *const () as u64
}

/// Whether the processor checks this thread's returns against a shadow stack.
pub fn has_shadow_stack() -> bool {
    let mut pointer = 0u64;
    // SAFETY: this reads a register, and is a no-op wherever there is no shadow stack.
    unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer != 0
}
