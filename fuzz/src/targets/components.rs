//! Components: values that must arrive whole, guests that give garbage, and damaged binaries.

use arbitrary::Unstructured;
use mimeo::component::Component;
use mimeo::{InvalidModule, Tier, Trap};

use crate::Mode;
use crate::components::{Relay, check_round_trip, engine};

/// Whatever a guest gives is a value or a trap. Whatever the bytes, they are refused or can be run.
pub fn components(input: &[u8]) {
    let engine = engine(Mode::of(Tier::Baseline)).expect("the machine can run every tier");
    let (choices, rest) = input.split_at(input.len() / 2);
    let choices = &mut Unstructured::new(choices);
    let run = |choices: &mut Unstructured<'_>| -> arbitrary::Result<()> {
        match choices.int_in_range(0..=2)? {
            0 => check_round_trip(rest).expect("values arrive as they are sent"),
            1 => {
                // Small numbers make addresses, lengths and cases that are nearly right.
                let mask = *choices.choose(&[0xff, 0x0c, 0x01])?;
                let garbage: Vec<_> = (0..)
                    .zip(rest)
                    .map(|(at, byte)| if mask == 0xff || at % 4 == 0 { byte & mask } else { 0 })
                    .collect();
                let relay = Relay::new(choices, Some(&garbage))?;
                let ((arguments, result), component) = (relay.values(choices)?, Component::new(&engine, &relay.text));
                let outcome = relay.call(&component.expect("it is valid"), &arguments, result);
                assert!(outcome.as_ref().map_or_else(|error| error.is::<Trap>(), |_| true), "{outcome:?}");
            }
            _ => {
                let relay = Relay::new(choices, None)?;
                let mut binary = Component::new(&engine, &relay.text).expect("it is valid").binary().to_vec();
                for &[high, low, byte] in rest.as_chunks().0.iter().take(choices.int_in_range(1..=3)?) {
                    let at = usize::from(u16::from_be_bytes([high, low])) % binary.len();
                    binary[at] = byte;
                }
                let (arguments, result) = relay.values(choices)?;
                match Component::from_binary(&engine, &binary) {
                    Ok(component) => drop(relay.call(&component, &arguments, result)),
                    Err(error) => assert!(error.is::<InvalidModule>(), "{error:?}"),
                }
            }
        }
        Ok(())
    };
    _ = run(choices);
    _ = Component::from_binary(&engine, &[b"\0asm\x0d\0\x01\0", input].concat());
}
