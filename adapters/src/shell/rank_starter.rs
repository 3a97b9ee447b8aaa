//! A scheduler's own command for starting ranks.

use rmproxy_protocol::MpiKind;

/// A command that starts all the ranks.
#[derive(Clone, Debug)]
pub struct RankStarter {
    /// The program and its options, which the ranks' command follows.
    pub words: Vec<Vec<StarterPiece>>,
    /// It holds the rank, from 0, in each process.
    pub rank_variable: String,
    /// The MPIs that are known to form one world under it.
    pub mpis: Vec<MpiKind>,
}

/// A piece of one word of that command.
#[derive(Clone, Debug)]
pub enum StarterPiece {
    Text(String),
    Tasks,
    CpusPerTask,
    Nodes,
    GpusPerTask,
}

impl RankStarter {
    /// Whether `command` begins with the words that come before the first option, and those are more than a shell.
    pub(crate) fn begins(&self, command: &[String]) -> bool {
        let fixed = self.words.iter().map_while(|word| match &word[..] {
            [StarterPiece::Text(text)] if !text.starts_with('-') => Some(text.clone()),
            _ => None,
        });
        let fixed: Vec<_> = fixed.collect();
        let program = fixed.first().and_then(|path| path.rsplit('/').next());
        program.is_some_and(|name| !["sh", "bash", "env"].contains(&name)) && command.starts_with(&fixed)
    }

    /// A word is left out if it needs a number that the job does not have.
    pub(crate) fn command(&self, tasks: u32, cpus_per_task: u32, nodes: Option<u32>, gpus: Option<u32>) -> Vec<String> {
        let fill = |piece: &StarterPiece| match piece {
            StarterPiece::Text(text) => Some(text.clone()),
            StarterPiece::Tasks => Some(tasks.to_string()),
            StarterPiece::CpusPerTask => Some(cpus_per_task.to_string()),
            StarterPiece::Nodes => nodes.map(|nodes| nodes.to_string()),
            StarterPiece::GpusPerTask => gpus.map(|gpus| gpus.to_string()),
        };
        self.words.iter().filter_map(|word| word.iter().map(fill).collect()).collect()
    }
}
