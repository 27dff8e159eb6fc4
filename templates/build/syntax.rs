//! The generator's reading of `ops/` and `snippets/`: each form becomes a function that runs dynasm on a probe.

/// Declares the files of a folder.
macro_rules! families {
    ($($family:ident),* $(,)?) => {
        $(mod $family;)*
        pub fn register() {
            $($family::register();)*
        }
    };
}

/// Wraps the blocks of one file.
macro_rules! family {
    ($($blocks:tt)*) => {
        pub fn register() {
            $($blocks)*
        }
    };
}

/// Defines an opcode. The generator needs neither its meaning nor its lowering.
macro_rules! op {
    (
        $name:ident ($($param:ident),*) -> $result:ident $(, $attribute:ident $(($($argument:ident),*))?)*;
        eval |$($_argument:pat_param),*| $_eval:expr;
        x86_64 $x86_64:tt $(! $x86_64_arguments:tt)? $(;)?
        aarch64 $aarch64:tt $(! $aarch64_arguments:tt)? $(;)?
        clif $_clif:expr;
    ) => {
        crate::definition::register_op(crate::definition::OpSource {
            name: stringify!($name),
            params: &[$(stringify!($param)),*],
            result: stringify!($result),
            attributes: &[$(stringify!($attribute) $($(, stringify!($argument))*)?),*],
            forms: [
                clause!(x86_64 $x86_64 $(! $x86_64_arguments)?),
                clause!(aarch64 $aarch64 $(! $aarch64_arguments)?),
            ],
        })
    };
}

/// What follows the name of an architecture in a block: `helper`, forms, or a macro that gives forms.
macro_rules! clause {
    ($arch:ident helper) => { Vec::new() };
    ($arch:ident { $($forms:tt)* }) => { $arch! { $($forms)* } };
    ($arch:ident $shape:ident ! $arguments:tt) => { $shape! $arguments };
}

/// The forms of an opcode on x86_64.
macro_rules! x86_64 {
    ($($forms:tt)*) => { forms! { x64 $($forms)* } };
}

/// The forms of an opcode on AArch64.
macro_rules! aarch64 {
    ($($forms:tt)*) => { forms! { aarch64 $($forms)* } };
}

macro_rules! forms {
    ($arch:ident $([$($operands:tt)*] $(if $($feature:ident)&*)? $(-> $condition:ident)? { $($code:tt)* })*) => {
        crate::definition::forms(&[$((
            &[$($(crate::encoding::Feature::$feature),*)?],
            &[$(crate::encoding::Condition::$condition)?],
            stringify!($($code)*),
            address_modes!($arch [$($operands)*] { $($code)* } $($operands)*),
        )),*])
    };
}

/// Looks for an address among the operands, and gives the form once for each way to encode it.
macro_rules! address_modes {
    (x64 $operands:tt $code:tt mem $($rest:tt)*) => { &[
        with_address!(x64 $operands (indexed8 base index offset) [BYTE Rq(base) + Rq(index) + offset] [] [] $code),
        with_address!(x64 $operands (indexed32 base index offset) [Rq(base) + Rq(index) + offset] [] [] $code),
    ] };
    (x64 $operands:tt $code:tt slot $($rest:tt)*) => { &[
        with_address!(x64 $operands (frame8 offset) [BYTE rbp + offset] [] [] $code),
        with_address!(x64 $operands (frame32 offset) [rbp + offset] [] [] $code),
    ] };
    (aarch64 $operands:tt $code:tt mem $($rest:tt)*) => { &[
        with_address!(aarch64 $operands (indexed base index) [XSP(base), X(index)] [] [] $code),
        with_address!(aarch64 $operands (displaced base offset) [XSP(base), offset] [] [] $code),
    ] };
    (aarch64 $operands:tt $code:tt ptr $($rest:tt)*) => {
        &[with_address!(aarch64 $operands (pointer base) [XSP(base)] [] [] $code)]
    };
    ($arch:ident $operands:tt $code:tt $other:tt $($rest:tt)*) => { address_modes!($arch $operands $code $($rest)*) };
    ($arch:ident $operands:tt $code:tt) => { &[assemble!($arch $operands () $code)] };
}

/// Replaces `[mem]`, `[ptr]` or `[slot]` by an address, and marks each access to guest memory as a fault site.
///
/// The bracketed lists are the finished instructions and the start of the current one.
macro_rules! with_address {
    ($arch:ident $operands:tt $mode:tt $address:tt [$($done:tt)*] [$($line:tt)*] { [mem] $($rest:tt)* }) => {
        with_address!($arch $operands $mode $address [$($done)* ->MemoryOutOfBounds:;] [$($line)* $address] { $($rest)* })
    };
    ($arch:ident $operands:tt $mode:tt $address:tt $done:tt $line:tt { [ptr] $($rest:tt)* }) => {
        with_address!($arch $operands $mode $address $done $line { [mem] $($rest)* })
    };
    ($arch:ident $operands:tt $mode:tt $address:tt $done:tt [$($line:tt)*] { [slot] $($rest:tt)* }) => {
        with_address!($arch $operands $mode $address $done [$($line)* $address] { $($rest)* })
    };
    ($arch:ident $operands:tt $mode:tt $address:tt [$($done:tt)*] [$($line:tt)*] { ; $($rest:tt)* }) => {
        with_address!($arch $operands $mode $address [$($done)* $($line)*;] [] { $($rest)* })
    };
    ($arch:ident $operands:tt $mode:tt $address:tt $done:tt [$($line:tt)*] { $token:tt $($rest:tt)* }) => {
        with_address!($arch $operands $mode $address $done [$($line)* $token] { $($rest)* })
    };
    ($arch:ident $operands:tt $mode:tt $address:tt [$($done:tt)*] [$($line:tt)*] {}) => {
        assemble!($arch $operands $mode { $($done)* $($line)* })
    };
}

/// A function that takes the value of each operand from a probe, and assembles the code with them.
macro_rules! assemble {
    (
        $arch:ident [$($name:ident $(: $kind:ident $(($($argument:expr),*))? $(@ $fixed:ident)?)?),* $(,)?]
        $mode:tt $($code:tt)*
    ) => {
        crate::probe::Assemble::$arch(|probe| {
            #[allow(unused_imports)]
            use dynasmrt::{DynasmApi, DynasmLabelApi};
            $(operand!(probe $mode $name $($kind ($($($argument),*)?) $($fixed)?)?);)*
            instructions!(probe $arch $($code)*);
        })
    };
}

macro_rules! operand {
    ($probe:ident ($mode:ident $($part:ident)*) $address:ident) => {
        let ($($part,)*) = $probe.next(stringify!($address), None).$mode();
    };
    ($probe:ident $mode:tt $name:ident $kind:ident $arguments:tt $($fixed:ident)?) => {
        #[allow(unused_variables)]
        let $name = $probe.next(stringify!($name), [$(stringify!($fixed))?].first().copied()).$kind $arguments;
    };
}

macro_rules! instructions {
    ($probe:ident $arch:ident {}) => {};
    ($probe:ident $arch:ident { $($code:tt)* }) => { dynasm::dynasm!($probe; .arch $arch; $($code)*) };
    ($probe:ident $arch:ident match $condition:ident { $($case:ident => $code:tt)* }) => {
        match $condition {
            $(crate::encoding::Condition::$case => instructions!($probe $arch $code),)*
        }
    };
}

/// Defines named snippets, each of which becomes the function `ARCH::GROUP::NAME` of the library.
macro_rules! snippets {
    (x86_64 $($rest:tt)*) => { snippets!(@x64 X86_64 $($rest)*) };
    (aarch64 $($rest:tt)*) => { snippets!(@aarch64 Aarch64 $($rest)*) };
    (
        @$dynasm_arch:ident $arch:ident :: $group:ident;
        $($(#[doc = $doc:literal])* $name:ident [$($operands:tt)*] $(match $condition:ident)? { $($code:tt)* })*
    ) => {
        $(crate::definition::register_snippet(crate::definition::NamedSource {
            arch: crate::encoding::Arch::$arch,
            group: stringify!($group),
            name: stringify!($name),
            doc: &[$($doc),*],
            text: stringify!($($code)*),
            assemble: assemble!($dynasm_arch [$($operands)*] () $(match $condition)? { $($code)* }),
        });)*
    };
}
