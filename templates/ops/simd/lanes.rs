//! Vector opcodes that move lanes.

family! {
    op! { I8x16ExtractLaneS (i8x16, lane16) -> i32;
        eval    |a, lane| a[lane].into();
        x86_64  { [r: out, a: reg, n: lane] if Sse41 { pextrb Rd(r), Rx(a), n; movsx Rd(r), Rb(r) } }
        aarch64 { [r: out, a: reg, n: lane] { smov W(r), V(a).B[n] } }
        clif    |f, a| { let lane = f.lane(); let byte = f.ins().extractlane(a, lane); f.extend_sign(byte) };
    }
    op! { I8x16Swizzle (u8x16, u8x16) -> u8x16;
        eval    |a, indices| indices.map(|index| a.get(usize::from(index)).copied().unwrap_or(0));
        x86_64  { [a: inout, b: reg, bias: constant(u128::MAX / 0xff * 0x70)] if Ssse3 {
                      paddusb Rx(bias), Rx(b); pshufb Rx(a), Rx(bias) } }
        aarch64 { [r: out, a: reg, b: reg] { tbl V(r).B16, {V(a).B16 * 1}, V(b).B16 } }
        clif    |f, a, b| f.ins().swizzle(a, b);
    }
    op! { V128Load8x8S (i8x8) -> i16x8, load;
        eval    |bytes| bytes.map(i16::from);
        x86_64  { [r: out, mem] if Sse41 { pmovsxbw Rx(r), QWORD [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; sxtl V(r).H8, V(r).B8 } }
        clif    |f| { let at = f.address(); f.ins().sload8x8(at.flags, at.pointer, at.offset) };
    }
}
