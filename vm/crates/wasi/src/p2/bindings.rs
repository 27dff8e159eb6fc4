//! The types and traits of WASI 0.2's interfaces, which `bindgen!`'s option `with` can refer to.

#[allow(missing_docs, clippy::all, reason = "generated")]
mod imports {
    mimeo_component::bindgen!({
        path: "wit/p2",
        world: "wasi:cli/imports",
        imports: { default: trappable },
        require_store_data_send: true,
        trappable_error_type: {
            "wasi:filesystem/types.error-code" => crate::p2::FsError,
            "wasi:sockets/network.error-code" => crate::p2::SocketError,
        },
        with: {
            "wasi:cli/terminal-input.terminal-input": crate::p2::cli::TerminalInput,
            "wasi:cli/terminal-output.terminal-output": crate::p2::cli::TerminalOutput,
            "wasi:filesystem/types.descriptor": crate::p2::filesystem::Descriptor,
            "wasi:filesystem/types.directory-entry-stream": crate::p2::filesystem::DirectoryEntries,
            "wasi:io/error.error": crate::p2::IoError,
            "wasi:io/poll.pollable": crate::p2::DynPollable,
            "wasi:io/streams.input-stream": crate::p2::DynInputStream,
            "wasi:io/streams.output-stream": crate::p2::DynOutputStream,
            "wasi:sockets/ip-name-lookup.resolve-address-stream": crate::p2::sockets::Lookup,
            "wasi:sockets/network.network": crate::p2::sockets::Network,
            "wasi:sockets/tcp.tcp-socket": crate::p2::sockets::TcpSocket,
            "wasi:sockets/udp.incoming-datagram-stream": crate::p2::sockets::IncomingDatagrams,
            "wasi:sockets/udp.outgoing-datagram-stream": crate::p2::sockets::OutgoingDatagrams,
            "wasi:sockets/udp.udp-socket": crate::p2::sockets::UdpSocket,
        },
    });
}

macro_rules! command {
    ($($option:tt)*) => {
        #[allow(missing_docs, clippy::all, reason = "generated")]
        mod command {
            mimeo_component::bindgen!({
                path: "wit/p2",
                inline: "package mimeo:wasi; world command { export wasi:cli/run@0.2.12; }",
                world: "mimeo:wasi/command",
                $($option)*
            });
        }

        pub use self::command::{Command, CommandIndices, CommandPre, exports};
        pub use crate::p2::bindings::imports::LinkOptions;
        pub use crate::p2::bindings::imports::wasi::*;
    };
}

command!(exports: { default: async });

/// The same, with a `Command` whose calls block.
pub mod sync {
    command!();
}
