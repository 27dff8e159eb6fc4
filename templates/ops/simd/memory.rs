//! Loads and stores of part of a vector.

family! {
    macro_rules! load_lane {
        ($Lane:ident) => { aarch64! {
            [mem, a: inout, n: lane, t: ftemp] { ldr $Lane(t), [mem]; ins V(a).$Lane[n], V(t).$Lane[0] }
        } };
    }
    macro_rules! store_lane {
        ($Lane:ident) => { aarch64! {
            [mem, a: reg, n: lane, t: ftemp] { dup $Lane(t), V(a).$Lane[n]; str $Lane(t), [mem] }
        } };
    }

    op! { V128Load8x8S (i8x8) -> i16x8, load;
        eval    |bytes| bytes.map(i16::from);
        x86_64  { [r: out, mem] if Sse41 { pmovsxbw Rx(r), [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; sxtl V(r).H8, V(r).B8 } }
        clif    |f| { let at = f.address(); f.ins().sload8x8(at.flags, at.pointer, at.offset) };
    }
    op! { V128Load8x8U (u8x8) -> u16x8, load;
        eval    |bytes| bytes.map(u16::from);
        x86_64  { [r: out, mem] if Sse41 { pmovzxbw Rx(r), [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; uxtl V(r).H8, V(r).B8 } }
        clif    |f| { let at = f.address(); f.ins().uload8x8(at.flags, at.pointer, at.offset) };
    }
    op! { V128Load16x4S (i16x4) -> i32x4, load;
        eval    |bytes| bytes.map(i32::from);
        x86_64  { [r: out, mem] if Sse41 { pmovsxwd Rx(r), [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; sxtl V(r).S4, V(r).H4 } }
        clif    |f| { let at = f.address(); f.ins().sload16x4(at.flags, at.pointer, at.offset) };
    }
    op! { V128Load16x4U (u16x4) -> u32x4, load;
        eval    |bytes| bytes.map(u32::from);
        x86_64  { [r: out, mem] if Sse41 { pmovzxwd Rx(r), [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; uxtl V(r).S4, V(r).H4 } }
        clif    |f| { let at = f.address(); f.ins().uload16x4(at.flags, at.pointer, at.offset) };
    }
    op! { V128Load32x2S (i32x2) -> i64x2, load;
        eval    |bytes| bytes.map(i64::from);
        x86_64  { [r: out, mem] if Sse41 { pmovsxdq Rx(r), [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; sxtl V(r).D2, V(r).S2 } }
        clif    |f| { let at = f.address(); f.ins().sload32x2(at.flags, at.pointer, at.offset) };
    }
    op! { V128Load32x2U (u32x2) -> u64x2, load;
        eval    |bytes| bytes.map(u64::from);
        x86_64  { [r: out, mem] if Sse41 { pmovzxdq Rx(r), [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; uxtl V(r).D2, V(r).S2 } }
        clif    |f| { let at = f.address(); f.ins().uload32x2(at.flags, at.pointer, at.offset) };
    }

    op! { V128Load8Splat (u8) -> u8x16, load;
        eval    |bytes| [bytes; 16];
        x86_64  { [r: out, mem] if Avx2 { vpbroadcastb Rx(r), BYTE [mem] }
                  [r: out, mem, zero: ftemp] if Sse41 {
                      pinsrb Rx(r), [mem], 0; pxor Rx(zero), Rx(zero); pshufb Rx(r), Rx(zero) } }
        aarch64 { [r: out, mem] { ldr B(r), [mem]; dup V(r).B16, V(r).B[0] } }
        clif    |f| { let lane = f.load(I8); f.splat(lane) };
    }
    op! { V128Load16Splat (u16) -> u16x8, load;
        eval    |bytes| [bytes; 8];
        x86_64  { [r: out, mem] if Avx2 { vpbroadcastw Rx(r), WORD [mem] }
                  [r: out, mem] { pinsrw Rx(r), WORD [mem], 0; pshuflw Rx(r), Rx(r), 0; pshufd Rx(r), Rx(r), 0 } }
        aarch64 { [r: out, mem] { ldr H(r), [mem]; dup V(r).H8, V(r).H[0] } }
        clif    |f| { let lane = f.load(I16); f.splat(lane) };
    }
    op! { V128Load32Splat (u32) -> u32x4, load;
        eval    |bytes| [bytes; 4];
        x86_64  { [r: out, mem] if Avx { vbroadcastss Rx(r), DWORD [mem] }
                  [r: out, mem] { movd Rx(r), DWORD [mem]; pshufd Rx(r), Rx(r), 0 } }
        aarch64 { [r: out, mem] { ldr S(r), [mem]; dup V(r).S4, V(r).S[0] } }
        clif    |f| { let lane = f.load(I32); f.splat(lane) };
    }
    op! { V128Load64Splat (u64) -> u64x2, load;
        eval    |bytes| [bytes; 2];
        x86_64  { [r: out, mem] if Ssse3 { movddup Rx(r), QWORD [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem]; dup V(r).D2, V(r).D[0] } }
        clif    |f| { let lane = f.load(I64); f.splat(lane) };
    }
    op! { V128Load32Zero (u32) -> v128, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movd Rx(r), DWORD [mem] } }
        aarch64 { [r: out, mem] { ldr S(r), [mem] } }
        clif    |f| { let lane = f.load(I32); f.ins().scalar_to_vector(I32X4, lane) };
    }
    op! { V128Load64Zero (u64) -> v128, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movq Rx(r), QWORD [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem] } }
        clif    |f| { let lane = f.load(I64); f.ins().scalar_to_vector(I64X2, lane) };
    }

    op! { V128Load8Lane (u8, u8x16, lane16) -> u8x16, load;
        eval    |bytes, a, lane| replaced(a, lane, bytes);
        x86_64  { [mem, a: inout, n: lane] if Sse41 { pinsrb Rx(a), BYTE [mem], n } }
        aarch64 load_lane!(B);
        clif    |f, a| { let lane = f.load(I8); f.replace(a, lane) };
    }
    op! { V128Load16Lane (u16, u16x8, lane8) -> u16x8, load;
        eval    |bytes, a, lane| replaced(a, lane, bytes);
        x86_64  { [mem, a: inout, n: lane] { pinsrw Rx(a), WORD [mem], n } }
        aarch64 load_lane!(H);
        clif    |f, a| { let lane = f.load(I16); f.replace(a, lane) };
    }
    op! { V128Load32Lane (u32, u32x4, lane4) -> u32x4, load;
        eval    |bytes, a, lane| replaced(a, lane, bytes);
        x86_64  { [mem, a: inout, n: lane] if Sse41 { pinsrd Rx(a), DWORD [mem], n } }
        aarch64 load_lane!(S);
        clif    |f, a| { let lane = f.load(I32); f.replace(a, lane) };
    }
    op! { V128Load64Lane (u64, u64x2, lane2) -> u64x2, load;
        eval    |bytes, a, lane| replaced(a, lane, bytes);
        x86_64  { [mem, a: inout, n: lane] if Sse41 { pinsrq Rx(a), QWORD [mem], n } }
        aarch64 load_lane!(D);
        clif    |f, a| { let lane = f.load(I64); f.replace(a, lane) };
    }

    op! { V128Store8Lane (u8x16, lane16) -> u8, store;
        eval    |a, lane| a[lane];
        x86_64  { [mem, a: reg, n: lane] if Sse41 { pextrb BYTE [mem], Rx(a), n } }
        aarch64 store_lane!(B);
        clif    |f, a| { let lane = f.extract(a); f.store(lane) };
    }
    op! { V128Store16Lane (u16x8, lane8) -> u16, store;
        eval    |a, lane| a[lane];
        x86_64  { [mem, a: reg, n: lane] if Sse41 { pextrw WORD [mem], Rx(a), n } }
        aarch64 store_lane!(H);
        clif    |f, a| { let lane = f.extract(a); f.store(lane) };
    }
    op! { V128Store32Lane (u32x4, lane4) -> u32, store;
        eval    |a, lane| a[lane];
        x86_64  { [mem, a: reg, n: lane] if Sse41 { pextrd DWORD [mem], Rx(a), n } }
        aarch64 store_lane!(S);
        clif    |f, a| { let lane = f.extract(a); f.store(lane) };
    }
    op! { V128Store64Lane (u64x2, lane2) -> u64, store;
        eval    |a, lane| a[lane];
        x86_64  { [mem, a: reg, n: lane] if Sse41 { pextrq QWORD [mem], Rx(a), n } }
        aarch64 store_lane!(D);
        clif    |f, a| { let lane = f.extract(a); f.store(lane) };
    }
}
