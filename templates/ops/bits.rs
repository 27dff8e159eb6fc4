//! Shifts, rotations and counts of bits.

family! {
    macro_rules! shift {
        ($op:ident $bmi:ident $R:ident $bits:literal) => { x86_64! {
            [a: inout, n: count($bits)]      { $op $R(a), BYTE n }
            [r: out, a: reg, n: reg] if Bmi2 { $bmi $R(r), $R(a), $R(n) }
            [a: inout, n: reg @ rcx]         { $op $R(a), cl }
        } };
    }
    macro_rules! rotate {
        ($op:ident $R:ident $bits:literal) => { x86_64! {
            [a: inout, n: count($bits)] { $op $R(a), BYTE n }
            [a: inout, n: reg @ rcx]    { $op $R(a), cl }
        } };
    }
    macro_rules! barrel {
        ($op:ident $R:ident $bits:literal) => { aarch64! {
            [r: out, a: reg, n: count($bits)] { $op $R(r), $R(a), n }
            [r: out, a: reg, n: reg]          { $op $R(r), $R(a), $R(n) }
        } };
    }
    /// AArch64 rotates only to the right.
    macro_rules! barrel_left {
        ($R:ident $bits:literal) => { aarch64! {
            [r: out, a: reg, n: count($bits)] { ror $R(r), $R(a), ($bits - n) % $bits }
            [r: out, a: reg, n: reg, t: temp] { neg $R(t), $R(n); ror $R(r), $R(a), $R(t) }
        } };
    }

    op! { I32Shl (u32, u32) -> u32;
        eval    |a, n| a.wrapping_shl(n);
        x86_64  shift!(shl shlx Rd 32);
        aarch64 barrel!(lsl W 32);
        clif    |f, a, n| f.ins().ishl(a, n);
    }
    op! { I32ShrS (i32, u32) -> i32;
        eval    |a, n| a.wrapping_shr(n);
        x86_64  shift!(sar sarx Rd 32);
        aarch64 barrel!(asr W 32);
        clif    |f, a, n| f.ins().sshr(a, n);
    }
    op! { I32ShrU (u32, u32) -> u32;
        eval    |a, n| a.wrapping_shr(n);
        x86_64  shift!(shr shrx Rd 32);
        aarch64 barrel!(lsr W 32);
        clif    |f, a, n| f.ins().ushr(a, n);
    }
    op! { I32Rotl (u32, u32) -> u32;
        eval    |a, n| a.rotate_left(n);
        x86_64  rotate!(rol Rd 32);
        aarch64 barrel_left!(W 32);
        clif    |f, a, n| f.ins().rotl(a, n);
    }
    op! { I32Rotr (u32, u32) -> u32;
        eval    |a, n| a.rotate_right(n);
        x86_64  rotate!(ror Rd 32);
        aarch64 barrel!(ror W 32);
        clif    |f, a, n| f.ins().rotr(a, n);
    }
    op! { I32Clz (u32) -> u32;
        eval    |a| a.leading_zeros();
        x86_64  { [r: out, a: reg] if Lzcnt { lzcnt Rd(r), Rd(a) }
                  [r: out, a: reg, t: temp] { mov Rd(t), 63; bsr Rd(r), Rd(a); cmovz Rd(r), Rd(t); xor Rd(r), 31 } }
        aarch64 { [r: out, a: reg] { clz W(r), W(a) } }
        clif    |f, a| f.ins().clz(a);
    }
    op! { I32Ctz (u32) -> u32;
        eval    |a| a.trailing_zeros();
        x86_64  { [r: out, a: reg] if Bmi1  { tzcnt Rd(r), Rd(a) }
                  [r: out, a: reg, t: temp] { mov Rd(t), 32; bsf Rd(r), Rd(a); cmovz Rd(r), Rd(t) } }
        aarch64 { [r: out, a: reg] { rbit W(r), W(a); clz W(r), W(r) } }
        clif    |f, a| f.ins().ctz(a);
    }
    op! { I32Popcnt (u32) -> u32;
        eval    |a| a.count_ones();
        x86_64  { [r: out, a: reg] if Popcnt { popcnt Rd(r), Rd(a) } }
        aarch64 { [r: out, a: reg, v: ftemp] {
                      fmov S(v), W(a); cnt V(v).B8, V(v).B8; addv B(v), V(v).B8; fmov W(r), S(v) } }
        clif    |f, a| f.ins().popcnt(a);
    }

    op! { I64Shl (u64, u64) -> u64;
        eval    |a, n| a.wrapping_shl(n as u32);
        x86_64  shift!(shl shlx Rq 64);
        aarch64 barrel!(lsl X 64);
        clif    |f, a, n| f.ins().ishl(a, n);
    }
    op! { I64ShrS (i64, u64) -> i64;
        eval    |a, n| a.wrapping_shr(n as u32);
        x86_64  shift!(sar sarx Rq 64);
        aarch64 barrel!(asr X 64);
        clif    |f, a, n| f.ins().sshr(a, n);
    }
    op! { I64ShrU (u64, u64) -> u64;
        eval    |a, n| a.wrapping_shr(n as u32);
        x86_64  shift!(shr shrx Rq 64);
        aarch64 barrel!(lsr X 64);
        clif    |f, a, n| f.ins().ushr(a, n);
    }
    op! { I64Rotl (u64, u64) -> u64;
        eval    |a, n| a.rotate_left(n as u32);
        x86_64  rotate!(rol Rq 64);
        aarch64 barrel_left!(X 64);
        clif    |f, a, n| f.ins().rotl(a, n);
    }
    op! { I64Rotr (u64, u64) -> u64;
        eval    |a, n| a.rotate_right(n as u32);
        x86_64  rotate!(ror Rq 64);
        aarch64 barrel!(ror X 64);
        clif    |f, a, n| f.ins().rotr(a, n);
    }
    op! { I64Clz (u64) -> u64;
        eval    |a| a.leading_zeros().into();
        x86_64  { [r: out, a: reg] if Lzcnt { lzcnt Rq(r), Rq(a) }
                  [r: out, a: reg, t: temp] { mov Rd(t), 127; bsr Rq(r), Rq(a); cmovz Rd(r), Rd(t); xor Rd(r), 63 } }
        aarch64 { [r: out, a: reg] { clz X(r), X(a) } }
        clif    |f, a| f.ins().clz(a);
    }
    op! { I64Ctz (u64) -> u64;
        eval    |a| a.trailing_zeros().into();
        x86_64  { [r: out, a: reg] if Bmi1  { tzcnt Rq(r), Rq(a) }
                  [r: out, a: reg, t: temp] { mov Rd(t), 64; bsf Rq(r), Rq(a); cmovz Rq(r), Rq(t) } }
        aarch64 { [r: out, a: reg] { rbit X(r), X(a); clz X(r), X(r) } }
        clif    |f, a| f.ins().ctz(a);
    }
    op! { I64Popcnt (u64) -> u64;
        eval    |a| a.count_ones().into();
        x86_64  { [r: out, a: reg] if Popcnt { popcnt Rq(r), Rq(a) } }
        aarch64 { [r: out, a: reg, v: ftemp] {
                      fmov D(v), X(a); cnt V(v).B8, V(v).B8; addv B(v), V(v).B8; fmov W(r), S(v) } }
        clif    |f, a| f.ins().popcnt(a);
    }
}
