//! Turns what `submit` and `run` are given (a spec, a script or a program) into a spec.

use clap::{Args, ValueHint};
use rmproxy_adapters::{job::table, lint::foreign_options};
use rmproxy_protocol::{
    ErrorKind, Result, Spec,
    reading::{MAX_YAML_BYTES, from_yaml, quoted},
};
use std::{fs::File, io::Read, path::Path};

/// The largest script that Slurm takes by default.
const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// How programs start on Linux and macOS.
const PROGRAM_STARTS: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

#[derive(Args)]
pub(crate) struct JobSource {
    /// A spec (.yaml, .yml or .json) or a batch script
    #[arg(value_name = "SPEC|SCRIPT", value_hint = ValueHint::FilePath)]
    file: Option<String>,
    /// The script's arguments: all from the first word that is no option of ours, or after --
    #[arg(value_name = "ARGS", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// A program and its arguments, which no shell reads
    #[arg(last = true, value_name = "PROGRAM")]
    after_dashes: Vec<String>,
    /// Whether the job gets what is piped into the command.
    #[arg(skip)]
    pub takes_input: bool,
}

impl JobSource {
    /// The spec or the batch script as it was named.
    pub(crate) fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The fields that the words after that file set.
    pub(crate) fn words(&self) -> Spec {
        match self.script_name() {
            Some(_) => Spec { script_args: [&self.arguments[..], &self.after_dashes].concat(), ..Spec::default() },
            None => Spec { command: Some(self.after_dashes.clone()).filter(|it| !it.is_empty()), ..Spec::default() },
        }
    }

    /// The batch script as it was named, if the job is one.
    pub(crate) fn script_name(&self) -> Option<String> {
        self.file.clone().filter(|file| !is_spec(file))
    }

    /// `remote` says that the daemon cannot see this machine's files.
    pub(crate) fn into_spec(self, remote: bool) -> Result<Spec> {
        let takes_input = self.takes_input;
        let mut spec = self.read(remote)?;
        if takes_input {
            crate::piped_input::attach(&mut spec);
        }
        Ok(spec)
    }

    fn read(self, remote: bool) -> Result<Spec> {
        let Self { file, arguments, after_dashes, .. } = self;
        let Some(file) = file else {
            if after_dashes.is_empty() {
                let hint = "give a spec, a batch script, or `-- PROGRAM [ARGS]`";
                return Err(ErrorKind::InvalidSpec.error("there is nothing to run").hint(hint));
            }
            return Ok(Spec { command: Some(after_dashes), ..Spec::default() });
        };
        if !is_spec(&file) {
            return Ok(Spec { script_args: [arguments, after_dashes].concat(), ..script(&file, remote)? });
        }
        if let Some(refusal) = foreign_options::refusal(&arguments) {
            return Err(refusal);
        } else if let Some(extra) = arguments.first() {
            let message = format!("{} is not an option, and a spec takes no arguments", quoted(extra));
            return Err(ErrorKind::InvalidSpec.error(message).hint("`proxyctl submit --help` lists the options"));
        }
        let mut spec = read_spec(&file)?;
        if !after_dashes.is_empty() {
            let changes = Spec { command: Some(after_dashes), ..Spec::default() };
            rmproxy_adapters::job::overrides::overrule(&mut spec, &changes);
            spec.command = changes.command;
        }
        Ok(spec)
    }
}

/// A spec or a batch script.
pub(crate) fn read_file(file: &str, remote: bool) -> Result<Spec> {
    if is_spec(file) { read_spec(file) } else { script(file, remote) }
}

pub(crate) fn read_spec(file: &str) -> Result<Spec> {
    let bytes = read(file, MAX_YAML_BYTES).map_err(|error| error.hint("a spec is a file on this machine"))?;
    let mut spec: Spec = from_yaml(&bytes, file, ErrorKind::InvalidSpec)?;
    attach_tables(&mut spec, Path::new(file).parent().unwrap_or(Path::new("")))?;
    Ok(spec)
}

/// Tables that lie beside the spec travel with it. So do those here, if this folder is the job's too.
fn attach_tables(spec: &mut Spec, folder: &Path) -> Result<()> {
    let runs_here = spec.cwd.is_none();
    let find = |path: &str| match table(&folder.join(path))? {
        None if runs_here => table(Path::new(path)),
        found => Ok(found),
    };
    if let (Some(path), None) = (&spec.parameters, &spec.parameters_text) {
        spec.parameters_text = find(path)?;
    }
    for entry in spec.clusters.values_mut().filter(|entry| !entry.0.contains_key("parameters_text")) {
        let Some(path) = entry.0.get("parameters").and_then(|path| path.as_str()) else { continue };
        entry.0.extend(find(path)?.map(|text| ("parameters_text".into(), text.into())));
    }
    Ok(())
}

/// `None` if this machine has no such file. The daemon then looks for it on the cluster.
pub(crate) fn table(path: &Path) -> Result<Option<String>> {
    let name = path.to_string_lossy();
    path.exists().then(|| table::decode(&read(&name, table::MAX_BYTES)?, &name)).transpose()
}

pub(crate) fn is_spec(file: &str) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn script(file: &str, remote: bool) -> Result<Spec> {
    let path = Path::new(file);
    if remote && !path.exists() {
        return Ok(Spec { script: Some(file.into()), ..Spec::default() });
    }
    let as_program = format!("to run a program rather than a batch script, put `--` before it: `-- {file} ...`");
    let bytes = read(file, MAX_SCRIPT_BYTES).map_err(|error| error.hint(as_program.clone()))?;
    let refuse = |problem: &str| ErrorKind::InvalidSpec.error(format!("{file} {problem}"));
    if PROGRAM_STARTS.iter().any(|start| bytes.starts_with(start)) {
        return Err(refuse("is a program, not a batch script").hint(as_program));
    }
    if bytes.len() > MAX_SCRIPT_BYTES {
        let problem = format!("is larger than {} MiB", MAX_SCRIPT_BYTES >> 20);
        return Err(refuse(&problem).hint("keep the script's data in a file of its own"));
    }
    // A pipe, such as /dev/stdin, means nothing to the daemon either.
    if !remote && path.is_file() {
        let absolute = std::path::absolute(path).ok().and_then(|path| path.into_os_string().into_string().ok());
        let absolute = absolute.ok_or_else(|| refuse("has a path that is not UTF-8").hint("rename its folder"))?;
        return Ok(Spec { script: Some(absolute), ..Spec::default() });
    }
    let text = String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8").hint("save it with the encoding UTF-8"))?;
    let name = path.file_name().map(|name| name.to_string_lossy().into_owned());
    Ok(Spec { script_text: Some(text), script_name: name, ..Spec::default() })
}

/// Reads one byte past `limit` at most, which is enough to refuse the file.
pub(crate) fn read(file: &str, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ErrorKind::Storage.error(format!("cannot read {file}: {error}")))?;
    Ok(bytes)
}
