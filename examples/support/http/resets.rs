//! Makes ureq report a connection that breaks.
//!
//! A body without a length ends when the server closes the connection. ureq takes a reset for such
//! a close, and so a part for the whole. It goes by the error's kind, which this transport hides.

use std::io::{self, ErrorKind};

use ureq::Error;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

/// Wraps the connections of the connector that it is chained to.
#[derive(Debug)]
pub(super) struct ReportResets;

impl<T: Transport> Connector<T> for ReportResets {
    type Out = Connection<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(Connection))
    }
}

#[derive(Debug)]
pub(super) struct Connection<T>(T);

impl<T: Transport> Transport for Connection<T> {
    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        use ErrorKind::{ConnectionAborted, ConnectionReset, UnexpectedEof};
        self.0.await_input(timeout).map_err(|error| match error {
            Error::Io(e)
                if matches!(e.kind(), ConnectionAborted | ConnectionReset | UnexpectedEof) =>
            {
                Error::Io(io::Error::other(e))
            }
            other => other,
        })
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.0.transmit_output(amount, timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
