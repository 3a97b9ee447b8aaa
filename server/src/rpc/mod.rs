//! JSON-RPC 2.0 on a stream of lines. jsonrpsee holds the methods; the framing is ours, because
//! its own knows no negative or fractional ids and needs HTTP.

mod connection;
mod dap;
mod debug;
mod message;
mod methods;
mod session;
mod stalls;
mod table;

pub(crate) use connection::serve_connection;
pub(crate) use methods::methods;
