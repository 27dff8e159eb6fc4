//! Arithmetic on integers of 128 bits, each in two registers.

family! {
    snippets! { aarch64::wide;
        /// Adds to the first pair, and changes the flags.
        add [low: reg, high: reg, by_low: reg, by_high: reg] {
            adds X(low), X(low), X(by_low); adc X(high), X(high), X(by_high)
        }
        /// Subtracts from it.
        subtract [low: reg, high: reg, by_low: reg, by_high: reg] {
            subs X(low), X(low), X(by_low); sbc X(high), X(high), X(by_high)
        }
        /// Multiplies `x9` by `x16`, into `x9` and `x10`.
        multiply_signed [] { smulh x10, x9, x16; mul x9, x9, x16 }
        /// The same without signs.
        multiply_unsigned [] { umulh x10, x9, x16; mul x9, x9, x16 }
    }
}
