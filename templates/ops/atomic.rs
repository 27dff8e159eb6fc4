//! Atomic accesses. Every tier checks their alignment first.

family! {
    /// An x86_64 form for an access of `$bits` bits. `$R` names a part of that size, and `$W` the whole register.
    macro_rules! locked {
        ($shape:ident 8 $($op:ident)?)  => { $shape!(Rb Rd movzx BYTE $($op)?) };
        ($shape:ident 16 $($op:ident)?) => { $shape!(Rw Rd movzx WORD $($op)?) };
        ($shape:ident 32 $($op:ident)?) => { $shape!(Rd Rd mov DWORD $($op)?) };
        ($shape:ident 64 $($op:ident)?) => { $shape!(Rq Rq mov QWORD $($op)?) };
    }
    macro_rules! read {
        ($R:ident $W:ident $extend:ident $SIZE:ident) => { x86_64! { [r: out, mem] { $extend $W(r), $SIZE [mem] } } };
    }
    macro_rules! publish {
        ($R:ident $W:ident $extend:ident $SIZE:ident) => { x86_64! { [mem, v: clobber] { xchg [mem], $R(v) } } };
    }
    macro_rules! exchange {
        ($R:ident $W:ident $extend:ident $SIZE:ident) => { x86_64! {
            [mem, v: inout] { xchg [mem], $R(v); $extend $W(v), $R(v) }
        } };
    }
    macro_rules! fetch_add {
        ($R:ident $W:ident $extend:ident $SIZE:ident $($first:ident)?) => { x86_64! {
            [mem, v: inout] { $($first $W(v);)? lock xadd [mem], $R(v); $extend $W(v), $R(v) }
        } };
    }
    macro_rules! retry {
        ($R:ident $W:ident $extend:ident $SIZE:ident $op:ident) => { x86_64! {
            [old: fresh @ rax, mem, v: reg, new: temp] {
                $extend $W(old), $SIZE [mem]
                ; retry:; mov $W(new), $W(old); $op $W(new), $W(v)
                ; lock cmpxchg [mem], $R(new); jnz BYTE <retry
            }
        } };
    }
    macro_rules! compare_exchange {
        ($R:ident $W:ident $extend:ident $SIZE:ident) => { x86_64! {
            [mem, old: inout @ rax, new: reg] { lock cmpxchg [mem], $R(new); $extend $W(old), $R(old) }
        } };
    }
    /// An AArch64 loop of exclusive accesses of `$bits` bits.
    macro_rules! exclusive {
        ($shape:ident 8 $($op:ident)?)  => { $shape!(W ldaxrb stlxrb uxtb $($op)?) };
        ($shape:ident 16 $($op:ident)?) => { $shape!(W ldaxrh stlxrh uxth $($op)?) };
        ($shape:ident 32 $($op:ident)?) => { $shape!(W ldaxr stlxr mov $($op)?) };
        ($shape:ident 64 $($op:ident)?) => { $shape!(X ldaxr stlxr mov $($op)?) };
    }
    macro_rules! modify {
        ($R:ident $load:ident $store:ident $cut:ident $op:ident) => { aarch64! {
            [old: fresh, ptr, v: reg, new: temp, failed: temp] {
                retry:; $load $R(old), [ptr]; $op $R(new), $R(old), $R(v)
                ; $store W(failed), $R(new), [ptr]; cbnz W(failed), <retry
            }
        } };
    }
    macro_rules! swap {
        ($R:ident $load:ident $store:ident $cut:ident) => { aarch64! {
            [old: fresh, ptr, v: reg, failed: temp] {
                retry:; $load $R(old), [ptr]; $store W(failed), $R(v), [ptr]; cbnz W(failed), <retry
            }
        } };
    }
    macro_rules! compare_and_swap {
        ($R:ident $load:ident $store:ident $cut:ident) => { aarch64! {
            [old: fresh, ptr, expected: clobber, new: reg, failed: temp] {
                $cut $R(expected), $R(expected)
                ; retry:; $load $R(old), [ptr]; cmp $R(old), $R(expected); b.ne >done
                ; $store W(failed), $R(new), [ptr]; cbnz W(failed), <retry
                ; done:
            }
        } };
    }

    op! { I32AtomicLoad (u32) -> u32, load, atomic;
        eval    |bytes| bytes;
        x86_64  locked!(read 32);
        aarch64 { [r: out, ptr] { ldar W(r), [ptr] } }
        clif    |f| f.atomic_load();
    }
    op! { I64AtomicLoad (u64) -> u64, load, atomic;
        eval    |bytes| bytes;
        x86_64  locked!(read 64);
        aarch64 { [r: out, ptr] { ldar X(r), [ptr] } }
        clif    |f| f.atomic_load();
    }
    op! { I32AtomicLoad8U (u8) -> u32, load, atomic;
        eval    |bytes| bytes.into();
        x86_64  locked!(read 8);
        aarch64 { [r: out, ptr] { ldarb W(r), [ptr] } }
        clif    |f| f.atomic_load();
    }
    op! { I32AtomicLoad16U (u16) -> u32, load, atomic;
        eval    |bytes| bytes.into();
        x86_64  locked!(read 16);
        aarch64 { [r: out, ptr] { ldarh W(r), [ptr] } }
        clif    |f| f.atomic_load();
    }
    op! { I64AtomicLoad8U (u8) -> u64, load, atomic;
        eval    |bytes| bytes.into();
        x86_64  locked!(read 8);
        aarch64 { [r: out, ptr] { ldarb W(r), [ptr] } }
        clif    |f| f.atomic_load();
    }
    op! { I64AtomicLoad16U (u16) -> u64, load, atomic;
        eval    |bytes| bytes.into();
        x86_64  locked!(read 16);
        aarch64 { [r: out, ptr] { ldarh W(r), [ptr] } }
        clif    |f| f.atomic_load();
    }
    op! { I64AtomicLoad32U (u32) -> u64, load, atomic;
        eval    |bytes| bytes.into();
        x86_64  locked!(read 32);
        aarch64 { [r: out, ptr] { ldar W(r), [ptr] } }
        clif    |f| f.atomic_load();
    }

    op! { I32AtomicStore (u32) -> u32, store, atomic;
        eval    |v| v;
        x86_64  locked!(publish 32);
        aarch64 { [ptr, v: reg] { stlr W(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }
    op! { I64AtomicStore (u64) -> u64, store, atomic;
        eval    |v| v;
        x86_64  locked!(publish 64);
        aarch64 { [ptr, v: reg] { stlr X(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }
    op! { I32AtomicStore8 (u32) -> u8, store, atomic;
        eval    |v| v as u8;
        x86_64  locked!(publish 8);
        aarch64 { [ptr, v: reg] { stlrb W(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }
    op! { I32AtomicStore16 (u32) -> u16, store, atomic;
        eval    |v| v as u16;
        x86_64  locked!(publish 16);
        aarch64 { [ptr, v: reg] { stlrh W(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }
    op! { I64AtomicStore8 (u64) -> u8, store, atomic;
        eval    |v| v as u8;
        x86_64  locked!(publish 8);
        aarch64 { [ptr, v: reg] { stlrb W(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }
    op! { I64AtomicStore16 (u64) -> u16, store, atomic;
        eval    |v| v as u16;
        x86_64  locked!(publish 16);
        aarch64 { [ptr, v: reg] { stlrh W(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }
    op! { I64AtomicStore32 (u64) -> u32, store, atomic;
        eval    |v| v as u32;
        x86_64  locked!(publish 32);
        aarch64 { [ptr, v: reg] { stlr W(v), [ptr] } }
        clif    |f, v| f.atomic_store(v);
    }

    op! { I32AtomicRmwAdd (u32, u32) -> u32, update, atomic;
        eval    |old, v| old.wrapping_add(v);
        x86_64  locked!(fetch_add 32);
        aarch64 exclusive!(modify 32 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }
    op! { I64AtomicRmwAdd (u64, u64) -> u64, update, atomic;
        eval    |old, v| old.wrapping_add(v);
        x86_64  locked!(fetch_add 64);
        aarch64 exclusive!(modify 64 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }
    op! { I32AtomicRmw8AddU (u8, u32) -> u8, update, atomic;
        eval    |old, v| old.wrapping_add(v as u8);
        x86_64  locked!(fetch_add 8);
        aarch64 exclusive!(modify 8 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }
    op! { I32AtomicRmw16AddU (u16, u32) -> u16, update, atomic;
        eval    |old, v| old.wrapping_add(v as u16);
        x86_64  locked!(fetch_add 16);
        aarch64 exclusive!(modify 16 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }
    op! { I64AtomicRmw8AddU (u8, u64) -> u8, update, atomic;
        eval    |old, v| old.wrapping_add(v as u8);
        x86_64  locked!(fetch_add 8);
        aarch64 exclusive!(modify 8 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }
    op! { I64AtomicRmw16AddU (u16, u64) -> u16, update, atomic;
        eval    |old, v| old.wrapping_add(v as u16);
        x86_64  locked!(fetch_add 16);
        aarch64 exclusive!(modify 16 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }
    op! { I64AtomicRmw32AddU (u32, u64) -> u32, update, atomic;
        eval    |old, v| old.wrapping_add(v as u32);
        x86_64  locked!(fetch_add 32);
        aarch64 exclusive!(modify 32 add);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Add, v);
    }

    op! { I32AtomicRmwSub (u32, u32) -> u32, update, atomic;
        eval    |old, v| old.wrapping_sub(v);
        x86_64  locked!(fetch_add 32 neg);
        aarch64 exclusive!(modify 32 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }
    op! { I64AtomicRmwSub (u64, u64) -> u64, update, atomic;
        eval    |old, v| old.wrapping_sub(v);
        x86_64  locked!(fetch_add 64 neg);
        aarch64 exclusive!(modify 64 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }
    op! { I32AtomicRmw8SubU (u8, u32) -> u8, update, atomic;
        eval    |old, v| old.wrapping_sub(v as u8);
        x86_64  locked!(fetch_add 8 neg);
        aarch64 exclusive!(modify 8 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }
    op! { I32AtomicRmw16SubU (u16, u32) -> u16, update, atomic;
        eval    |old, v| old.wrapping_sub(v as u16);
        x86_64  locked!(fetch_add 16 neg);
        aarch64 exclusive!(modify 16 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }
    op! { I64AtomicRmw8SubU (u8, u64) -> u8, update, atomic;
        eval    |old, v| old.wrapping_sub(v as u8);
        x86_64  locked!(fetch_add 8 neg);
        aarch64 exclusive!(modify 8 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }
    op! { I64AtomicRmw16SubU (u16, u64) -> u16, update, atomic;
        eval    |old, v| old.wrapping_sub(v as u16);
        x86_64  locked!(fetch_add 16 neg);
        aarch64 exclusive!(modify 16 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }
    op! { I64AtomicRmw32SubU (u32, u64) -> u32, update, atomic;
        eval    |old, v| old.wrapping_sub(v as u32);
        x86_64  locked!(fetch_add 32 neg);
        aarch64 exclusive!(modify 32 sub);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Sub, v);
    }

    op! { I32AtomicRmwAnd (u32, u32) -> u32, update, atomic;
        eval    |old, v| old & v;
        x86_64  locked!(retry 32 and);
        aarch64 exclusive!(modify 32 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }
    op! { I64AtomicRmwAnd (u64, u64) -> u64, update, atomic;
        eval    |old, v| old & v;
        x86_64  locked!(retry 64 and);
        aarch64 exclusive!(modify 64 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }
    op! { I32AtomicRmw8AndU (u8, u32) -> u8, update, atomic;
        eval    |old, v| old & v as u8;
        x86_64  locked!(retry 8 and);
        aarch64 exclusive!(modify 8 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }
    op! { I32AtomicRmw16AndU (u16, u32) -> u16, update, atomic;
        eval    |old, v| old & v as u16;
        x86_64  locked!(retry 16 and);
        aarch64 exclusive!(modify 16 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }
    op! { I64AtomicRmw8AndU (u8, u64) -> u8, update, atomic;
        eval    |old, v| old & v as u8;
        x86_64  locked!(retry 8 and);
        aarch64 exclusive!(modify 8 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }
    op! { I64AtomicRmw16AndU (u16, u64) -> u16, update, atomic;
        eval    |old, v| old & v as u16;
        x86_64  locked!(retry 16 and);
        aarch64 exclusive!(modify 16 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }
    op! { I64AtomicRmw32AndU (u32, u64) -> u32, update, atomic;
        eval    |old, v| old & v as u32;
        x86_64  locked!(retry 32 and);
        aarch64 exclusive!(modify 32 and);
        clif    |f, v| f.atomic_update(AtomicRmwOp::And, v);
    }

    op! { I32AtomicRmwOr (u32, u32) -> u32, update, atomic;
        eval    |old, v| old | v;
        x86_64  locked!(retry 32 or);
        aarch64 exclusive!(modify 32 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }
    op! { I64AtomicRmwOr (u64, u64) -> u64, update, atomic;
        eval    |old, v| old | v;
        x86_64  locked!(retry 64 or);
        aarch64 exclusive!(modify 64 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }
    op! { I32AtomicRmw8OrU (u8, u32) -> u8, update, atomic;
        eval    |old, v| old | v as u8;
        x86_64  locked!(retry 8 or);
        aarch64 exclusive!(modify 8 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }
    op! { I32AtomicRmw16OrU (u16, u32) -> u16, update, atomic;
        eval    |old, v| old | v as u16;
        x86_64  locked!(retry 16 or);
        aarch64 exclusive!(modify 16 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }
    op! { I64AtomicRmw8OrU (u8, u64) -> u8, update, atomic;
        eval    |old, v| old | v as u8;
        x86_64  locked!(retry 8 or);
        aarch64 exclusive!(modify 8 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }
    op! { I64AtomicRmw16OrU (u16, u64) -> u16, update, atomic;
        eval    |old, v| old | v as u16;
        x86_64  locked!(retry 16 or);
        aarch64 exclusive!(modify 16 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }
    op! { I64AtomicRmw32OrU (u32, u64) -> u32, update, atomic;
        eval    |old, v| old | v as u32;
        x86_64  locked!(retry 32 or);
        aarch64 exclusive!(modify 32 orr);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Or, v);
    }

    op! { I32AtomicRmwXor (u32, u32) -> u32, update, atomic;
        eval    |old, v| old ^ v;
        x86_64  locked!(retry 32 xor);
        aarch64 exclusive!(modify 32 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }
    op! { I64AtomicRmwXor (u64, u64) -> u64, update, atomic;
        eval    |old, v| old ^ v;
        x86_64  locked!(retry 64 xor);
        aarch64 exclusive!(modify 64 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }
    op! { I32AtomicRmw8XorU (u8, u32) -> u8, update, atomic;
        eval    |old, v| old ^ v as u8;
        x86_64  locked!(retry 8 xor);
        aarch64 exclusive!(modify 8 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }
    op! { I32AtomicRmw16XorU (u16, u32) -> u16, update, atomic;
        eval    |old, v| old ^ v as u16;
        x86_64  locked!(retry 16 xor);
        aarch64 exclusive!(modify 16 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }
    op! { I64AtomicRmw8XorU (u8, u64) -> u8, update, atomic;
        eval    |old, v| old ^ v as u8;
        x86_64  locked!(retry 8 xor);
        aarch64 exclusive!(modify 8 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }
    op! { I64AtomicRmw16XorU (u16, u64) -> u16, update, atomic;
        eval    |old, v| old ^ v as u16;
        x86_64  locked!(retry 16 xor);
        aarch64 exclusive!(modify 16 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }
    op! { I64AtomicRmw32XorU (u32, u64) -> u32, update, atomic;
        eval    |old, v| old ^ v as u32;
        x86_64  locked!(retry 32 xor);
        aarch64 exclusive!(modify 32 eor);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xor, v);
    }

    op! { I32AtomicRmwXchg (u32, u32) -> u32, update, atomic;
        eval    |_, v| v;
        x86_64  locked!(exchange 32);
        aarch64 exclusive!(swap 32);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }
    op! { I64AtomicRmwXchg (u64, u64) -> u64, update, atomic;
        eval    |_, v| v;
        x86_64  locked!(exchange 64);
        aarch64 exclusive!(swap 64);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }
    op! { I32AtomicRmw8XchgU (u8, u32) -> u8, update, atomic;
        eval    |_, v| v as u8;
        x86_64  locked!(exchange 8);
        aarch64 exclusive!(swap 8);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }
    op! { I32AtomicRmw16XchgU (u16, u32) -> u16, update, atomic;
        eval    |_, v| v as u16;
        x86_64  locked!(exchange 16);
        aarch64 exclusive!(swap 16);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }
    op! { I64AtomicRmw8XchgU (u8, u64) -> u8, update, atomic;
        eval    |_, v| v as u8;
        x86_64  locked!(exchange 8);
        aarch64 exclusive!(swap 8);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }
    op! { I64AtomicRmw16XchgU (u16, u64) -> u16, update, atomic;
        eval    |_, v| v as u16;
        x86_64  locked!(exchange 16);
        aarch64 exclusive!(swap 16);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }
    op! { I64AtomicRmw32XchgU (u32, u64) -> u32, update, atomic;
        eval    |_, v| v as u32;
        x86_64  locked!(exchange 32);
        aarch64 exclusive!(swap 32);
        clif    |f, v| f.atomic_update(AtomicRmwOp::Xchg, v);
    }

    op! { I32AtomicRmwCmpxchg (u32, u32, u32) -> u32, update, atomic;
        eval    |old, expected, new| if old == expected { new } else { old };
        x86_64  locked!(compare_exchange 32);
        aarch64 exclusive!(compare_and_swap 32);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
    op! { I64AtomicRmwCmpxchg (u64, u64, u64) -> u64, update, atomic;
        eval    |old, expected, new| if old == expected { new } else { old };
        x86_64  locked!(compare_exchange 64);
        aarch64 exclusive!(compare_and_swap 64);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
    op! { I32AtomicRmw8CmpxchgU (u8, u32, u32) -> u8, update, atomic;
        eval    |old, expected, new| if old == expected as u8 { new as u8 } else { old };
        x86_64  locked!(compare_exchange 8);
        aarch64 exclusive!(compare_and_swap 8);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
    op! { I32AtomicRmw16CmpxchgU (u16, u32, u32) -> u16, update, atomic;
        eval    |old, expected, new| if old == expected as u16 { new as u16 } else { old };
        x86_64  locked!(compare_exchange 16);
        aarch64 exclusive!(compare_and_swap 16);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
    op! { I64AtomicRmw8CmpxchgU (u8, u64, u64) -> u8, update, atomic;
        eval    |old, expected, new| if old == expected as u8 { new as u8 } else { old };
        x86_64  locked!(compare_exchange 8);
        aarch64 exclusive!(compare_and_swap 8);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
    op! { I64AtomicRmw16CmpxchgU (u16, u64, u64) -> u16, update, atomic;
        eval    |old, expected, new| if old == expected as u16 { new as u16 } else { old };
        x86_64  locked!(compare_exchange 16);
        aarch64 exclusive!(compare_and_swap 16);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
    op! { I64AtomicRmw32CmpxchgU (u32, u64, u64) -> u32, update, atomic;
        eval    |old, expected, new| if old == expected as u32 { new as u32 } else { old };
        x86_64  locked!(compare_exchange 32);
        aarch64 exclusive!(compare_and_swap 32);
        clif    |f, expected, new| f.atomic_compare_exchange(expected, new);
    }
}
