//! Macros that define a C function or type in Rust, and note its declaration for the headers.

/// A C name, given whole or as a list of parts.
macro_rules! c_name {
    ([$($part:tt)*]) => { concat!($(stringify!($part)),*) };
    ($name:ident) => { stringify!($name) };
}

/// Notes a declaration. It is nothing in the library itself.
macro_rules! declare {
    ([$($doc:literal)*] $name:tt $($shape:tt)*) => {
        #[cfg(test)]
        inventory::submit!($crate::header::Declaration {
            place: (file!(), line!()),
            docs: &[$($doc),*],
            name: c_name!($name),
            shape: $crate::header::Shape::$($shape)*,
        });
    };
}

/// Defines C functions.
///
/// A body may use `?`, and gives the [`Value`](crate::boundary::Return::Value) of its return type. A reference, an
/// `Out` or a `Context` that is null is an error. These types stand for other parameters in C:
///
/// | Rust | C |
/// |---|---|
/// | `&[T]`, `&mut [T]`, `&str` | A pointer and a length |
/// | `&CStr` | A pointer to text that ends in a null byte |
/// | `Env` | The host's data and its finalizer, which runs even if the function fails |
/// | `OutName` | Places for a pointer and a length |
/// | `Required<T>` | A pointer to a function, for which null is an error |
macro_rules! export {
    ($(
        $(#[doc = $doc:literal])*
        fn $name:tt $(<$life:lifetime>)? ($($params:tt)*) $(-> $result:ty)? $body:block
    )*) => {$(
        export_one!({ [$($doc)*] $name [$($life)?] [$($result)?] $body } [] [] [] $($params)*,);
    )*};
}

/// Takes one parameter at a time, and gathers the C parameters, the steps that take ownership, and the checks.
macro_rules! export_one {
    (
        { [$($doc:literal)*] $name:tt [$($life:lifetime)?] [$($result:ty)?] $body:block }
        [$($param:ident $label:tt: $type:ty,)*] [$($take:tt)*] [$($check:tt)*] $(,)?
    ) => {
        const _: () = {
            #[unsafe(export_name = c_name!($name))]
            unsafe extern "C" fn function<$($life)?>($($param: $type),*) $(-> $result)? {
                $($take)*
                $crate::boundary::guard(c_name!($name), move || {
                    $($check)*
                    let value = $body;
                    Ok(value)
                })
            }
        };
        declare!([$($doc)*] $name Function {
            params: &[$((c_name!($label), stringify!($type))),*],
            result: stringify!($($result)?),
        });
    };
    ($head:tt [$($c:tt)*] [$($take:tt)*] $check:tt $name:ident: Env, $($rest:tt)*) => {
        export_one!(
            $head [
                $($c)* $name $name: *mut std::ffi::c_void,
                last finalizer: Option<$crate::boundary::wasm_finalizer_t>,
            ]
            [$($take)* let $name = $crate::boundary::Env::new($name, last);] $check $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: OutName, $($rest:tt)*) => {
        export_one!(
            $head [
                $($c)* $name $name: Option<$crate::boundary::Out<*const std::ffi::c_char>>,
                len [$name _len]: Option<$crate::boundary::Out<usize>>,
            ]
            $take [$($check)* let $name = $crate::boundary::OutName(non_null!($name), non_null!(len));] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &str, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: *const std::ffi::c_char, len [$name _len]: usize,] $take
            [$($check)* let $name = $crate::boundary::utf8(c_array!($name.cast::<u8>().cast_mut(), len, $name))?;]
            $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &CStr, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: *const std::ffi::c_char,] $take
            [$($check)* let $name = c_string!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &[$item:ty], $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: *const $item, len [$name _len]: usize,] $take
            [$($check)* let $name = c_array!($name.cast_mut(), len, $name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &mut [$item:ty], $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: *mut $item, len [$name _len]: usize,] $take
            [$($check)* let $name = c_array!(mut $name, len);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: Context, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: Option<$crate::store::Context<'static>>,] $take
            [$($check)* #[allow(unused_mut)] let mut $name = non_null!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &Context, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: Option<$crate::store::ConstContext<'static>>,] $take
            [$($check)* let $name = &non_null!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: Out<$type:ty>, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: Option<$crate::boundary::Out<$type>>,] $take
            [$($check)* let $name = non_null!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: Required<$type:ty>, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: Option<$type>,] $take
            [$($check)* let $name = non_null!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &$($life:lifetime)? mut $type:ident, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: Option<&$($life)? mut $type>,] $take
            [$($check)* let $name = non_null!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt [$($check:tt)*] $name:ident: &$($life:lifetime)? $type:ident, $($rest:tt)*) => {
        export_one!(
            $head [$($c)* $name $name: Option<&$($life)? $type>,] $take
            [$($check)* let $name = non_null!($name);] $($rest)*
        );
    };
    ($head:tt [$($c:tt)*] $take:tt $check:tt $name:ident: $type:ty, $($rest:tt)*) => {
        export_one!($head [$($c)* $name $name: $type,] $take $check $($rest)*);
    };
}

macro_rules! non_null {
    ($pointer:ident) => {
        $crate::boundary::required($pointer, concat!("`", stringify!($pointer), "`"))?
    };
}

macro_rules! c_array {
    (mut $name:ident, $len:expr) => {{
        let mut array = $crate::boundary::array($name, $len, concat!("`", stringify!($name), "`"))?;
        // SAFETY: C lends this many items until the call or its future ends.
        unsafe { array.as_mut() }
    }};
    ($start:expr, $len:expr, $name:ident) => {{
        let array = $crate::boundary::array($start, $len, concat!("`", stringify!($name), "`"))?;
        // SAFETY: C lends this many items until the call or its future ends.
        unsafe { array.as_ref() }
    }};
}

macro_rules! c_string {
    ($start:ident) => {{
        let $start = (!$start.is_null()).then_some($start);
        let start = non_null!($start);
        // SAFETY: C lends text that ends in a null byte until the call ends.
        unsafe { std::ffi::CStr::from_ptr(start) }
    }};
}

/// Defines types of pointers to functions of the host, which are trusted to keep to the ABI.
macro_rules! callbacks {
    ($($(#[doc = $doc:literal])* $name:ident($($param:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {$(
        $(#[doc = $doc])*
        pub type $name = extern "C" fn($($param: $type),*) $(-> $result)?;
        declare!([$($doc)*] $name Callback {
            params: &[$((stringify!($param), stringify!($type))),*],
            result: stringify!($($result)?),
        });
    )*};
}

/// Defines structs whose fields C sees.
macro_rules! structs {
    ($(
        $(#[doc = $doc:literal])* $(#[derive $traits:tt])?
        struct $name:ident { $($field:ident: $type:ty),* $(,)? }
    )*) => {$(
        $(#[doc = $doc])*
        $(#[derive $traits])?
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }
        declare!([$($doc)*] $name Struct(&[$((stringify!($field), stringify!($type))),*]));
    )*};
}

/// Defines types of one byte, each with its constants.
macro_rules! kinds {
    ($($(#[doc = $doc:literal])* $name:ident { $($constant:ident = $value:literal),* $(,)? })*) => {$(
        $(#[doc = $doc])*
        pub type $name = u8;
        $(
            #[allow(dead_code, reason = "C may use it")]
            pub const $constant: $name = $value;
        )*
        declare!([$($doc)*] $name Kind(&[$((stringify!($constant), $value)),*]));
    )*};
}

/// Defines an enum that C sees as a struct of a `kind` and a union `of`, or of a `kind` and the only payload.
///
/// The payload of kind 0 must be valid when it is all zeros.
macro_rules! tagged {
    (
        $(#[doc = $doc:literal])*
        enum $name:ident: $kind:ident $(, $union:ident)? {
            $($constant:ident = $value:literal => $variant:ident $(($field:ident: $type:ty))?,)*
        }
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone)]
        #[repr(C, u8)]
        #[allow(dead_code, reason = "C makes and reads them")]
        pub enum $name {
            $($variant $(($type))? = $value,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: The macro's condition.
                unsafe { std::mem::zeroed() }
            }
        }

        declare!([] $kind Kind(&[$((stringify!($constant), $value)),*]));
        declare!([$($doc)*] $name Tagged {
            kind: stringify!($kind),
            union: stringify!($($union)?),
            payloads: &[$($((stringify!($field), stringify!($type)),)?)*],
        });
    };
}

/// Defines the usual functions of opaque types, such as `wasm_engine_t: wasm_engine [_delete]`.
macro_rules! boxed {
    ($($type:ident: $prefix:tt [$($function:ident)*];)*) => { $($(boxed!(@$function $type $prefix);)*)* };
    (@_delete $type:ident $prefix:tt) => {
        export! { fn [$prefix _delete](object: $crate::boundary::Own<$type>) { drop(object) } }
    };
    (@_equal $type:ident $prefix:tt) => {
        export! { fn [$prefix _equal](a: &$type, b: &$type) -> bool { a == b } }
    };
    (@$copy:ident $type:ident $prefix:tt) => {
        export! {
            fn [$prefix $copy](object: Option<&$type>) -> Option<Box<$type>> { object.map(<$type as Clone>::clone) }
        }
    };
}

/// Defines `_clone`, and `_delete`, which frees what a value owns, for types that C holds by value.
macro_rules! in_place {
    ($($type:ident: $prefix:ident;)*) => {$(
        export! {
            fn [$prefix _clone](value: &$type, out: Out<$type>) { out.set(value.clone()) }

            fn [$prefix _delete](value: Option<&mut $type>) { drop(value.map(std::mem::take)) }
        }
    )*};
}
