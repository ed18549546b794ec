//! Keeps `errno` and the floating-point state as the program had them.

use kroof_process::{Errno, Uncancellable};

/// Sets the default floating-point modes, with no traps, holds off cancellation, and restores everything when dropped.
pub struct ProgramState {
    _errno: Errno,
    _uncancellable: Uncancellable,
    float: float::State,
}

impl ProgramState {
    pub fn save() -> Self {
        let float = float::read();
        float::change(float, float::without_modes(float));
        Self {
            _errno: Errno::save(),
            _uncancellable: Uncancellable::begin(),
            float,
        }
    }
}

impl Drop for ProgramState {
    fn drop(&mut self) {
        float::change(float::read(), self.float);
    }
}

#[cfg(target_arch = "x86_64")]
mod float {
    use std::arch::asm;

    /// MXCSR: six sticky flags, then the trap masks and the modes.
    pub type State = u32;

    pub fn without_modes(state: State) -> State {
        state & 0x3f | 0x1f80
    }

    pub fn read() -> State {
        let mut state = 0;
        // SAFETY: it writes four bytes to `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags)) };
        state
    }

    pub fn change(current: State, state: State) {
        // Loading is much slower than reading, and seldom needed.
        if state != current {
            // SAFETY: the value was read from the register, or is Rust's default with such flags.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod float {
    use std::arch::asm;

    /// FPCR (the modes) and FPSR (the flags).
    pub type State = (u64, u64);

    pub fn without_modes(state: State) -> State {
        (0, state.1)
    }

    pub fn read() -> State {
        let (modes, flags);
        // SAFETY: it only reads two registers.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) modes, out(reg) flags, options(nostack))
        };
        (modes, flags)
    }

    pub fn change(current: State, state: State) {
        if state != current {
            // SAFETY: the values were read from the registers, or are Rust's default.
            unsafe {
                asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) state.0, in(reg) state.1, options(nostack))
            };
        }
    }
}
