//! What jobs with `backtrace` record. Release 0.1.0 would not prune that in a job's own folder, so it has a top folder.

use super::{Store, replace};
use crate::{
    limits,
    sys::files::{cannot, if_present, names_in},
};
use rmproxy_adapters::{backtrace, report::Token};
use rmproxy_protocol::{
    JobKey, Result,
    backtrace::{RECORD_SUFFIX, Record},
};
use std::{
    fs::{self, File, Permissions},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

impl Store {
    fn backtraces_of(&self, key: &JobKey) -> PathBuf {
        self.root.join(backtrace::TOP_FOLDER).join(key.as_str())
    }

    /// It exists for a job with `backtrace`, from its submit on.
    pub(crate) fn backtrace_folder(&self, token: &Token) -> PathBuf {
        backtrace::folder(&self.root.to_string_lossy(), token).into()
    }

    fn starter(&self, token: &Token, records: bool) -> PathBuf {
        backtrace::starter(&self.root.to_string_lossy(), token, records).into()
    }

    /// `records` is for a job with `backtrace`. `starter` is the text of the file that a batch script starts its program with.
    pub(crate) fn prepare_shim(&self, token: &Token, records: bool, starter: Option<&str>) -> Result<()> {
        let folder = if records { self.backtrace_folder(token) } else { self.backtraces_of(&token.key) };
        fs::create_dir_all(&folder).map_err(cannot("create", &folder))?;
        starter.map_or(Ok(()), |text| write_program(&self.starter(token, records), text))
    }

    /// Keeps a batch script's later launches from waiting for a debugger.
    pub(crate) fn end_holding(&self, token: &Token) -> Result<()> {
        let file = self.starter(token, false);
        if file.exists() { write_program(&file, backtrace::IDLE_STARTER) } else { Ok(()) }
    }

    /// It needs the job's intent, for the spare folder.
    pub(super) fn remove_backtraces(&self, key: &JobKey) -> Result<()> {
        let folder = self.backtraces_of(key);
        let removed = if_present(fs::remove_dir_all(&folder)).map_err(cannot("remove", &folder))?;
        let intent = removed.and_then(|()| self.intent(key).ok().flatten());
        if let Some((cwd, token)) = intent.and_then(|intent| intent.cwd.zip(intent.token)) {
            _ = fs::remove_dir_all(backtrace::spare_folder(&cwd, &token));
        }
        Ok(())
    }

    /// Removes those of jobs whose records another release has removed.
    pub(super) fn prune_backtraces(&self) -> Result<()> {
        let names = names_in(&self.root.join(backtrace::TOP_FOLDER)).unwrap_or_default();
        let keys = names.iter().filter_map(|name| name.parse::<JobKey>().ok());
        keys.filter(|key| fs::exists(self.folder(key)).is_ok_and(|is| !is))
            .try_for_each(|key| self.remove_backtraces(&key))
    }
}

fn write_program(file: &Path, text: &str) -> Result<()> {
    replace(file, text.as_bytes())?;
    fs::set_permissions(file, Permissions::from_mode(0o700)).map_err(cannot("write", file))
}

/// The records in the folder of one attempt. Those that cannot be read are left out.
pub(crate) fn read_records(folder: &Path) -> Vec<Record> {
    let (mut names, mut room) = (names_in(folder).unwrap_or_default(), limits::BACKTRACE_BYTES);
    // Those of a crash come first, while there is room.
    names.sort_by_key(|name| !name.starts_with("crash"));
    let read = |name: &String| {
        let mut bytes = Vec::new();
        room -= File::open(folder.join(name)).ok()?.take(room).read_to_end(&mut bytes).ok()? as u64;
        serde_json::from_slice(&bytes).ok()
    };
    names.iter().filter(|name| name.ends_with(RECORD_SUFFIX)).filter_map(read).collect()
}
