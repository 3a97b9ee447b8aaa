//! What a job says about itself: an empty file in the state directory's inbox, whose name is the
//! whole report. Creating it is one atomic step that needs no program and no disk block.
//!
//! ```text
//! 1,KEY,NONCE,ID,INDEX,ATTEMPT,start,INTERCONNECT
//! 1,KEY,NONCE,ID,INDEX,ATTEMPT,exit,CODE,SIGNAL
//! 1,KEY,NONCE,ID,INDEX,ATTEMPT,end,STATE,CODE,SIGNAL
//! ```
//!
//! The leading 1 is the version of the format. A field that does not apply is empty. The code of an `exit` has a plus
//! sign if it is above 128 and yet known to stand for no signal; to release 0.1.0 that is the same number.
//!
//! The elements of an array append their reports to one log for each host instead, `1,KEY,NONCE,HOST.log`. A line of
//! it is the report, a space, and the seconds since 1970.

use jiff::{SignedDuration, Timestamp};
use rmproxy_protocol::{JobKey, Signal, State};
use serde::{Deserialize, Serialize};
use std::fmt;

pub const LOG_SUFFIX: &str = ".log";
/// How the script of a job with a `checkpoint` ends when the work is neither finished nor requeued. Accounting keeps
/// only 7 bits of a code.
pub const UNFINISHED_CODE: i32 = 113;

/// What marks one submission, in the scheduler and in reports. The nonce tells it from an earlier
/// use of its key, and from the same key in another state directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub key: JobKey,
    pub nonce: u32,
}

impl Token {
    /// The last token in a text such as a job's comment.
    pub fn find(text: &str) -> Option<Self> {
        let (key, rest) = text.rsplit_once("rmproxy:")?.1.split_once(':')?;
        Some(Self { key: key.parse().ok()?, nonce: u32::from_str_radix(rest.get(..8)?, 16).ok()? })
    }

    /// What marks a part of an array that is submitted in parts. The first is the part 0.
    pub fn of_part(&self, part: usize) -> Self {
        Self { key: self.key.clone(), nonce: self.nonce.wrapping_add(part as u32) }
    }

    /// Which of this job's `count` parts `other` marks.
    pub fn part_marked_by(&self, other: &Self, count: usize) -> Option<usize> {
        Some(other.nonce.wrapping_sub(self.nonce) as usize).filter(|part| *part < count && other.key == self.key)
    }

    /// Where the job reports if its node cannot write the inbox: beside the first of its `outputs` that is a file, which
    /// have `{id}` and `{index}` for their gaps, or else in its directory.
    pub fn spare_inbox(&self, outputs: [String; 2], cwd: &str) -> String {
        let file = outputs.iter().find(|path| !path.starts_with("/dev/") && !path.starts_with("/proc/"));
        let fixed = file.and_then(|path| path.split("{id}").next()?.split("{index}").next());
        let folder = fixed.and_then(|fixed| fixed.rsplit_once('/')).map_or(cwd, |(folder, _)| folder);
        format!("{}/.rmproxy-{}-{:08x}", folder.trim_end_matches('/'), self.key, self.nonce)
    }

    /// The first three fields of this job's reports. They need no quoting in a shell.
    pub fn report_prefix(&self) -> String {
        format!("1,{},{:08x}", self.key, self.nonce)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rmproxy:{}:{:08x}", self.key, self.nonce)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub token: Token,
    pub id: String,
    pub index: Option<u32>,
    /// Counts from 1.
    pub attempt: u32,
    pub news: ReportEvent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReportEvent {
    /// The job's script runs, and its output files are ready.
    Start { interconnect: Option<String> },
    /// The job's script ends. `signal` is the gravest one that it saw, by name. With `is_own_code`, the program
    /// exited with the code, which a shell would also give had it died of a signal.
    Exit { code: i32, is_own_code: bool, signal: Option<Signal> },
    /// The verdict of the `local` queue, which keeps no history of its own.
    End { state: State, code: Option<i32>, signal: Option<i32> },
}

impl Report {
    /// The job whose log has this name.
    pub fn key_of_log(name: &str) -> Option<JobKey> {
        name.strip_suffix(LOG_SUFFIX)?.strip_prefix("1,")?.split(',').next()?.parse().ok()
    }

    pub fn parse_line(line: &str) -> Option<(Self, Timestamp)> {
        let (report, time) = line.rsplit_once(' ')?;
        // Not every `date` knows fractions.
        let seconds: f64 = time.parse().or_else(|_| time.split('.').next().unwrap_or(time).parse()).ok()?;
        let time = Timestamp::from_duration(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
        Some((Self::parse(report)?, time))
    }

    /// It starts with a line break, so that a torn line before it spoils only itself.
    pub fn line(&self, time: Timestamp) -> String {
        format!("\n{self} {}.{:09}\n", time.as_second(), time.subsec_nanosecond())
    }

    pub fn parse(name: &str) -> Option<Self> {
        fn optional<T: std::str::FromStr>(field: &str) -> Option<Option<T>> {
            if field.is_empty() { Some(None) } else { field.parse().ok().map(Some) }
        }
        let fields: Vec<_> = name.split(',').collect();
        let ["1", key, nonce, id, index, attempt, ref news @ ..] = fields[..] else { return None };
        let news = match *news {
            ["start", interconnect] => ReportEvent::Start { interconnect: optional(interconnect)? },
            ["exit", code, signal] => ReportEvent::Exit {
                code: code.parse().ok()?,
                is_own_code: code.starts_with('+'),
                signal: optional(signal)?,
            },
            ["end", state, code, signal] => {
                ReportEvent::End { state: state.parse().ok()?, code: optional(code)?, signal: optional(signal)? }
            }
            _ => return None,
        };
        let token = Token { key: key.parse().ok()?, nonce: u32::from_str_radix(nonce, 16).ok()? };
        Some(Self { token, id: id.into(), index: optional(index)?, attempt: attempt.parse().ok()?, news })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fn optional(field: Option<impl ToString>) -> String {
            field.map(|field| field.to_string()).unwrap_or_default()
        }
        write!(f, "{},{},{},{},", self.token.report_prefix(), self.id, optional(self.index), self.attempt)?;
        match &self.news {
            ReportEvent::Start { interconnect } => write!(f, "start,{}", optional(interconnect.as_ref())),
            ReportEvent::Exit { code, is_own_code: true, signal } => write!(f, "exit,{code:+},{}", optional(*signal)),
            ReportEvent::Exit { code, signal, .. } => write!(f, "exit,{code},{}", optional(*signal)),
            ReportEvent::End { state, code, signal } => {
                write!(f, "end,{state},{},{}", optional(*code), optional(*signal))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_token_is_found_after_the_users_own_comment() {
        let token = Token { key: "run-1".parse().unwrap(), nonce: 0xbeef };
        assert_eq!(Token::find(&format!("rmproxy: my notes {token}")), Some(token));
        assert_eq!(Token::find("rmproxy:a:é"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_report_survives_its_name(
            name in "1,k[a-z]{0,3},[0-9a-f]{8},[0-9]{1,4},[0-9]?,[1-9],(start,(ib)?|exit,[+]?[0-9],(TERM)?|end,timeout,3?,9?)",
            cut in 0usize..40,
        ) {
            prop_assert_eq!(Report::parse(&name).map(|report| report.to_string()), Some(name.clone()));
            Report::parse(&name[..cut.min(name.len())]);
            let (report, time) = Report::parse_line(&format!("{name} 5.N")).unwrap();
            prop_assert_eq!(Report::parse_line(report.line(time).trim()), Some((report, Timestamp::from_second(5).unwrap())));
        }
    }
}
