//! Moves between registers, constants and memory. None of them changes the flags unless it says so.

family! {
    snippets! { x86_64::data;
        /// Copies the low half of a register, and clears the upper half.
        copy32 [to: reg, from: reg] { mov Rd(to), Rd(from) }
        /// Copies a register.
        copy64 [to: reg, from: reg] { mov Rq(to), Rq(from) }
        /// Copies a vector register.
        copy_vector [to: reg, from: reg] { movaps Rx(to), Rx(from) }

        /// Sets a register to a constant, extended with zeros.
        constant32 [to: reg, value: imm32] { mov Rd(to), value }
        /// Sets a register to a constant, extended with its sign.
        constant_signed [to: reg, value: imm32] { mov Rq(to), value }
        /// Sets a register to any constant.
        constant64 [to: reg, value: imm64] { mov Rq(to), QWORD value }
        /// Clears a register, and changes the flags.
        zero [to: reg] { xor Rd(to), Rd(to) }
        /// Clears a vector register.
        zero_vector [to: reg] { xorps Rx(to), Rx(to) }
        /// Adds a constant.
        offset [to: reg, by: imm32] { lea Rq(to), [Rq(to) + by] }

        /// Takes an address near the code.
        near_address [to: reg, distance: imm32] { lea Rq(to), [rip + distance] }
        /// Loads a pointer that is near the code.
        near_pointer [to: reg, distance: imm32] { mov Rq(to), [rip + distance] }
        /// Loads a vector that is near the code.
        near_vector [to: reg, distance: imm32] { movups Rx(to), [rip + distance] }
        /// Loads an element of an array of `u32`.
        element32 [to: reg, base: reg, index: reg] { mov Rd(to), [Rq(base) + Rq(index) * 4] }
        /// Loads an element of an array of pointers.
        element64 [to: reg, base: reg, index: reg] { mov Rq(to), [Rq(base) + Rq(index) * 8] }

        /// Subtracts from a counter that is near the code, and sets the flags by the result.
        count_down [distance: imm32, by: imm32] { sub DWORD [rip + distance], by }
        count_up [distance: imm32] { inc DWORD [rip + distance] }
        /// Writes `target` to its bucket of a call profile, and counts it. Changes the flags.
        record_target [profile: reg, bucket: reg, target: reg, last: imm8, counts: imm8] {
            mov Rd(bucket), Rd(target); and Rd(bucket), BYTE last
            ; mov [Rq(profile) + Rq(bucket) * 4], Rd(target)
            ; inc DWORD [BYTE Rq(profile) + Rq(bucket) * 4 + counts]
        }
        /// Orders all earlier accesses before all later ones.
        fence [] { mfence }
    }

    /// Each kind of access, for a near and a far slot of the frame, and for any other base.
    macro_rules! accesses {
        ($($near:ident $far:ident $any:ident [$x:ident: $kind:ident] { $($before:tt)* } { $($after:tt)* })*) => {
            snippets! { x86_64::data; $(
                /// Accesses a slot within 128 bytes of the frame pointer.
                $near [$x: $kind, at: imm8] { $($before)* [BYTE rbp + at] $($after)* }
                /// Accesses any slot of the frame.
                $far [$x: $kind, at: imm32] { $($before)* [rbp + at] $($after)* }
                /// Accesses memory at a displacement from a register.
                $any [$x: $kind, base: reg, at: imm32] { $($before)* [Rq(base) + at] $($after)* }
            )* }
        };
    }
    accesses! {
        load32_near      load32_far      load32      [r: reg]   { mov Rd(r), } {}
        load64_near      load64_far      load64      [r: reg]   { mov Rq(r), } {}
        load_f32_near    load_f32_far    load_f32    [r: reg]   { movss Rx(r), DWORD } {}
        load_f64_near    load_f64_far    load_f64    [r: reg]   { movsd Rx(r), QWORD } {}
        load_v128_near   load_v128_far   load_v128   [r: reg]   { movups Rx(r), } {}
        store32_near     store32_far     store32     [r: reg]   { mov } { , Rd(r) }
        store64_near     store64_far     store64     [r: reg]   { mov } { , Rq(r) }
        store_f32_near   store_f32_far   store_f32   [r: reg]   { movss DWORD } { , Rx(r) }
        store_f64_near   store_f64_far   store_f64   [r: reg]   { movsd QWORD } { , Rx(r) }
        store_v128_near  store_v128_far  store_v128  [r: reg]   { movups } { , Rx(r) }
        set32_near       set32_far       set32       [v: imm32] { mov DWORD } { , v }
        set64_near       set64_far       set64       [v: imm32] { mov QWORD } { , v }
    }
}
