//! Whether a failed `ssh` may be tried again. OpenSSH exits with 255 for a refused login and a dead
//! network alike, and a refusal can be silent. So only words that show that no password was tried count.

const REFUSALS: [&str; 4] =
    ["permission denied", "authentication fail", "host key verification failed", "no supported authentication"];
/// No server was reached, by ssh or by a jump host that had let us in.
const UNREACHED: [&str; 3] =
    ["ssh: connect to host ", "ssh: could not resolve hostname ", "open failed: connect failed"];
/// The server left before its greeting. Behind a jump host, that is also how the jump host's refusal looks.
const UNGREETED: [&str; 2] = ["_exchange_identification: ", "during banner exchange"];

#[derive(Default)]
pub(super) struct Complaints {
    refused: bool,
    unreached: bool,
    ungreeted: bool,
}

impl Complaints {
    pub(super) fn add(&mut self, line: &str) {
        let line = line.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        self.refused |= has(&REFUSALS);
        self.unreached |= has(&UNREACHED);
        self.ungreeted |= has(&UNGREETED);
    }

    pub(super) fn blame_the_network(&self, is_direct: bool) -> bool {
        !self.refused && (self.unreached || (self.ungreeted && is_direct))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_before_any_authentication_is_the_networks() {
        let closed = "kex_exchange_identification: Connection closed by remote host";
        for (said, is_direct, expected) in [
            ("ssh: connect to host a port 22: Network is unreachable", true, true),
            ("ssh: Could not resolve hostname a: Name or service not known", false, true),
            (closed, true, true),
            (closed, false, false),
            ("", true, false),
            ("Connection closed by 192.0.2.1 port 22", true, false),
            ("Received disconnect from 192.0.2.1 port 22:2: Too many authentication failures", true, false),
            ("ssh: connect to host a port 22: Connection refused\nme@b: Permission denied (password).", false, false),
        ] {
            let mut complaints = Complaints::default();
            said.lines().for_each(|line| complaints.add(line));
            assert_eq!(complaints.blame_the_network(is_direct), expected, "{said}");
        }
    }
}
