//! What the processor calls itself.

/// A processor's name, and the design behind that name.
pub(crate) struct Identity {
    pub model: String,
    pub signature: String,
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn identify() -> Identity {
    #[allow(unused_unsafe, reason = "older compilers declare it unsafe")]
    // SAFETY: every x86-64 processor has CPUID and the leaves that are asked for here.
    let cpuid = |leaf| unsafe { std::arch::x86_64::__cpuid(leaf) };
    let brand: Vec<u8> = (0x8000_0002..=0x8000_0004)
        .map(cpuid)
        .flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx])
        .flat_map(u32::to_le_bytes)
        .take_while(|&byte| byte != 0)
        .collect();
    let brand = String::from_utf8_lossy(&brand);
    let version = cpuid(1).eax;
    let family = ((version >> 8) & 0xf) + ((version >> 20) & 0xff);
    let model = ((version >> 4) & 0xf) | ((version >> 12) & 0xf0);
    Identity {
        model: brand.split_whitespace().collect::<Vec<_>>().join(" "),
        signature: format!("x86_64 family {family} model {model}"),
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn identify() -> Identity {
    let architecture = std::env::consts::ARCH;
    let midr = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1")
        .ok()
        .and_then(|text| u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok())
        .unwrap_or(0);
    let (implementer, part) = ((midr >> 24) & 0xff, (midr >> 4) & 0xfff);
    let signature = format!("{architecture} implementer {implementer:#x} part {part:#x}");
    let model = match (implementer, part) {
        (0x41, 0xd0c) => "Arm Neoverse N1",
        (0x41, 0xd40) => "Arm Neoverse V1",
        (0x41, 0xd49) => "Arm Neoverse N2",
        (0x41, 0xd4f) => "Arm Neoverse V2",
        (0x43, 0x0af) => "Marvell ThunderX2",
        (0x46, 0x001) => "Fujitsu A64FX",
        _ => &signature,
    };
    Identity {
        model: model.to_owned(),
        signature,
    }
}
