//! Arithmetic on integers of 128 bits, each in two registers.

family! {
    snippets! { x86_64::wide;
        /// Adds to the first pair, and changes the flags.
        add [low: reg, high: reg, by_low: reg, by_high: reg] { add Rq(low), Rq(by_low); adc Rq(high), Rq(by_high) }
        /// Subtracts from it.
        subtract [low: reg, high: reg, by_low: reg, by_high: reg] { sub Rq(low), Rq(by_low); sbb Rq(high), Rq(by_high) }
        /// Multiplies `rax` by `r11`, into `rax` and `rdx`, and changes the flags.
        multiply_signed [] { imul r11 }
        /// The same without signs.
        multiply_unsigned [] { mul r11 }
    }
}
