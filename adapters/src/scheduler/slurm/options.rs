//! Reads words as sbatch's getopt does, on a command line or in directives.

/// Both count from 1, and the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub text: String,
    /// `None` on a command line.
    pub at: Option<Position>,
}

#[derive(Clone, Debug)]
pub(super) struct SbatchOption {
    /// The long name, in full if the option is a known one.
    pub name: String,
    pub value: Option<String>,
    pub at: Option<Position>,
}

/// Where reading stopped.
#[derive(Clone, Debug)]
pub(super) enum Mistake {
    NotAnOption(Word),
    MissingValue(SbatchOption),
    OpenQuote(Position),
}

/// Options that never take the next word, each with its letter if it has one.
const FLAGS: &str = "contiguous exclusive get-user-env help:h hold:H ignore-pbs immediate:I nice no-kill:k \
    no-requeue no-rotate:R oom-kill-step overcommit:O oversubscribe:s parsable propagate quiet:Q reboot requeue \
    resv-ports share spread-job spread-segments consolidate-segments stepmgr test-only usage:u use-min-nodes \
    verbose:v version:V wait:W";

const WITH_VALUE: &str = "account:A acctg-freq array:a batch bb bbf begin:b blrts-image chdir:D cluster \
    cluster-constraint clusters:M cnload-image comment conn-type constraint:C container container-id core-spec:S \
    cores-per-socket cpu-freq cpus-per-gpu cpus-per-task:c deadline delay-boot dependency:d distribution:m error:e \
    exclude:x export export-file extra extra-node-info:B geometry:g gid gpu-bind gpu-freq gpus:G gpus-per-node \
    gpus-per-socket gpus-per-task gres gres-flags hint input:i ioload-image job-name:J kill-on-invalid-dep \
    licenses:L linux-image mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus \
    mloader-image network nodefile:F nodelist:w nodes:N ntasks:n ntasks-per-core ntasks-per-gpu ntasks-per-node \
    ntasks-per-socket open-mode output:o partition:p power prefer priority profile qos:q ramdisk-image reservation \
    segment signal sockets-per-node switches tasks-per-node thread-spec threads-per-core time:t time-min tmp \
    tres-bind tres-per-task uid wait-all-nodes wckey workdir wrap";

struct Known {
    name: &'static str,
    letter: &'static str,
    takes_value: bool,
}

fn known() -> impl Iterator<Item = Known> {
    let entries = |list: &'static str, takes_value| {
        list.split_whitespace().map(move |entry| {
            let (name, letter) = entry.split_once(':').unwrap_or((entry, ""));
            Known { name, letter, takes_value }
        })
    };
    entries(FLAGS, false).chain(entries(WITH_VALUE, true))
}

/// Any unambiguous start of a name will do.
fn long_option(typed: &str) -> Option<Known> {
    let mut longer = known().filter(|option| option.name.starts_with(typed));
    known().find(|option| option.name == typed).or_else(|| longer.next().filter(|_| longer.next().is_none()))
}

fn current_name(name: &str) -> &str {
    match name {
        "workdir" => "chdir",
        "cluster" => "clusters",
        "tasks-per-node" => "ntasks-per-node",
        name => name,
    }
}

/// The options up to the first mistake.
pub(super) fn read(words: impl IntoIterator<Item = Word>) -> (Vec<SbatchOption>, Option<Mistake>) {
    let mut words = words.into_iter().peekable();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let option = |name: &str, value: Option<&str>| SbatchOption {
            name: current_name(name).into(),
            value: value.map(Into::into),
            at: word.at,
        };
        let mut open = None;
        if let Some(long) = word.text.strip_prefix("--").filter(|long| !long.is_empty()) {
            let (typed, value) = long.split_once('=').map_or((long, None), |(typed, value)| (typed, Some(value)));
            let known = long_option(typed);
            // A site's plug-in can add options, of which we know nothing.
            let seems_to = || words.peek().is_some_and(|next| !next.text.starts_with('-'));
            let takes_next = value.is_none() && known.as_ref().map_or_else(seems_to, |known| known.takes_value);
            let found = option(known.map_or(typed, |known| known.name), value);
            if takes_next { open = Some(found) } else { options.push(found) }
        } else if let Some(letters) = word.text.strip_prefix('-').filter(|letters| !matches!(*letters, "" | "-")) {
            for (offset, letter) in letters.char_indices() {
                let (letter, rest) = letters[offset..].split_at(letter.len_utf8());
                match known().find(|option| option.letter == letter) {
                    Some(Known { name, takes_value: true, .. }) if rest.is_empty() => open = Some(option(name, None)),
                    Some(Known { name, takes_value: false, .. }) if rest.is_empty() || name != "no-kill" => {
                        options.push(option(name, None));
                        continue;
                    }
                    known => options.push(option(known.map_or(letter, |known| known.name), Some(rest))),
                }
                break;
            }
        } else {
            return (options, Some(Mistake::NotAnOption(word)));
        }
        if let Some(option) = open {
            let Some(value) = words.next() else { return (options, Some(Mistake::MissingValue(option))) };
            options.push(SbatchOption { value: Some(value.text), ..option });
        }
    }
    (options, None)
}
