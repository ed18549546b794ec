//! The kernels behind the tensor cores' roofs: chains of matrix products.

use kroof_core::profile::Precision::{self, *};

use super::ptx::{CHAINS, Source, THREADS, chains, kernel};

const UNROLL: u32 = 8;

/// One for each precision whose full rate can be reached on a GPU of this compute capability.
pub fn all(major: u32, minor: u32) -> Vec<(Precision, Source)> {
    // Each with its types, and the depth of a product.
    let lower = [
        (Tf32Tensor, "f32.tf32.tf32", 8),
        (Bf16Tensor, "f32.bf16.bf16", 16),
        (Fp16Tensor, "f32.f16.f16", 16),
        (Int8Tensor, "s32.s8.s8", 32),
    ];
    let mut all = Vec::from_iter((major >= 8).then(|| (Fp64Tensor, doubles(major))));
    match (major, minor) {
        (7, _) => all.push((Fp16Tensor, of_volta())),
        (9, 0) => all.extend(lower.map(|(of, types, depth)| (of, of_warp_groups(types, depth)))),
        (8 | 12, _) => all.extend(lower.map(|(of, types, depth)| (of, of_warps(types, depth)))),
        // Only instructions on tensor memory reach the full rate there.
        _ => {}
    }
    all
}

/// Such as `%x4,%x5,%x6,%x7`: the `count` registers of the `chain`th sum.
fn sum(chain: u32, count: u32) -> String {
    Vec::from_iter((chain * count..(chain + 1) * count).map(|it| format!("%x{it}"))).join(",")
}

/// Declares and digests so many 32-bit sums, around `step`, which does `work` in a warp.
fn around(target: &str, sums: u32, more: &str, step: &str, work: u32) -> Source {
    let each = |line: fn(u32) -> String| String::from_iter((0..sums).map(line));
    let start = format!(
        ".reg .b32 %a, %x<{sums}>;\nand.b32 %a, %mask, %thread;\n{more}\n{}",
        each(|it| format!("add.u32 %x{it}, %a, {it};\n"))
    );
    let finish = each(|it| format!("add.u32 %digest, %digest, %x{it};\n"));
    Source {
        text: kernel(target, &start, step, &finish),
        work: f64::from(work) * f64::from(THREADS / 32),
    }
}

fn of_warps(types: &str, depth: u32) -> Source {
    let step = chains(|chain| {
        let (sum, own) = (sum(chain, 4), &types[..3]);
        format!(
            "mma.sync.aligned.m16n8k{depth}.row.col.{types}.{own} {{{sum}}}, {{%a,%a,%a,%a}}, {{%a,%a}}, {{{sum}}};"
        )
    });
    around(
        "80",
        4 * CHAINS,
        "",
        &step.repeat(UNROLL as usize),
        2 * 16 * 8 * depth * CHAINS * UNROLL,
    )
}

fn of_volta() -> Source {
    let factor = ["%a"; 8].join(",");
    let step = chains(|chain| {
        let sum = sum(chain, 8);
        format!(
            "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {{{sum}}}, {{{factor}}}, {{{factor}}}, {{{sum}}};"
        )
    });
    around(
        "70",
        8 * CHAINS,
        "",
        &step.repeat(UNROLL as usize),
        2 * 16 * 16 * 16 * CHAINS * UNROLL,
    )
}

/// Four warps together multiply tiles in shared memory, whose contents do not matter.
fn of_warp_groups(types: &str, depth: u32) -> Source {
    // A descriptor is the tile's address and two strides, in units of 16 bytes.
    let more = ".shared .align 1024 .b8 tiles[16384];
.reg .b64 %tile;
.reg .pred %adds;
setp.eq.u32 %adds, %thread, %thread;
mov.u32 %high, tiles;
shr.u32 %high, %high, 4;
cvt.u64.u32 %tile, %high;
or.b64 %tile, %tile, 0x0000001000080000;";
    let options = match depth {
        8 => ", 1, 1",
        16 => ", 1, 1, 0, 0",
        _ => "",
    };
    let product = format!(
        "wgmma.mma_async.sync.aligned.m64n256k{depth}.{types} {{{}}}, %tile, %tile, %adds{options};\n",
        sum(0, 128)
    );
    let step = format!(
        "wgmma.fence.sync.aligned;\n{}wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;",
        product.repeat(2 * UNROLL as usize)
    );
    around("90a", 128, more, &step, 2 * 16 * 256 * depth * 2 * UNROLL)
}

fn doubles(major: u32) -> Source {
    // From 9.0 on, only the larger shape runs at the full rate.
    let (architecture, m, n, k) = if major >= 9 {
        ("90", 16, 8, 16)
    } else {
        ("80", 8, 8, 4)
    };
    let (a, b) = (
        vec!["%a"; m * k / 32].join(","),
        vec!["%b"; k * n / 32].join(","),
    );
    let sums =
        |chain: u32| (0..m * n / 32).map(move |part| format!("%x{}", chain as usize * 4 + part));
    let each = |line: &dyn Fn(String) -> String| chains(|c| sums(c).map(line).collect());
    let start = format!(
        ".reg .b64 %a, %b, %seed, %x<{}>;
cvt.rn.f64.u32 %seed, %thread;
mul.f64 %a, %seed, 0.00137;
mul.f64 %b, %seed, 0.00291;
{}",
        4 * CHAINS,
        each(&|x| format!("add.f64 %seed, %seed, %a;\nmov.b64 {x}, %seed;\n"))
    );
    let step = chains(|c| {
        let sum = sums(c).collect::<Vec<_>>().join(",");
        format!(
            "mma.sync.aligned.m{m}n{n}k{k}.row.col.f64.f64.f64.f64 {{{sum}}}, {{{a}}}, {{{b}}}, {{{sum}}};"
        )
    });
    let finish = each(&|x| format!("cvt.u32.u64 %high, {x};\nadd.u32 %digest, %digest, %high;\n"));
    Source {
        text: kernel(architecture, &start, &step.repeat(UNROLL as usize), &finish),
        work: (2 * m * n * k) as f64 * f64::from(THREADS / 32 * CHAINS * UNROLL),
    }
}
