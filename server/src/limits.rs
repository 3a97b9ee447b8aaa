//! The limits and delays of the daemon. `docs/reliability.md` lists those that users can meet.

use std::time::Duration;

/// With the runtime's thread and the log's, six threads while no file system hangs.
pub(crate) const FILE_THREADS: usize = 4;
pub(crate) const MOST_FILE_THREADS: usize = 32;
pub(crate) const IDLE_THREAD: Duration = Duration::from_secs(10);
/// A file thread counts as stuck when one task has taken this long.
pub(crate) const STUCK_AFTER: Duration = Duration::from_secs(1);
/// A folder counts as hung while this many threads are stuck in it, and in more than one of its entries.
pub(crate) const STUCK_IN_FOLDER: usize = 3;
/// A folder that holds one of the daemon's own, which answers, needs this many stuck entries.
pub(crate) const STUCK_ENTRIES_OF_HOME: usize = 5;
/// Work that can do without a file stops waiting for it when a call there has taken this long.
pub(crate) const HUNG_AFTER: Duration = Duration::from_secs(2);
pub(crate) const HUNG_TICK: Duration = Duration::from_millis(200);
/// How long a starting daemon waits for the state directory.
pub(crate) const OPEN_TIMEOUT: Duration = Duration::from_secs(20);
/// A client is told which path its request waits for after this long.
pub(crate) const STALL_NOTICE: Duration = Duration::from_secs(3);
/// How long a daemon that was started on demand stays without a client.
pub(crate) const IDLE_EXIT: Duration = Duration::from_secs(600);
pub(crate) const HOUSEKEEPING: Duration = Duration::from_secs(2);
/// How long a stopping daemon waits for submit commands that are under way.
pub(crate) const STOP_GRACE: Duration = Duration::from_secs(10);
pub(crate) const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const LOG_FILE_BYTES: usize = 1 << 20;

pub(crate) const JSON_DEPTH: usize = 64;
pub(crate) const BATCH_REQUESTS: usize = 1_000;
pub(crate) const BATCH_REPLY_BYTES: usize = 16 << 20;
/// Unanswered requests of one connection, in KiB and at least `REQUEST_WEIGHT` each. Then reading pauses.
pub(crate) const PENDING_KIB: u32 = 32 << 10;
pub(crate) const REQUEST_WEIGHT: u32 = 128;
/// Calls of `job.wait` on one connection. They do not count as pending, or they could shut out a cancel.
pub(crate) const WAITS: usize = 10_000;
pub(crate) const SUBSCRIPTIONS: usize = 256;
/// Replies of any size that one connection may have in the making.
pub(crate) const LARGE_REPLIES: usize = 2;
/// Lines that wait for a client to read them.
pub(crate) const OUTBOX_LINES: usize = 4;
/// A subscriber that is this many changes behind gets a new snapshot.
pub(crate) const EVENT_BACKLOG: usize = 1_024;
pub(crate) const HEALTH_BACKLOG: usize = 16;
/// After an event about an array, its subscriber's next one waits this long for each element that it lists.
pub(crate) const EVENT_PAUSE_PER_ELEMENT: Duration = Duration::from_micros(50);
pub(crate) const DEFAULT_PAGE: u32 = 1_000;
pub(crate) const LARGEST_PAGE: u32 = 10_000;
pub(crate) const SCRIPT_BYTES: u64 = 4 << 20;

/// Per cluster, so that a frozen one holds up no other.
pub(crate) const SUBMITS_AT_ONCE: usize = 4;
pub(crate) const COMMANDS_AT_ONCE: usize = 4;
/// The jobs that one command cancels, holds or releases.
pub(crate) const JOBS_PER_COMMAND: usize = 500;
pub(crate) const COMMAND_OUTPUT_BYTES: u64 = 64 << 20;
pub(crate) const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const LOGIN_OUTPUT_BYTES: u64 = 4 << 20;
/// How long what a login shell sets serves while no start-up file changes, and a failure to get it.
pub(crate) const LOGIN_LIFETIME: Duration = Duration::from_secs(3600);
pub(crate) const LOGIN_RETRY: Duration = Duration::from_secs(300);
/// How long a cluster's name keeps its meaning for a submit that has yet to be claimed.
pub(crate) const SUBMIT_LEASE: Duration = Duration::from_secs(30);
/// How long the linter's facts about a cluster serve, and a failure to get them.
pub(crate) const FACTS_LIFETIME: Duration = Duration::from_secs(600);
pub(crate) const FACTS_RETRY: Duration = Duration::from_secs(30);
/// How long a request waits for a scheduler when it could also be answered from memory.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);
/// How long `job.explain` waits for a poll and for the scheduler's details together.
pub(crate) const EXPLAIN_PATIENCE: Duration = Duration::from_secs(5);
pub(crate) const EXPLAINED_LINES: usize = 20;
pub(crate) const EXPLAINED_LINE_CHARS: usize = 500;
pub(crate) const EXPLAINED_PARENTS: usize = 100;
/// The jobs in a sweep: its array and the retries.
pub(crate) const SWEEP_JOBS: usize = 2_000;
/// Beyond so many groups, a sweep's failures are told apart by their endings alone.
pub(crate) const FAILURE_GROUPS: usize = 20;
/// So much of an attempt's records is read.
pub(crate) const BACKTRACE_BYTES: u64 = 32 << 20;
/// A job that someone waits for is polled after this share of its age.
pub(crate) const AGE_PER_POLL: u32 = 4;
/// Polls for an array are this far apart for each unfinished element: 30 s for the largest.
pub(crate) const POLL_PAUSE_PER_ELEMENT: Duration = Duration::from_micros(300);
/// How often the pause between polls doubles while subscribers have no unfinished job.
pub(crate) const IDLE_DOUBLINGS: u32 = 5;
/// Failed polls back off up to this many normal intervals.
pub(crate) const BACKOFF_INTERVALS: u32 = 2;
/// How old the list of profiles may be for a request that runs no command.
pub(crate) const CATALOG_AGE: Duration = Duration::from_secs(2);

/// How often the inbox is looked at, with a client and an unfinished job, and without.
pub(crate) const BUSY_TICK: Duration = Duration::from_millis(500);
pub(crate) const QUIET_TICK: Duration = Duration::from_secs(5);
/// The coarsest time stamps that a file system may give a folder.
pub(crate) const TIMESTAMP_GRAIN: Duration = Duration::from_secs(2);
/// Linux stamps files from a clock that only moves at its ticks, so a new file can look a little old.
pub(crate) const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);
/// How far a file's time may lie outside its job's, since they come from different clocks.
pub(crate) const CLOCK_SKEW_SECONDS: i64 = 2;
/// Long enough for a daemon on another host to have seen a report.
pub(crate) const REPORT_KEPT: Duration = Duration::from_secs(300);
/// So much of an array's log is in memory at once. A cancel can add a report for every element.
pub(crate) const REPORT_BATCH_BYTES: usize = 128 << 10;
pub(crate) const SAVE_RETRY: Duration = Duration::from_secs(2);
pub(crate) const FINISHED_IN_MEMORY: usize = 1_000;
/// So many elements of an array count as one such job.
pub(crate) const ELEMENTS_PER_JOB: usize = 20;
pub(crate) const FINISHED_IN_MEMORY_FOR: Duration = Duration::from_secs(3_600);
/// A job's record has a hash for each of so many synced files. A larger project gets one for each top folder.
pub(crate) const LISTED_SOURCES: usize = 1_000;
/// `job.diff` only names a larger file, and all after so many bytes of differences.
pub(crate) const COMPARED_FILE_BYTES: u64 = 1 << 20;
pub(crate) const DIFF_BYTES: usize = 2 << 20;
/// After this, the rest of a file's diff is right but not the shortest.
pub(crate) const DIFF_PATIENCE: Duration = Duration::from_millis(500);
/// The jobs whose files one job can go on from.
pub(crate) const HANDOVER_SOURCES: usize = 1_000;
/// The jobs that one `resubmit --failed` brings back.
pub(crate) const DEPENDENTS_BROUGHT_BACK: usize = 100;
pub(crate) const RECORD_KEPT: Duration = Duration::from_secs(90 * 86_400);
pub(crate) const PRUNE_EVERY: Duration = Duration::from_secs(86_400);

pub(crate) const CHUNK_BYTES: usize = 128 << 10;
/// A file that is followed is read again after a pause that grows while it is quiet.
pub(crate) const FOLLOW_SHORTEST: Duration = Duration::from_millis(20);
pub(crate) const FOLLOW_LONGEST: Duration = Duration::from_millis(500);
/// How long a read may keep its place in the connection's outbox, where replies queue behind it.
pub(crate) const FOLLOW_SLOT_KEPT: Duration = Duration::from_millis(50);
/// How long a followed file may give errors that can pass, such as ESTALE, before that is reported.
pub(crate) const FOLLOW_RETRY: Duration = Duration::from_secs(10);
/// After a job was ended from outside, its last lines may still be on their way.
pub(crate) const DRAIN: Duration = Duration::from_millis(500);
/// How long after a job's end its output file may still turn up.
pub(crate) const LATE_FILE: Duration = Duration::from_secs(5);
pub(crate) const LOG_TAIL_BYTES: u64 = 16 << 10;

/// A request for files fails when it has waited this long for one call to the file system.
pub(crate) const STALL_LIMIT: Duration = Duration::from_secs(60);
/// Reads, lists and hashes that one connection may have under way, not counting those that take long.
pub(crate) const FILE_READS: usize = 3;
/// Attachments of one connection that are not yet written. Then reading pauses.
pub(crate) const PENDING_ATTACHMENT_BYTES: usize = 512 << 10;
/// How often a file that is being rewritten is read for its hash.
pub(crate) const HASH_PASSES: usize = 3;
/// Unfinished files that one connection keeps open.
pub(crate) const OPEN_DRAFTS: usize = 16;
/// The most that one part copies from an old file.
pub(crate) const COPIED_PART_BYTES: u64 = 16 << 20;
/// The files of a project that a sync can list.
pub(crate) const SYNC_FILES: usize = 500_000;
/// Open on one connection.
pub(crate) const SYNCS: usize = 4;
/// Outdated lines that even a small project's record may have before it is written anew.
pub(crate) const RECORD_SPARE_LINES: usize = 1_000;
pub(crate) const OUTPUT_FILES: usize = 50_000;
/// What comes of a frozen run's logs and files when no pattern names them.
pub(crate) const RESULT_BYTES: u64 = 100 << 20;
pub(crate) const RESULT_FILES: usize = 10_000;
/// A run's own copies of the files that its job names, and of other small inputs.
pub(crate) const NAMED_COPIES: usize = 1_000;
pub(crate) const NAMED_COPY_BYTES: u64 = 32 << 20;
pub(crate) const SMALL_COPIES: usize = 200;
pub(crate) const SMALL_COPY_BYTES: u64 = 4 << 20;
pub(crate) const SMALL_INPUT_BYTES: u64 = 1 << 20;
/// So many small files that a job names are searched for the names of others.
pub(crate) const SEARCHED_FILES: usize = 8;
/// So are this many source files.
pub(crate) const SEARCHED_SOURCES: usize = 200;
pub(crate) const SEARCHED_SOURCE_BYTES: u64 = 4 << 20;
/// More files than this, with one folder and extension, are the last to be copied on a guess.
pub(crate) const FILES_ALIKE: usize = 20;
/// Freezing a file of this size earns a note about `share`.
pub(crate) const LARGE_FROZEN_BYTES: u64 = 256 << 20;
/// The most that one submit copies into the store.
pub(crate) const FREEZE_BYTES: u64 = 10 << 30;
/// A run that has no manifest after this long was given up.
pub(crate) const LONGEST_FREEZE: Duration = Duration::from_secs(6 * 3_600);
/// How often a build or a reservation that waits looks whether its folder is free.
pub(crate) const TURN_TICK: Duration = Duration::from_millis(25);
/// A reservation whose client has neither written nor built for this long goes to the next.
pub(crate) const RESERVATION_IDLE: Duration = Duration::from_secs(120);
/// A log that was written this long after its job's end has another's output.
pub(crate) const LATE_WRITE_SECONDS: i64 = 300;
pub(crate) const BUILD_TIME: rmproxy_protocol::Walltime = rmproxy_protocol::Walltime::from_seconds(600);
/// How long a build has between TERM and KILL.
pub(crate) const BUILD_KILL_WAIT: Duration = Duration::from_secs(2);
/// The most that a pipe can hold when a build ends.
pub(crate) const BUILD_LAST_BYTES: u64 = 1 << 20;
pub(crate) const BUILD_DIAGNOSTICS: usize = 1_000;
/// How much of a source file is searched for the place of a message.
pub(crate) const BUILD_SOURCE_BYTES: u64 = 4 << 20;
/// How many of a project's files with the same name are compared with a message.
pub(crate) const BUILD_NAMESAKES: usize = 32;

pub(crate) const DOCTOR_TIMEOUT: Duration = Duration::from_secs(600);
pub(crate) const DOCTOR_LARGER_JOB_WAIT: Duration = Duration::from_secs(60);
pub(crate) const DOCTOR_JOB_TIME: rmproxy_protocol::Walltime = rmproxy_protocol::Walltime::from_seconds(300);

/// How long a `local` job has between TERM and KILL.
pub(crate) const KILL_WAIT: Duration = Duration::from_secs(5);
/// How long a local queue whose socket was removed gets to make it again.
pub(crate) const LOCAL_QUEUE_RETURN: Duration = Duration::from_secs(10);
pub(crate) const LOCAL_QUEUE_IDLE_EXIT: Duration = Duration::from_secs(3);

/// How often a waiting `job.grow` looks for its companion's hosts.
pub(crate) const GRANT_TICK: Duration = Duration::from_millis(250);
/// How long a release waits to see the companion end.
pub(crate) const RELEASE_PATIENCE: Duration = Duration::from_secs(10);
/// A companion ends this long before its parent's time is up, so that its own limit never ends it.
pub(crate) const COMPANION_MARGIN_SECONDS: i64 = 2;

/// The libraries that the search for a program's MPI remembers, and the paths that one search tries.
pub(crate) const LINKED_FILES: usize = 512;
pub(crate) const LIBRARY_LOOKS: usize = 20_000;
pub(crate) const ELF_SECTION_BYTES: u64 = 64 << 20;
pub(crate) const ELF_TEXT_BYTES: usize = 64 << 10;
/// How long the environment that a list of modules gave is used again.
pub(crate) const MODULES_KEPT: Duration = Duration::from_secs(30);
pub(crate) const MPI_TOOL_TIMEOUT: Duration = Duration::from_secs(60);

/// How long the agents of a job get to start, and to answer a question.
pub(crate) const AGENT_START: Duration = Duration::from_secs(60);
pub(crate) const AGENT_ANSWER: Duration = Duration::from_secs(30);
/// Agents that nobody has used for this long end.
pub(crate) const AGENT_IDLE: Duration = Duration::from_secs(120);
/// How long agents get to end after their input has. Then what started them is killed.
pub(crate) const AGENT_EXIT: Duration = Duration::from_secs(5);
/// So much is kept of what an agent's command prints beside frames, for the error if it ends.
pub(crate) const AGENT_LAST_WORDS_BYTES: usize = 2 << 10;
/// How long the environment that was read from a job's script is used again.
pub(crate) const JOB_ENVIRONMENT_KEPT: Duration = Duration::from_secs(2);
pub(crate) const CHANNELS: usize = 1_024;
/// Unacknowledged output. A channel's window starts as the least, and grows to its share while its reader keeps up.
pub(crate) const LEAST_WINDOW_BYTES: u64 = 32 << 10;
pub(crate) const LARGEST_WINDOW_BYTES: u64 = 1 << 20;
pub(crate) const SHARED_WINDOW_BYTES: u64 = 2 << 20;
/// A terminal's window is small, so that a Ctrl-C ends a flood at once.
pub(crate) const TERMINAL_WINDOW_BYTES: u64 = 64 << 10;
/// How long a channel stays open without a client, and the most that one may ask for.
pub(crate) const LINGER: Duration = Duration::from_secs(300);
pub(crate) const TERMINAL_LINGER: Duration = Duration::from_secs(3_600);
pub(crate) const LONGEST_LINGER: Duration = Duration::from_secs(86_400);
/// A job is warned so long before its time limit, or in the last quarter of a shorter one.
pub(crate) const TIME_WARNING: Duration = Duration::from_secs(300);
/// How often an allocation hears that a channel into it is still open.
pub(crate) const KEEP_BUSY: Duration = Duration::from_secs(30);
pub(crate) const ENDED_RUNS_KEPT: usize = 10_000;
pub(crate) const USUAL_SAMPLE_SECONDS: u32 = 2;
/// So many of a job's nodes are asked for a sample at a time.
pub(crate) const NODES_AT_ONCE: usize = 256;
/// So many of the runs in an allocation have their ranks listed.
pub(crate) const SAMPLED_RUNS: usize = 32;
