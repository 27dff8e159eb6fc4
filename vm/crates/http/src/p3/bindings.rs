//! The types and traits of `wasi:http` 0.3, and `Service`, through which a guest is given a request.

#[allow(missing_docs, clippy::all, reason = "generated")]
mod imports {
    mimeo_component::bindgen!({
        path: "wit/p3",
        world: "wasi:http/imports",
        imports: {
            "wasi:http/types.[drop]request": store | trappable,
            "wasi:http/types.[drop]response": store | trappable,
            "wasi:http/types.[static]request.consume-body": store | trappable,
            "wasi:http/types.[static]request.new": store | trappable,
            "wasi:http/types.[static]response.consume-body": store | trappable,
            "wasi:http/types.[static]response.new": store | trappable,
            default: trappable,
        },
        require_store_data_send: true,
        trappable_error_type: { "wasi:http/types.error-code" => crate::p3::HttpError },
        with: {
            "wasi:clocks": mimeo_wasi::p3::bindings::clocks,
            "wasi:http/types.fields": crate::fields::Fields,
            "wasi:http/types.request": crate::p3::Request,
            "wasi:http/types.request-options": crate::p3::client::Options,
            "wasi:http/types.response": crate::p3::Response,
        },
    });
}

#[allow(missing_docs, clippy::all, reason = "generated")]
mod service {
    mimeo_component::bindgen!({
        path: "wit/p3",
        inline: "package mimeo:http; world service { export wasi:http/handler@0.3.0; }",
        world: "mimeo:http/service",
        require_store_data_send: true,
        with: {
            "wasi:clocks": mimeo_wasi::p3::bindings::clocks,
            "wasi:http": crate::p3::bindings::http,
        },
    });
}

pub use mimeo_wasi::p3::bindings::{cli, clocks, random};

pub use self::imports::wasi::http;
pub use self::service::{Service, ServiceIndices, ServicePre, exports};
