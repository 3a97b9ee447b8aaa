//! How `proxyctl` ends. The user guide lists the codes, and scripts depend on them.

use rmproxy_protocol::{Error, Job, State};

const FAILED_WITHOUT_CODE: u8 = 1;
pub(crate) const CHECK_FAILED: u8 = 1;
const LOST: u8 = 122;
const CANCELLED: u8 = 123;
/// This code and the next are those of `timeout(1)`.
pub(crate) const TIMED_OUT: u8 = 124;
pub(crate) const OWN_FAILURE: u8 = rmproxy_client::link::ssh::OWN_FAILURE;
/// This code and the next are what a shell reports for SIGINT and SIGPIPE.
pub(crate) const INTERRUPTED: u8 = 130;
pub(crate) const PIPE_CLOSED: u8 = 141;
/// The user has left a job running. A shell reports this for SIGQUIT.
pub(crate) const LEFT: u8 = 131;

pub(crate) type Outcome<T = ()> = Result<T, Exit>;

#[derive(Debug)]
pub(crate) enum Exit {
    Failed(Error),
    /// All that there is to say has been said.
    Code(u8),
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Ends the way that a finished job did.
pub(crate) fn like(job: &Job) -> Outcome {
    match code(job.state, job.exit_code, job.signal) {
        0 => Ok(()),
        code => Err(Exit::Code(code)),
    }
}

/// Ends the way that a program did. With neither a code nor a signal, it never ran or was cut off.
pub(crate) fn like_program(exit_code: Option<i32>, signal: Option<i32>) -> Outcome {
    match signal.map(|signal| 128 + signal).or(exit_code).map(u8::try_from) {
        Some(Ok(0)) => Ok(()),
        Some(Ok(code)) => Err(Exit::Code(code)),
        _ => Err(Exit::Code(OWN_FAILURE)),
    }
}

fn code(state: State, exit_code: Option<i32>, signal: Option<i32>) -> u8 {
    match state {
        State::Completed => 0,
        State::Cancelled => CANCELLED,
        State::Timeout => TIMED_OUT,
        State::Failed => {
            let by_signal = signal.filter(|signal| (1..128).contains(signal)).map(|signal| 128 + signal);
            let code = by_signal.or(exit_code).and_then(|code| u8::try_from(code).ok());
            code.filter(|code| *code != 0).unwrap_or(FAILED_WITHOUT_CODE)
        }
        _ => LOST,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_completed_job_gives_zero() {
        for &state in State::ALL {
            for exit_code in [None, Some(0), Some(256), Some(-1)] {
                assert_eq!(code(state, exit_code, None) == 0, state == State::Completed, "{state} {exit_code:?}");
            }
        }
    }

    #[test]
    fn a_failed_job_gives_its_signal_or_else_its_code() {
        assert_eq!(code(State::Failed, Some(7), None), 7);
        assert_eq!(code(State::Failed, Some(0), Some(11)), 139);
        assert_eq!(code(State::Timeout, Some(143), Some(15)), 124);
    }
}
