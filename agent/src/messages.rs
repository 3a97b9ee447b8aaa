//! What the daemon and an agent say to each other. Both are of one release, so none of this is a stable interface.

use rmproxy_protocol::{
    Result, Signal,
    channel::{ChannelEnd, Port, TerminalSize},
    messages::Stream,
    stacks::{Group, Unread},
    usage::{NodeUsage, RankUsage},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// The daemon's number for a channel or a question.
pub type Id = u64;
pub type Environment = BTreeMap<String, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// `credit` is how much output may be sent at first.
    Open {
        channel: Id,
        target: Target,
        credit: u64,
    },
    /// The bytes are the frame's payload.
    Input {
        channel: Id,
        eof: bool,
    },
    /// So many more bytes of output may be sent.
    Credit {
        channel: Id,
        bytes: u64,
    },
    Resize {
        channel: Id,
        size: TerminalSize,
    },
    Signal {
        channel: Id,
        signal: Signal,
    },
    Close {
        channel: Id,
    },
    Ask {
        id: Id,
        question: Question,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromAgent {
    Hello {
        version: String,
        loopback: Option<String>,
    },
    /// The bytes are the frame's payload.
    Output {
        channel: Id,
        stream: Stream,
    },
    Eof {
        channel: Id,
    },
    /// So many more bytes of input have been passed on.
    Consumed {
        channel: Id,
        bytes: u64,
    },
    End {
        channel: Id,
        end: ChannelEnd,
    },
    Answer {
        id: Id,
        answer: Result<serde_json::Value>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Target {
    Program(Launch),
    Port(Port),
}

/// A program, and all that it inherits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: String,
    pub env: Environment,
    /// Variables that differ from node to node. Where the agent has one itself, its value wins.
    pub node_variables: Vec<String>,
    /// It starts with USR1 and USR2 ignored, which a scheduler sends to all of a job's processes to have it save.
    pub is_in_job: bool,
    pub umask: u32,
    pub terminal: Option<TerminalSize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    /// The variables that the job's script has exported, if it runs on this node: an `Option<Environment>`.
    Environment(Marks),
    /// A `NodeSample`.
    Usage(Marks),
    /// A `NodeStacks`.
    Stacks(StacksQuestion),
    Debug(DebugQuestion),
    /// Passes a request on to an allocation's queue. The answer is its reply, or null if the request was not sent.
    Queue {
        socket: String,
        request: String,
    },
}

/// What a debug session asks. The numbers are ids of processes.
#[derive(Debug, Serialize, Deserialize)]
pub enum DebugQuestion {
    /// A `NodeRanks`.
    Ranks(Marks),
    /// Takes a process from the tracer of `backtrace`, if that has it.
    Free(i32),
    /// Signals a process so that its gdb stops it. `again` says that the last signal had no effect.
    Interrupt { pid: i32, again: bool },
    /// A `ProcessLook`.
    Look(i32),
    /// Why attaching to a process is refused, and perhaps a hint.
    Refusal(i32),
}

/// A job's ranks on one node. If any is held for a debugger, only those.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NodeRanks {
    pub ranks: Vec<FoundRank>,
    /// The job's program, where no process is a rank.
    pub only: Option<i32>,
    /// How many ranks the whole job has, by the word of those here.
    pub size: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FoundRank {
    pub rank: u32,
    pub pid: i32,
    pub is_held: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ProcessLook {
    /// The letter that `ps` shows, or `None` if the process has ended.
    pub state: Option<char>,
    /// Rises while it has a CPU.
    pub work: u64,
}

/// What a job uses on one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeSample {
    pub node: NodeUsage,
    pub ranks: Vec<RankUsage>,
    /// The processes that are no rank's, taken together.
    pub rest: Option<RankUsage>,
    /// The job's PATH.
    #[serde(skip)]
    pub search_path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StacksQuestion {
    pub marks: Marks,
    /// Between the two looks at a rank.
    pub interval: Duration,
    pub full: bool,
}

/// Where a job's ranks on one node are, merged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeStacks {
    pub groups: Vec<Group>,
    pub unread: Vec<Unread>,
    /// Without ranks, the job's program stands as rank 0.
    pub has_ranks: bool,
    /// How many ranks the whole job has, by the word of those here.
    pub size: Option<u32>,
}

/// The variables, with their values, that every process of a job has on a node.
pub type Marks = Vec<(String, String)>;

impl FromAgent {
    /// The channel or question that it is about.
    pub fn subject(&self) -> Option<Id> {
        match self {
            Self::Hello { .. } => None,
            Self::Output { channel: id, .. }
            | Self::Eof { channel: id }
            | Self::Consumed { channel: id, .. }
            | Self::End { channel: id, .. }
            | Self::Answer { id, .. } => Some(*id),
        }
    }

    /// Whether nothing more comes about its subject.
    pub fn is_last(&self) -> bool {
        matches!(self, Self::End { .. } | Self::Answer { .. })
    }
}
