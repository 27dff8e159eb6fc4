//! The types and traits of `wasi:http` 0.2, and `Proxy`, through which a guest is given a request.

#[allow(missing_docs, clippy::all, reason = "generated")]
mod client {
    mimeo_component::bindgen!({
        path: "wit/p2",
        world: "wasi:http/client",
        imports: { default: trappable },
        require_store_data_send: true,
        trappable_error_type: {
            "wasi:http/types.error-code" => crate::p2::HttpError,
            "wasi:http/types.header-error" => crate::p2::HeaderError,
        },
        with: {
            "wasi:clocks": mimeo_wasi::p2::bindings::clocks,
            "wasi:io": mimeo_wasi::p2::bindings::io,
            "wasi:http/types.fields": crate::fields::Fields,
            "wasi:http/types.future-incoming-response": crate::p2::send::FutureResponse,
            "wasi:http/types.future-trailers": crate::p2::bodies::FutureTrailers,
            "wasi:http/types.incoming-body": crate::body::IncomingBody,
            "wasi:http/types.incoming-request": crate::p2::requests::IncomingRequest,
            "wasi:http/types.incoming-response": crate::p2::responses::IncomingResponse,
            "wasi:http/types.outgoing-body": crate::body::OutgoingBody,
            "wasi:http/types.outgoing-request": crate::p2::requests::OutgoingRequest,
            "wasi:http/types.outgoing-response": crate::p2::responses::OutgoingResponse,
            "wasi:http/types.request-options": crate::RequestOptions,
            "wasi:http/types.response-outparam": crate::p2::responses::ResponseOutparam,
        },
    });
}

macro_rules! proxy {
    ($($option:tt)*) => {
        #[allow(missing_docs, clippy::all, reason = "generated")]
        mod proxy {
            mimeo_component::bindgen!({
                path: "wit/p2",
                inline: "package mimeo:http; world proxy { export wasi:http/incoming-handler@0.2.12; }",
                world: "mimeo:http/proxy",
                require_store_data_send: true,
                with: {
                    "wasi:clocks": mimeo_wasi::p2::bindings::clocks,
                    "wasi:http": crate::p2::bindings::http,
                    "wasi:io": mimeo_wasi::p2::bindings::io,
                },
                $($option)*
            });
        }

        pub use mimeo_wasi::p2::bindings::{cli, clocks, io, random};

        pub use self::proxy::{Proxy, ProxyIndices, ProxyPre, exports};
        pub use crate::p2::bindings::client::wasi::http;
    };
}

proxy!(exports: { default: async });

/// The same, with a `Proxy` whose calls block.
pub mod sync {
    proxy!();
}
