//! The command line that starts a program on a block.

use super::block::Block;
use crate::{
    job::invalid,
    launcher::{launch::Launch, ranks::Ranks, srun},
    profile::Generation,
};
use rmproxy_protocol::{BlueGeneMode, BlueGeneOptions, Result, reading::quoted};

/// Slurm has chosen and booted the block, and tells `mpirun` through these variables.
const SLURMS_VARIABLES: [&str; 3] = ["MPIRUN_PARTITION", "MPIRUN_NOFREE", "MPIRUN_NOALLOCATE"];
const SLURMS_OPTIONS: [&str; 9] =
    ["-partition", "-shape", "-connect", "-psets_per_bp", "-free", "-nofree", "-noallocate", "-host", "-backend"];

/// As in `stdout[3]: ` and `3: `.
const LABELS: [&str; 2] = ["std*[{rank}]", "{rank}:"];

const Q_CORES: u32 = 16;

impl Block {
    pub(in crate::launcher) fn launch(&self, ranks: &Ranks) -> Result<Launch> {
        let options = ranks.attributes.bluegene.clone().unwrap_or_default();
        match self.mode {
            Some(mode) => self.mpirun(mode, ranks, &options),
            None => self.srun(ranks, &options),
        }
    }

    fn mpirun(&self, mode: BlueGeneMode, ranks: &Ranks, options: &BlueGeneOptions) -> Result<Launch> {
        let Ranks { input, attributes, .. } = *ranks;
        refuse_what_mpirun_cannot_carry(ranks)?;
        let program = input.profile.bluegene.as_ref().and_then(|bluegene| bluegene.mpirun.as_deref());
        let mut launcher = vec![program.unwrap_or("mpirun").to_owned()];
        let mut add = |words: &[&str]| launcher.extend(words.iter().map(|word| word.to_string()));
        add(&["-np", &self.ranks.to_string(), "-mode", &mode.to_string(), "-cwd", &input.job.cwd]);

        let mut variables: Vec<_> = attributes.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let threads = attributes
            .cpus_per_task
            .filter(|_| self.generation == Generation::P && !attributes.env.contains_key("OMP_NUM_THREADS"));
        variables.extend(threads.map(|threads| format!("OMP_NUM_THREADS={threads}")));
        match (options.mapping.as_deref().map(str::to_ascii_uppercase), &options.mapfile) {
            (Some(order), _) if self.generation == Generation::L => variables.push(format!("BGLMPI_MAPPING={order}")),
            (Some(order), _) => add(&["-mapfile", &order]),
            (None, Some(file)) => add(&["-mapfile", &input.job.absolute(file)]),
            (None, None) => {}
        }
        if ranks.labels() {
            add(&["-label"]);
        }
        if let Some(level) = options.verbose {
            add(&["-verbose", &level.to_string()]);
        }
        match self.generation {
            Generation::L if attributes.inherit_env == Some(true) => {
                let problem = "the mpirun of BlueGene/L cannot pass on a whole environment";
                return Err(invalid("inherit_env", problem, "name the variables in `env`"));
            }
            Generation::L if !variables.is_empty() => add(&["-env", &variables.join(" ")]),
            _ if attributes.inherit_env == Some(true) => add(&["-env_all"]),
            _ => {}
        }
        if self.generation == Generation::P {
            variables.iter().for_each(|variable| add(&["-env", variable]));
        }
        if attributes.array.is_some() {
            add(&["-exp_env", "RMPROXY_ARRAY_INDEX"]);
        }

        let mut command = input.work.launcher_args.clone();
        if let [program, arguments @ ..] = &ranks.command[..] {
            // The compute nodes have no PATH, and the front end's programs are not built for them.
            command.extend(["-exe".into(), input.job.absolute(program)]);
            if !arguments.is_empty() {
                command.extend(["-args".into(), arguments.join(" ")]);
            }
        }
        let label_formats = LABELS.map(String::from).into();
        Ok(Launch { launcher, command, label_formats, ..Launch::default() })
    }

    fn srun(&self, ranks: &Ranks, options: &BlueGeneOptions) -> Result<Launch> {
        let mut words = vec![format!("--nodes={}", self.nodes), format!("--ntasks-per-node={}", self.ranks_per_node)];
        if self.ranks_per_node > Q_CORES {
            words.push("--overcommit".into());
        }
        let mapfile = options.mapfile.as_deref().map(|file| ranks.input.job.absolute(file));
        if let Some(file) = mapfile.as_deref().filter(|file| file.contains(char::is_whitespace)) {
            let problem = format!("srun splits runjob's options at white space, which {} has", quoted(file));
            return Err(invalid("bluegene.mapfile", problem, "move the file"));
        }
        let mapping = options.mapping.as_deref().map(str::to_ascii_uppercase).or(mapfile);
        let for_runjob = [
            mapping.map(|mapping| format!("--mapping {mapping}")),
            options.verbose.map(|level| format!("--verbose {level}")),
        ];
        let for_runjob: Vec<_> = for_runjob.into_iter().flatten().collect();
        if !for_runjob.is_empty() {
            words.push(format!("--launcher-opts={}", for_runjob.join(" ")));
        }
        srun::step(ranks, words)
    }
}

/// `-args` and `-env` are each one word, which `mpirun` splits at white space, with no way to escape it.
fn refuse_what_mpirun_cannot_carry(ranks: &Ranks) -> Result<()> {
    let Ranks { input, attributes, .. } = *ranks;
    if !input.work.wrapper.is_empty() {
        return Err(invalid(
            "wrapper",
            "a BlueGene compute node runs one program, which cannot start another",
            "leave it out",
        ));
    }
    if let Some(word) = ranks.command.iter().skip(1).find(|word| word.is_empty() || word.contains(char::is_whitespace))
    {
        let problem = format!("BlueGene's mpirun cannot carry the argument {}", quoted(word));
        return Err(invalid(
            "command",
            problem,
            "an argument must not be empty or hold white space: use an input file",
        ));
    }
    for (name, value) in &attributes.env {
        if SLURMS_VARIABLES.contains(&name.as_str()) {
            return Err(invalid("env", format!("Slurm sets {name} to give mpirun its block"), "leave it out"));
        }
        if value.contains(char::is_whitespace) {
            let problem = format!("BlueGene's mpirun cannot carry the white space in {name}");
            return Err(invalid("env", problem, "use an input file"));
        }
    }
    match input.work.launcher_args.iter().find(|option| SLURMS_OPTIONS.contains(&option.as_str())) {
        Some(option) => Err(invalid(
            "launcher_args",
            format!("Slurm chooses the block, so mpirun cannot be given {option}"),
            "use `bluegene.geometry` and `bluegene.conn_type`",
        )),
        None => Ok(()),
    }
}
