//! The generator, run on definitions of its own: what it derives, and what it refuses.

#![allow(dead_code, unused_imports, unused_macros, reason = "the generator is compiled whole")]

#[macro_use]
#[path = "../build/syntax.rs"]
mod syntax;

#[path = "../build/catalog.rs"]
mod catalog;
#[path = "../build/definition.rs"]
mod definition;
#[path = "../src/encoding/mod.rs"]
mod encoding;
#[path = "../build/holes.rs"]
mod holes;
#[path = "../build/pools.rs"]
mod pools;
#[path = "../build/probe.rs"]
mod probe;
#[path = "../build/sample.rs"]
mod sample;

use catalog::Catalog;
use encoding::{Code, Coding, Number, Patch, Reg, Trap};

fn build() -> Result<Catalog, Vec<String>> {
    Catalog::build(definition::take_registered())
}

fn refusal() -> String {
    build().err().expect("the definition is refused").concat()
}

/// The code of the one named snippet that has been defined.
fn encode(catalog: &Catalog, registers: &[u8], numbers: &[i64]) -> Vec<u8> {
    let (mut code, registers) = (Code::new(), registers.iter().copied().map(Reg).collect::<Vec<_>>());
    catalog.snippets[0].snippet.emit_from(&catalog.pools.view(), &mut code, &registers, numbers);
    code.bytes().to_vec()
}

#[test]
fn registers_and_displacements_are_patched() {
    snippets! { x86_64::test; load [to: reg, base: reg, index: reg, at: imm32] { mov Rq(to), [Rq(base) + Rq(index) + at] } }
    assert_eq!(encode(&build().unwrap(), &[9, 15, 1], &[-2]), [0x4d, 0x8b, 0x8c, 0x0f, 0xfe, 0xff, 0xff, 0xff]);
}

#[test]
fn an_empty_rex_prefix_is_left_out_after_other_prefixes() {
    snippets! { x86_64::test; add [a: reg, b: reg] { addsd Rx(a), Rx(b) } }
    let catalog = build().unwrap();
    assert_eq!(encode(&catalog, &[1, 2], &[]), [0xf2, 0x0f, 0x58, 0xca]);
    assert_eq!(encode(&catalog, &[9, 2], &[]), [0xf2, 0x44, 0x0f, 0x58, 0xca]);
}

#[test]
fn a_byte_register_keeps_its_rex_prefix() {
    snippets! { x86_64::test; widen [to: reg, from: reg] { movzx Rd(to), Rb(from) } }
    assert_eq!(encode(&build().unwrap(), &[0, 6], &[]), [0x40, 0x0f, 0xb6, 0xc6]);
}

#[test]
fn a_shift_count_that_is_not_linear_gets_a_table() {
    snippets! { aarch64::test; shift [to: reg, from: reg, n: count(32)] { lsl W(to), W(from), n } }
    let catalog = build().unwrap();
    assert!(catalog.pools.patches.entries.iter().any(|patch| matches!(patch, Patch::Lookup { .. })));
    assert_eq!(encode(&catalog, &[0, 1], &[3]), 0x531d_7020_u32.to_le_bytes());
}

#[test]
fn a_number_can_be_spread_over_instructions() {
    snippets! { aarch64::test; wide [to: reg, n: imm64] {
        movz X(to), n as u32 & 0xffff; movk X(to), (n >> 48) as u32 & 0xffff, LSL 48
    } }
    let expected = [0xd280_0022_u32, 0xf2ff_ffe2].map(u32::to_le_bytes);
    assert_eq!(encode(&build().unwrap(), &[2], &[-1 << 48 | 1]), expected.as_flattened());
}

#[test]
fn a_distance_can_be_filled_in_later() {
    snippets! { aarch64::test; jump [distance: sscaled(26, 2)] { b distance } }
    let (catalog, mut code) = (build().unwrap(), Code::new());
    let (snippet, pools) = (catalog.snippets[0].snippet, catalog.pools.view());
    (0..2).for_each(|_| snippet.emit_from(&pools, &mut code, &[], &[0]));
    snippet.fill_from(&pools, &mut code, 0, 0, -8);
    assert_eq!(code.bytes(), [0x17ff_fffe_u32, 0x1400_0000].map(u32::to_le_bytes).as_flattened());
}

#[test]
fn a_wide_number_that_is_not_linear_is_refused() {
    snippets! { x86_64::test; next [to: reg, n: imm32] { mov Rd(to), n.wrapping_add(1) } }
    assert!(refusal().starts_with("x86_64::test::next: byte 2 is not linear"));
}

#[test]
fn a_value_that_random_samples_miss_fails_the_check() {
    snippets! { x86_64::test; odd [to: reg, n: imm32] { mov Rd(to), n.max(i32::MIN + 1) } }
    assert!(refusal().contains("the encoder gives"));
}

#[test]
fn a_number_that_the_instruction_cannot_take_is_refused() {
    snippets! { aarch64::test; add [to: reg, n: uimm(13)] { add XSP(to), XSP(to), n } }
    assert!(refusal().starts_with("aarch64::test::add: "));
}

#[test]
fn each_access_is_a_fault_site_in_each_address_mode() {
    op! { I32Load (u32) -> u32, load;
        eval    |bytes| bytes;
        x86_64  { [r: fresh, mem] { xor eax, eax; add Rd(r), [mem] } }
        aarch64 helper;
        clif    |f| f.load(I32);
    }
    let catalog = build().unwrap();
    assert_eq!(catalog.forms.len(), 2);
    for form in &catalog.forms {
        let faults = &catalog.pools.faults.entries[form.faults.range()];
        assert_eq!(faults.iter().map(|site| (site.at, site.trap)).collect::<Vec<_>>(), [(2, Trap::MemoryOutOfBounds)]);
    }
}

/// Asserts that a form of `i32.add` is refused for a reason.
macro_rules! refused {
    ($reason:literal, $($form:tt)*) => {
        op! { I32Add (i32, i32) -> i32; eval |a, b| a + b; x86_64 { $($form)* } aarch64 helper; clif |f| f; }
        let refusal = refusal();
        assert!(refusal.starts_with("I32Add: x86_64 `") && refusal.contains($reason), "{refusal}");
    };
}

#[test]
fn a_form_must_agree_with_its_header() {
    refused!("inputs do not match", [a: inout] { inc Rd(a) });
    refused!("one result register", [a: reg, b: reg] { add Rd(a), Rd(b) });
    refused!("not a trap of this opcode", [a: inout, b: reg] { ->DivideByZero:; add Rd(a), Rd(b) });
    refused!("more than 4 registers", [r: out, a: reg, b: reg, s: temp, t: temp] { add Rd(a), Rd(b) });
}

#[test]
fn logical_immediates_agree_with_dynasm_on_every_pattern_and_its_neighbours() {
    let logical = |coding| Number { coding, ..Number::range(0, (1 << 13) - 1) };
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..=period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation))) {
            let repeated = (0..64).step_by(period).fold(0, |bits, shift| bits | u64::MAX >> (64 - ones) << shift);
            for pattern in [0, 1, 5, 1 << 40].map(|noise| repeated.rotate_left(rotation as u32) ^ noise) {
                let wide = dynasmrt::aarch64::encode_logical_immediate_64bit(pattern);
                assert_eq!(logical(Coding::Logical64).fit(pattern as i64), wide.map(i64::from), "{pattern:#x}");
                let narrow = dynasmrt::aarch64::encode_logical_immediate_32bit(pattern as u32);
                assert_eq!(logical(Coding::Logical32).fit(pattern as i64), narrow.map(i64::from), "{pattern:#x}");
            }
        }
    }
}
