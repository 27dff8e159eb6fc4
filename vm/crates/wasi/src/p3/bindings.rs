//! The types and traits of WASI 0.3's interfaces, which `bindgen!`'s option `with` can refer to.

#[allow(missing_docs, clippy::all, reason = "generated")]
mod imports {
    mimeo_component::bindgen!({
        path: "wit/p3",
        world: "wasi:cli/imports",
        imports: {
            "wasi:cli/stderr": store | trappable,
            "wasi:cli/stdin": store | trappable,
            "wasi:cli/stdout": store | trappable,
            "wasi:filesystem/types.[method]descriptor.append-via-stream": store | trappable,
            "wasi:filesystem/types.[method]descriptor.read-directory": store | trappable,
            "wasi:filesystem/types.[method]descriptor.read-via-stream": store | trappable,
            "wasi:filesystem/types.[method]descriptor.write-via-stream": store | trappable,
            "wasi:sockets/types.[method]tcp-socket.receive": store | trappable,
            "wasi:sockets/types.[method]tcp-socket.send": store | trappable,
            // These wait for the embedder's check of an address.
            "wasi:sockets/types.[method]tcp-socket.bind": async | trappable,
            "wasi:sockets/types.[method]tcp-socket.listen": async | store | trappable,
            "wasi:sockets/types.[method]udp-socket.bind": async | trappable,
            "wasi:sockets/types.[method]udp-socket.connect": async | trappable,
            default: trappable,
        },
        require_store_data_send: true,
        trappable_error_type: {
            "wasi:filesystem/types.error-code" => crate::p3::filesystem::FilesystemError,
            "wasi:sockets/types.error-code" => crate::p3::sockets::SocketError,
        },
        with: {
            "wasi:cli/terminal-input.terminal-input": crate::p2::cli::TerminalInput,
            "wasi:cli/terminal-output.terminal-output": crate::p2::cli::TerminalOutput,
            "wasi:filesystem/types.descriptor": crate::p2::filesystem::Descriptor,
            "wasi:sockets/types.tcp-socket": crate::p3::sockets::tcp::TcpSocket,
            "wasi:sockets/types.udp-socket": crate::p3::sockets::udp::UdpSocket,
        },
    });
}

#[allow(missing_docs, clippy::all, reason = "generated")]
mod command {
    mimeo_component::bindgen!({
        path: "wit/p3",
        inline: "package mimeo:wasi; world command { export wasi:cli/run@0.3.0; }",
        world: "mimeo:wasi/command",
    });
}

pub use self::command::{Command, CommandIndices, CommandPre, exports};
pub use self::imports::LinkOptions;
pub use self::imports::wasi::*;
