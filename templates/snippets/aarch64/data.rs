//! Moves between registers, constants and memory. None of them changes the flags unless it says so.

family! {
    snippets! { aarch64::data;
        /// Copies the low half of a register, and clears the upper half.
        copy32 [to: reg, from: reg] { mov W(to), W(from) }
        /// Copies a register.
        copy64 [to: reg, from: reg] { mov X(to), X(from) }
        /// Copies a vector register.
        copy_vector [to: reg, from: reg] { orr V(to).B16, V(from).B16, V(from).B16 }

        /// Sets a register to 16 bits, shifted left, among zeros.
        among_zeros [to: reg, bits: uimm(16), shift: uscaled(2, 4)] { movz X(to), bits, lsl shift }
        /// Sets a register to the complement of that.
        among_ones [to: reg, bits: uimm(16), shift: uscaled(2, 4)] { movn X(to), bits, lsl shift }
        /// Sets the low half of a register to the complement of 16 bits, and clears the upper half.
        small_negative32 [to: reg, bits: uimm(16)] { movn W(to), bits }
        /// Replaces 16 bits of a register.
        insert [to: reg, bits: uimm(16), shift: uscaled(2, 4)] { movk X(to), bits, lsl shift }
        /// Clears a vector register.
        zero_vector [to: reg] { movi V(to).B16, 0 }
        /// Sets the low half of a vector, and clears the upper half.
        set_low_half [to: reg, from: reg] { fmov D(to), X(from) }
        /// Sets the upper half of a vector.
        set_high_half [to: reg, from: reg] { ins V(to).D[1], X(from) }
        /// Loads a vector that is within 1 MiB of the instruction.
        near_vector [to: reg, distance: sscaled(19, 2)] { ldr Q(to), distance }

        /// Adds a small constant.
        add [to: reg, from: reg, by: uimm(12)] { add XSP(to), XSP(from), by }
        /// Subtracts a small constant.
        subtract [to: reg, from: reg, by: uimm(12)] { sub XSP(to), XSP(from), by }
        /// Adds a multiple of 4 KiB.
        add_pages [to: reg, from: reg, pages: uimm(12)] { add XSP(to), XSP(from), pages, lsl 12 }
        /// Subtracts a multiple of 4 KiB.
        subtract_pages [to: reg, from: reg, pages: uimm(12)] { sub XSP(to), XSP(from), pages, lsl 12 }
        /// Adds an `i32`.
        add_signed [to: reg, from: reg, by: reg] { add XSP(to), XSP(from), W(by), SXTW }
        /// Takes the address of 4 KiB near the code, which a relocation is to name.
        near_page [to: reg] { adrp X(to), 0 }

        /// Loads an element of an array of `u32`.
        element32 [to: reg, base: reg, index: reg] { ldr W(to), [XSP(base), X(index), lsl 2] }
        /// Loads an element of an array of pointers.
        element64 [to: reg, base: reg, index: reg] { ldr X(to), [XSP(base), X(index), lsl 3] }

        /// Subtracts from a counter, and sets the flags by the result.
        count_down [base: reg, count: reg, at: uscaled(12, 2), by: uimm(12)] {
            ldr W(count), [XSP(base), at]; subs W(count), WSP(count), by; str W(count), [XSP(base), at]
        }
        count_up [base: reg, count: reg, at: uscaled(12, 2)] {
            ldr W(count), [XSP(base), at]; add WSP(count), WSP(count), 1; str W(count), [XSP(base), at]
        }
        /// Writes `target` to its bucket of a call profile, and counts it. Changes `profile`.
        record_target [profile: reg, t: reg, target: reg, bucket_bits: range(1, 31), counts: uscaled(12, 2)] {
            ubfiz W(t), W(target), 0, bucket_bits; add X(profile), X(profile), X(t), lsl 2
            ; str W(target), [XSP(profile)]
            ; ldr W(t), [XSP(profile), counts]; add WSP(t), WSP(t), 1; str W(t), [XSP(profile), counts]
        }
        /// Orders all earlier accesses before all later ones.
        fence [] { dmb ish }
    }

    macro_rules! accesses {
        ($($load:ident $store:ident $R:ident $scale:tt)*) => {
            snippets! { aarch64::data; $(
                /// Loads from an aligned displacement above a register.
                $load [r: reg, base: reg, at: uscaled(12, $scale)] { ldr $R(r), [XSP(base), at] }
                /// Stores at an aligned displacement above a register.
                $store [r: reg, base: reg, at: uscaled(12, $scale)] { str $R(r), [XSP(base), at] }
            )* }
        };
    }
    accesses! {
        load32    store32    W 2
        load64    store64    X 3
        load_f32  store_f32  S 2
        load_f64  store_f64  D 3
        load_v128 store_v128 Q 4
    }
}
