//! Vector opcodes that move lanes.

family! {
    op! { I8x16Splat (u32) -> u8x16;
        eval    |a| [a as u8; 16];
        x86_64  { [r: out, a: reg] if Avx2 { movd Rx(r), Rd(a); vpbroadcastb Rx(r), Rx(r) }
                  [r: out, a: reg] {
                      movd Rx(r), Rd(a); punpcklbw Rx(r), Rx(r); pshuflw Rx(r), Rx(r), 0; pshufd Rx(r), Rx(r), 0 } }
        aarch64 { [r: out, a: reg] { dup V(r).B16, W(a) } }
        clif    |f, a| f.splat(a);
    }
    op! { I16x8Splat (u32) -> u16x8;
        eval    |a| [a as u16; 8];
        x86_64  { [r: out, a: reg] { movd Rx(r), Rd(a); pshuflw Rx(r), Rx(r), 0; pshufd Rx(r), Rx(r), 0 } }
        aarch64 { [r: out, a: reg] { dup V(r).H8, W(a) } }
        clif    |f, a| f.splat(a);
    }
    op! { I32x4Splat (u32) -> u32x4;
        eval    |a| [a; 4];
        x86_64  { [r: out, a: reg] { movd Rx(r), Rd(a); pshufd Rx(r), Rx(r), 0 } }
        aarch64 { [r: out, a: reg] { dup V(r).S4, W(a) } }
        clif    |f, a| f.splat(a);
    }
    op! { I64x2Splat (u64) -> u64x2;
        eval    |a| [a; 2];
        x86_64  { [r: out, a: reg] { movq Rx(r), Rq(a); punpcklqdq Rx(r), Rx(r) } }
        aarch64 { [r: out, a: reg] { dup V(r).D2, X(a) } }
        clif    |f, a| f.splat(a);
    }
    op! { F32x4Splat (f32) -> f32x4;
        eval    |a| [a; 4];
        x86_64  { [r: out, a: reg] { pshufd Rx(r), Rx(a), 0 } }
        aarch64 { [r: out, a: reg] { dup V(r).S4, V(a).S[0] } }
        clif    |f, a| f.splat(a);
    }
    op! { F64x2Splat (f64) -> f64x2;
        eval    |a| [a; 2];
        x86_64  { [r: out, a: reg] { pshufd Rx(r), Rx(a), 0x44 } }
        aarch64 { [r: out, a: reg] { dup V(r).D2, V(a).D[0] } }
        clif    |f, a| f.splat(a);
    }

    op! { I8x16ExtractLaneS (i8x16, lane16) -> i32;
        eval    |a, lane| a[lane].into();
        x86_64  { [r: out, a: reg, n: lane] if Sse41 { pextrb Rd(r), Rx(a), n; movsx Rd(r), Rb(r) } }
        aarch64 { [r: out, a: reg, n: lane] { smov W(r), V(a).B[n] } }
        clif    |f, a| { let lane = f.extract(a); f.extend_sign(lane) };
    }
    op! { I8x16ExtractLaneU (u8x16, lane16) -> u32;
        eval    |a, lane| a[lane].into();
        x86_64  { [r: out, a: reg, n: lane] if Sse41 { pextrb Rd(r), Rx(a), n } }
        aarch64 { [r: out, a: reg, n: lane] { umov W(r), V(a).B[n] } }
        clif    |f, a| f.extract(a);
    }
    op! { I16x8ExtractLaneS (i16x8, lane8) -> i32;
        eval    |a, lane| a[lane].into();
        x86_64  { [r: out, a: reg, n: lane] { pextrw Rd(r), Rx(a), n; movsx Rd(r), Rw(r) } }
        aarch64 { [r: out, a: reg, n: lane] { smov W(r), V(a).H[n] } }
        clif    |f, a| { let lane = f.extract(a); f.extend_sign(lane) };
    }
    op! { I16x8ExtractLaneU (u16x8, lane8) -> u32;
        eval    |a, lane| a[lane].into();
        x86_64  { [r: out, a: reg, n: lane] { pextrw Rd(r), Rx(a), n } }
        aarch64 { [r: out, a: reg, n: lane] { umov W(r), V(a).H[n] } }
        clif    |f, a| f.extract(a);
    }
    op! { I32x4ExtractLane (u32x4, lane4) -> u32;
        eval    |a, lane| a[lane];
        x86_64  { [r: out, a: reg, n: lane] if Sse41 { pextrd Rd(r), Rx(a), n } }
        aarch64 { [r: out, a: reg, n: lane] { umov W(r), V(a).S[n] } }
        clif    |f, a| f.extract(a);
    }
    op! { I64x2ExtractLane (u64x2, lane2) -> u64;
        eval    |a, lane| a[lane];
        x86_64  { [r: out, a: reg, n: lane] if Sse41 { pextrq Rq(r), Rx(a), n } }
        aarch64 { [r: out, a: reg, n: lane] { umov X(r), V(a).D[n] } }
        clif    |f, a| f.extract(a);
    }
    op! { F32x4ExtractLane (f32x4, lane4) -> f32;
        eval    |a, lane| a[lane];
        x86_64  { [r: out, a: reg, n: lane] { pshufd Rx(r), Rx(a), n } }
        aarch64 { [r: out, a: reg, n: lane] { dup S(r), V(a).S[n] } }
        clif    |f, a| f.extract(a);
    }
    op! { F64x2ExtractLane (f64x2, lane2) -> f64;
        eval    |a, lane| a[lane];
        x86_64  { [r: out, a: reg, n: lane] { pshufd Rx(r), Rx(a), 0x04 + 0x0a * n } }
        aarch64 { [r: out, a: reg, n: lane] { dup D(r), V(a).D[n] } }
        clif    |f, a| f.extract(a);
    }

    op! { I8x16ReplaceLane (u8x16, u32, lane16) -> u8x16;
        eval    |a, v, lane| replaced(a, lane, v as u8);
        x86_64  { [a: inout, v: reg, n: lane] if Sse41 { pinsrb Rx(a), Rd(v), n } }
        aarch64 { [a: inout, v: reg, n: lane] { ins V(a).B[n], W(v) } }
        clif    |f, a, v| f.replace(a, v);
    }
    op! { I16x8ReplaceLane (u16x8, u32, lane8) -> u16x8;
        eval    |a, v, lane| replaced(a, lane, v as u16);
        x86_64  { [a: inout, v: reg, n: lane] { pinsrw Rx(a), Rd(v), n } }
        aarch64 { [a: inout, v: reg, n: lane] { ins V(a).H[n], W(v) } }
        clif    |f, a, v| f.replace(a, v);
    }
    op! { I32x4ReplaceLane (u32x4, u32, lane4) -> u32x4;
        eval    |a, v, lane| replaced(a, lane, v);
        x86_64  { [a: inout, v: reg, n: lane] if Sse41 { pinsrd Rx(a), Rd(v), n } }
        aarch64 { [a: inout, v: reg, n: lane] { ins V(a).S[n], W(v) } }
        clif    |f, a, v| f.replace(a, v);
    }
    op! { I64x2ReplaceLane (u64x2, u64, lane2) -> u64x2;
        eval    |a, v, lane| replaced(a, lane, v);
        x86_64  { [a: inout, v: reg, n: lane] if Sse41 { pinsrq Rx(a), Rq(v), n } }
        aarch64 { [a: inout, v: reg, n: lane] { ins V(a).D[n], X(v) } }
        clif    |f, a, v| f.replace(a, v);
    }
    op! { F32x4ReplaceLane (f32x4, f32, lane4) -> f32x4;
        eval    |a, v, lane| replaced(a, lane, v);
        x86_64  { [a: inout, v: reg, n: lane] if Sse41 { insertps Rx(a), Rx(v), n << 4 } }
        aarch64 { [a: inout, v: reg, n: lane] { ins V(a).S[n], V(v).S[0] } }
        clif    |f, a, v| f.replace(a, v);
    }
    op! { F64x2ReplaceLane (f64x2, f64, lane2) -> f64x2;
        eval    |a, v, lane| replaced(a, lane, v);
        x86_64  { [a: inout, v: reg, n: lane, both: ftemp] if Sse41 {
                      pshufd Rx(both), Rx(v), 0x44; blendpd Rx(a), Rx(both), 1 << n } }
        aarch64 { [a: inout, v: reg, n: lane] { ins V(a).D[n], V(v).D[0] } }
        clif    |f, a, v| f.replace(a, v);
    }

    op! { I8x16Swizzle (u8x16, u8x16) -> u8x16;
        eval    |a, indices| swizzled(a, indices);
        x86_64  sse_swizzle!();
        aarch64 { [r: out, a: reg, b: reg] { tbl V(r).B16, {V(a).B16 * 1}, V(b).B16 } }
        clif    |f, a, b| f.ins().swizzle(a, b);
    }
    op! { I8x16Shuffle (u8x16, u8x16, mask) -> u8x16;
        eval    |a, b, mask| swizzled::<32>(joined(a, b), mask);
        x86_64  { [r: out, a: reg, b: reg, left: left_mask, right: right_mask] if Avx {
                      vpshufb Rx(left), Rx(a), Rx(left); vpshufb Rx(right), Rx(b), Rx(right)
                      ; vpor Rx(r), Rx(left), Rx(right) }
                  [a: inout, b: clobber, left: left_mask, right: right_mask] if Ssse3 {
                      pshufb Rx(a), Rx(left); pshufb Rx(b), Rx(right); por Rx(a), Rx(b) } }
        aarch64 { [r: out, a: reg, b: reg, left: left_mask, right: right_mask] {
                      tbl V(left).B16, {V(a).B16 * 1}, V(left).B16; tbl V(right).B16, {V(b).B16 * 1}, V(right).B16
                      ; orr V(r).B16, V(left).B16, V(right).B16 } }
        clif    |f, a, b| f.shuffle(a, b);
    }
}
