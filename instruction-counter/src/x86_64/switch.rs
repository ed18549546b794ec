//! The machine code that crosses between translated code and Rust.

use std::arch::{asm, global_asm, naked_asm};

use super::assembler::field;
use crate::counts::Gap;
use crate::runtime::calls::{Arguments, DETOURS, InterceptedCall, ON_DETOUR, Replacement};

/// The `xsave` components that Rust or the C library may change: x87, SSE, AVX, AVX-512 and APX.
const VECTOR_STATE: u32 = 0x8_00e7;

/// Saves the program's state, runs the dispatcher on the private stack, and restores the state.
///
/// Signals are blocked meanwhile, so that no handler runs on the private stack or finds a lock of
/// the translator held. On entry `rax` points to the arena's data, which holds the program's `rax`.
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
        "call [rbx + {dispatch}]",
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
        registers = const field!(cpu.registers),
        all_signals = const field!(cpu.all_signals),
        program_signals = const field!(cpu.program_signals),
        owner = const field!(context.owner),
        depart = const field!(cpu.depart),
        sigprocmask = const libc::SYS_rt_sigprocmask,
        set_mask = const libc::SIG_SETMASK,
        vector_state = const VECTOR_STATE,
        dispatch = const field!(context.dispatch),
    )
}

/// Runs in place of the function in `r11`, and hands its call to the [`Replacement`] in `r10`.
#[unsafe(naked)]
pub unsafe extern "C" fn to_replacement() {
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
        run = sym run_replacement,
    )
}

/// `frame` points to the call's six register arguments, its return address and its other arguments.
unsafe extern "C-unwind" fn run_replacement(
    frame: *mut u64,
    function: u64,
    replacement: &Replacement,
) -> u64 {
    // SAFETY: `to_replacement` has laid these words out, and above them is the caller's frame.
    unsafe {
        (replacement.run)(&InterceptedCall {
            function,
            argument: &|index| *frame.add(index + usize::from(index >= 6)),
            return_slot: frame.add(6).cast(),
        })
    }
}

const DETOUR_BYTES: usize = 16;

// Each detour puts its number in `r11`, and `run_detour` gets the registers that hold arguments.
global_asm!(
    ".globl kroof_detours",
    ".hidden kroof_detours",
    ".type kroof_detours, @function",
    ".balign {bytes}",
    "kroof_detours:",
    ".cfi_startproc",
    ".set .Ldetour, 0",
    ".rept {count}",
    ".byte 0x41, 0xbb", // mov r11d, .Ldetour
    ".long .Ldetour",
    "jmp 2f",
    ".balign {bytes}",
    ".set .Ldetour, .Ldetour + 1",
    ".endr",
    "2:",
    ".irp register, r9,r8,rcx,rdx,rsi,rdi",
    "push \\register",
    ".cfi_adjust_cfa_offset 8",
    ".endr",
    "sub rsp, 72",
    ".cfi_adjust_cfa_offset 72",
    ".irp number, 0,1,2,3,4,5,6,7",
    "movq qword ptr [rsp + 8 * \\number], xmm\\number",
    ".endr",
    "lea rdi, [rsp + 72]",
    "mov rsi, rsp",
    "mov rdx, r11",
    "call {run}",
    "add rsp, 120",
    ".cfi_adjust_cfa_offset -120",
    "ret",
    ".cfi_endproc",
    ".size kroof_detours, . - kroof_detours",
    bytes = const DETOUR_BYTES,
    count = const DETOURS,
    run = sym run_detour,
);

pub fn detour(number: usize) -> u64 {
    (first_detour as *const () as usize + number * DETOUR_BYTES) as u64
}

/// `frame` is laid out as for [`run_replacement`].
unsafe extern "C-unwind" fn run_detour(frame: *const u64, floats: &[u64; 8], number: usize) -> u64 {
    /// More than a pool passes to a function.
    const WORDS: usize = 22;
    // SAFETY: above the caller's frame are those of its callers, and the thread's control block.
    let word = |index| unsafe { *frame.add(index + usize::from(index >= 6)) };
    let arguments = Arguments {
        floats: *floats,
        ..Arguments::new((0..WORDS).map(word))
    };
    // SAFETY: a detour is called in place of its function.
    ON_DETOUR
        .get()
        .map_or(0, |run| unsafe { run(number, &arguments) })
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
    ".irp number, 0,1,2,3,4,5,6,7",
    "movq xmm\\number, qword ptr [rsi + 8 * {words} + 8 * \\number]",
    ".endr",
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

unsafe extern "C-unwind" {
    #[link_name = "kroof_call"]
    pub fn call(function: u64, arguments: &Arguments) -> u64;
    #[link_name = "kroof_detours"]
    fn first_detour();
    #[link_name = "kroof_call_returned"]
    pub fn call_returned();
}

pub fn check_thread() -> Result<(), Gap> {
    let mut pointer = 0u64;
    // SAFETY: this reads a register, and is a no-op wherever there is no shadow stack.
    unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack, preserves_flags)) };
    match (is_x86_feature_detected!("xsave"), pointer) {
        (false, _) => Err(Gap::Processor),
        (true, 0) => Ok(()),
        (true, _) => Err(Gap::ShadowStack),
    }
}
