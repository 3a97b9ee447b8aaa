use std::{
    io::{Write, read_to_string},
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

/// The network on the way to the testbed's ssh host `distant`, with a round trip of 200 ms at the start.
pub(crate) struct Link {
    pub(super) control: PathBuf,
}

impl Link {
    pub(crate) fn set_round_trip(&self, round_trip: Duration) {
        self.order(&format!("round-trip {}", round_trip.as_millis()));
    }

    /// Nothing passes until [`Self::resume`], and nothing is lost.
    pub(crate) fn stall(&self) {
        self.order("stall");
    }

    pub(crate) fn resume(&self) {
        self.order("resume");
    }

    /// Drops every connection, and gives their number. New ones work.
    pub(crate) fn cut(&self) -> usize {
        self.order("cut")
    }

    fn order(&self, order: &str) -> usize {
        let mut relay = UnixStream::connect(&self.control).unwrap();
        writeln!(relay, "{order}").unwrap();
        let answer = read_to_string(relay).unwrap();
        answer.trim().parse().expect(&answer)
    }
}
