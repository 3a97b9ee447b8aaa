//! A scheduler's own command for starting ranks.

/// A command that starts all the ranks.
#[derive(Clone, Debug)]
pub struct RankStarter {
    /// The program and its options, which the ranks' command follows.
    pub words: Vec<Vec<StarterPiece>>,
    /// It holds the rank, from 0, in each process.
    pub rank_variable: String,
}

/// A piece of one word of that command.
#[derive(Clone, Debug)]
pub enum StarterPiece {
    Text(String),
    Tasks,
    CpusPerTask,
}

impl RankStarter {
    pub(crate) fn command(&self, tasks: u32, cpus_per_task: u32) -> Vec<String> {
        let fill = |piece: &StarterPiece| match piece {
            StarterPiece::Text(text) => text.clone(),
            StarterPiece::Tasks => tasks.to_string(),
            StarterPiece::CpusPerTask => cpus_per_task.to_string(),
        };
        self.words.iter().map(|word| word.iter().map(fill).collect()).collect()
    }
}
