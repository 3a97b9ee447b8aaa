//! What the words of a failed `ssh` mean. OpenSSH exits with 255 for a refused login and a dead network alike,
//! and a refusal can be silent. So it is tried again only after words that show that no password was tried.
//!
//! The IDE clients have the same rule, and all three are tested with `tests/ssh-complaints.json`.

use super::greeting::PROBE_ECHO;

const REFUSALS: [&str; 4] =
    ["permission denied", "authentication fail", "host key verification failed", "no supported authentication"];
/// No server was reached, by ssh or by a jump host that had let us in.
const UNREACHED: [&str; 3] =
    ["ssh: connect to host ", "ssh: could not resolve hostname ", "open failed: connect failed"];
/// The server left before its greeting. Behind a jump host, that is also how the jump host's refusal looks.
const UNGREETED: [&str; 2] = ["_exchange_identification: ", "during banner exchange"];

#[derive(Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize), serde(rename_all = "snake_case"))]
pub(super) enum Verdict {
    /// The network is to blame.
    Retry,
    /// The login may have been refused, and repeating that locks accounts.
    Stop,
    /// The login worked, but a start-up file put another shell in the place of our command.
    OtherShell,
}

#[derive(Default)]
pub(super) struct Complaints {
    refused: bool,
    unreached: bool,
    ungreeted: bool,
    other_shell: bool,
}

impl Complaints {
    pub(super) fn add(&mut self, line: &str) {
        let line = line.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        self.refused |= has(&REFUSALS);
        self.unreached |= has(&UNREACHED);
        self.ungreeted |= has(&UNGREETED);
        self.other_shell |= has(&[PROBE_ECHO]);
    }

    pub(super) fn verdict(&self, is_direct: bool) -> Verdict {
        if self.other_shell {
            Verdict::OtherShell
        } else if !self.refused && (self.unreached || (self.ungreeted && is_direct)) {
            Verdict::Retry
        } else {
            Verdict::Stop
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::Deserialize;

    #[test]
    fn the_cases_that_all_clients_share() {
        #[derive(Deserialize)]
        struct Case {
            name: String,
            said: String,
            direct: bool,
            verdict: Verdict,
        }
        let file: serde_json::Value = serde_json::from_str(include_str!("../../../tests/ssh-complaints.json")).unwrap();
        for Case { name, said, direct, verdict } in Vec::deserialize(&file["cases"]).unwrap() {
            let mut complaints = Complaints::default();
            said.lines().for_each(|line| complaints.add(line));
            assert_eq!(complaints.verdict(direct), verdict, "{name}");
        }
    }
}
