//! Where a script job writes, as the output command says.

use super::{Custom, pattern::Row, template};
use crate::{
    output_path::{OutputFiles, OutputPath},
    query::Query,
};
use rmproxy_protocol::{ErrorKind, reading::quoted};

impl Custom {
    pub(super) fn output_files(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        let (listing, name) = (&self.profile.output, self.name_of(id, index));
        let ask = |words: &[String]| {
            let (this, id) = (self.clone(), id.to_owned());
            listing.ask("output", self.command(words, &[("id", &name)]), move |row| this.paths(row, &id))
        };
        let second = (!listing.otherwise.is_empty()).then(|| ask(&listing.otherwise));
        let found = ask(&listing.command).then(|first| match second {
            Some(second) if !first.as_ref().is_ok_and(|found| !found.is_empty()) => second,
            _ => Query::Done(first),
        });
        let (profile, unknown) = (self.profile.clone(), format!("the scheduler does not say where job {id} writes"));
        found.and_then(move |found| {
            let has_mark = |path: &&String| profile.submit.expands.as_ref().is_some_and(|marks| marks.matches(path));
            Query::Done(match found.first() {
                None => Err(ErrorKind::UnknownJob.error(unknown)),
                Some(paths @ [stdout, stderr]) => match paths.iter().find(has_mark) {
                    Some(path) => Err(ErrorKind::Unsupported
                        .error(format!("{unknown}, but only {}", quoted(path)))
                        .hint("read the file with `logs --file`, or add the mark to `custom.output.replace`")),
                    None => {
                        Ok(OutputFiles { stdout: OutputPath::literal(stdout), stderr: OutputPath::literal(stderr) })
                    }
                },
            })
        })
    }

    /// The absolute paths of both streams.
    fn paths(&self, row: &Row, id: &str) -> Option<[String; 2]> {
        let values = [("id", id), ("name", row.text("name").unwrap_or_default())];
        let path = |group| {
            let (written, marks) = (row.text(group)?.to_owned(), self.profile.output.replace.iter());
            let path = marks.fold(written, |path, (mark, value)| path.replace(mark, &template::fill(value, &values)));
            if path.starts_with('/') {
                return Some(path);
            }
            let folder = row.text("cwd").filter(|folder| folder.starts_with('/'))?;
            Some(format!("{}/{path}", folder.trim_end_matches('/')))
        };
        Some([path("stdout")?, path("stderr").or(path("stdout"))?])
    }
}
