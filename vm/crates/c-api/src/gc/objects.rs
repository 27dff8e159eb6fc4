//! Making and reading structs, arrays, exceptions and the host's own objects.

use std::ffi::c_void;

use anyhow::{Context as _, Result};
use mimeo::{
    ArrayRef, ArrayRefPre, AsContextMut, ExnRef, ExnRefPre, ExnType, ExternRef, RootScope, StructRef, StructRefPre,
};

use super::{Root, wasmtime_arrayref_t, wasmtime_exnref_t, wasmtime_externref_t, wasmtime_structref_t};
use crate::boundary::{Env, Own, Status};
use crate::handle::wasmtime_tag_t;
use crate::standard::wasm_trap_t;
use crate::store::Context;
use crate::types::{wasmtime_array_type_t, wasmtime_exn_type_t, wasmtime_struct_type_t};
use crate::value::{from_c, wasmtime_val_t};

type wasmtime_struct_ref_pre_t = StructRefPre;
type wasmtime_array_ref_pre_t = ArrayRefPre;

boxed! {
    wasmtime_struct_ref_pre_t: wasmtime_struct_ref_pre [_delete];
    wasmtime_array_ref_pre_t: wasmtime_array_ref_pre [_delete];
}

export!(
    /// The finalizer runs when the object is collected, or with its store. False if the heap is full.
    fn wasmtime_externref_new(context: Context, data: Env, out: Out<wasmtime_externref_t>) -> bool {
        let mut scope = RootScope::new(context);
        let target = ExternRef::new(&mut scope, data).ok();
        out.set_some(target.map(|target| Root::new(&mut scope, target)).transpose()?)
    }

    /// Null unless the host has made the object.
    fn wasmtime_externref_data(context: Context, reference: Option<&wasmtime_externref_t>) -> *mut c_void {
        let data = reference.and_then(Root::target).map_or(Ok(None), |target| target.data(&context))?;
        data.and_then(|data| data.downcast_ref()).map(Env::data).unwrap_or_default()
    }
);

export!(
    fn wasmtime_struct_ref_pre_new(context: Context, ty: &wasmtime_struct_type_t) -> Own<wasmtime_struct_ref_pre_t> {
        StructRefPre::new(context, ty.clone())
    }

    fn wasmtime_structref_new(
        context: Context,
        allocator: &wasmtime_struct_ref_pre_t,
        fields: &[wasmtime_val_t],
        out: Out<wasmtime_structref_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let fields = from_c(&mut scope, fields)?;
        let target = StructRef::new(&mut scope, allocator, &fields)?;
        out.set(Root::new(&mut scope, target)?)
    }

    fn wasmtime_structref_field(
        context: Context,
        reference: &wasmtime_structref_t,
        index: usize,
        out: Out<wasmtime_val_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let value = reference.get()?.field(&mut scope, index)?;
        out.set(wasmtime_val_t::new(&mut scope, value)?)
    }

    fn wasmtime_structref_set_field(
        context: Context,
        reference: &wasmtime_structref_t,
        index: usize,
        value: &wasmtime_val_t,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let value = value.to_val(&mut scope)?;
        reference.get()?.set_field(&mut scope, index, value)?
    }

    fn wasmtime_structref_type(
        context: Context,
        reference: &wasmtime_structref_t,
    ) -> Option<Box<wasmtime_struct_type_t>> {
        reference.target().map(|target| target.ty(&context)).transpose()?
    }
);

export!(
    fn wasmtime_array_ref_pre_new(context: Context, ty: &wasmtime_array_type_t) -> Own<wasmtime_array_ref_pre_t> {
        ArrayRefPre::new(context, ty.clone())
    }

    fn wasmtime_arrayref_new(
        context: Context,
        allocator: &wasmtime_array_ref_pre_t,
        element: &wasmtime_val_t,
        len: u32,
        out: Out<wasmtime_arrayref_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let element = element.to_val(&mut scope)?;
        let target = ArrayRef::new(&mut scope, allocator, &element, len)?;
        out.set(Root::new(&mut scope, target)?)
    }

    fn wasmtime_arrayref_len(context: Context, reference: &wasmtime_arrayref_t, out: Out<u32>) -> Status {
        out.set(reference.get()?.len(&context)?)
    }

    fn wasmtime_arrayref_get(
        context: Context,
        reference: &wasmtime_arrayref_t,
        index: u32,
        out: Out<wasmtime_val_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let value = reference.get()?.get(&mut scope, index)?;
        out.set(wasmtime_val_t::new(&mut scope, value)?)
    }

    fn wasmtime_arrayref_set(
        context: Context,
        reference: &wasmtime_arrayref_t,
        index: u32,
        value: &wasmtime_val_t,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let value = value.to_val(&mut scope)?;
        reference.get()?.set(&mut scope, index, value)?
    }

    fn wasmtime_arrayref_type(context: Context, reference: &wasmtime_arrayref_t) -> Option<Box<wasmtime_array_type_t>> {
        reference.target().map(|target| target.ty(&context)).transpose()?
    }
);

/// Always fails, with the error that throws the exception if it can be thrown.
fn throw(context: Context<'_>, exception: &wasmtime_exnref_t) -> Result<std::convert::Infallible> {
    let mut scope = RootScope::new(context);
    let exception = exception.scoped(&mut scope)?.context("null cannot be thrown")?;
    scope.as_context_mut().throw(exception)
}

export!(
    fn wasmtime_exnref_new(
        context: Context,
        tag: &wasmtime_tag_t,
        fields: &[wasmtime_val_t],
        out: Out<wasmtime_exnref_t>,
    ) -> Status {
        let (tag, mut scope) = (tag.get()?, RootScope::new(context));
        let (ty, fields) = (ExnType::from_tag_type(&tag.ty(&scope))?, from_c(&mut scope, fields)?);
        let allocator = ExnRefPre::new(&mut scope, ty);
        let target = ExnRef::new(&mut scope, &allocator, &tag, &fields)?;
        out.set(Root::new(&mut scope, target)?)
    }

    fn wasmtime_exnref_tag(context: Context, reference: &wasmtime_exnref_t, out: Out<wasmtime_tag_t>) -> Status {
        out.set(reference.get()?.tag(&context)?)
    }

    fn wasmtime_exnref_field_count(context: Context, reference: &wasmtime_exnref_t) -> usize {
        reference.target().map(|target| target.ty(&context)).transpose()?.map_or(0, |ty| ty.fields().len())
    }

    fn wasmtime_exnref_field(
        context: Context,
        reference: &wasmtime_exnref_t,
        index: usize,
        out: Out<wasmtime_val_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let value = reference.get()?.field(&mut scope, index)?;
        out.set(wasmtime_val_t::new(&mut scope, value)?)
    }

    fn wasmtime_exnref_type(context: Context, reference: &wasmtime_exnref_t) -> Option<Box<wasmtime_exn_type_t>> {
        reference.target().map(|target| target.ty(&context)).transpose()?
    }

    /// Gives the trap that a host function returns in order to throw the exception.
    fn wasmtime_context_set_exception(context: Context, exception: &wasmtime_exnref_t) -> Own<wasm_trap_t> {
        let Err(error) = throw(context, exception);
        wasm_trap_t::trap(error)
    }

    /// Takes the exception that the last call has ended with, if any.
    fn wasmtime_context_take_exception(context: Context, out: Out<wasmtime_exnref_t>) -> bool {
        let mut scope = RootScope::new(context);
        let exception = scope.as_context_mut().take_pending_exception();
        out.set_some(exception.map(|exception| Root::new(&mut scope, exception)).transpose()?)
    }

    fn wasmtime_context_has_exception(context: Context) -> bool {
        context.has_pending_exception()
    }
);
