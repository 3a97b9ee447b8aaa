//! Maps source files between the editor's machine, which may run Windows, and the cluster.

#[derive(Default)]
pub(super) struct Paths {
    local: String,
    /// The remote folder, with and without symbolic links: compilers record either. None maps nothing.
    remote: Vec<String>,
}

impl Paths {
    pub(super) fn new(local: &str, remote: impl IntoIterator<Item = String>) -> Self {
        let remote = remote.into_iter().map(|root| root.trim_end_matches('/').into()).collect();
        Self { local: local.trim_end_matches(['/', '\\']).into(), remote }
    }

    fn is_windows(&self) -> bool {
        !self.local.is_empty() && !self.local.starts_with('/')
    }

    /// A file outside the project keeps its path.
    pub(super) fn to_cluster(&self, path: &str) -> String {
        let plain = |path: &str| if self.is_windows() { path.replace('\\', "/") } else { path.into() };
        let (whole, root) = (plain(path), plain(&self.local));
        let is_root = |start: &str| start == root || (self.is_windows() && start.eq_ignore_ascii_case(&root));
        match (whole.split_at_checked(root.len()), self.remote.last()) {
            (Some((start, rest)), Some(remote)) if is_root(start) && rest.starts_with('/') => format!("{remote}{rest}"),
            _ => path.into(),
        }
    }

    /// `None` for a file outside the project.
    pub(super) fn to_editor(&self, path: &str) -> Option<String> {
        let below = self.remote.iter().find_map(|root| path.strip_prefix(root)?.strip_prefix('/'))?;
        let mut names = vec![self.local.as_str()];
        for name in below.split('/').filter(|name| !matches!(*name, "" | ".")) {
            match name {
                ".." if names.len() == 1 => return None,
                ".." => _ = names.pop(),
                _ => names.push(name),
            }
        }
        Some(names.join(if self.is_windows() { "\\" } else { "/" }))
    }

    /// The text with the project's files under their paths in the editor.
    pub(super) fn in_text(&self, text: &str) -> String {
        let (local, root) = (format!("{}/", self.local), self.remote.iter().map(|root| format!("{root}/")));
        // A root may be a part of the other, or of the local one.
        let found = root.filter(|root| text.contains(root)).max_by_key(String::len);
        found.map_or(text.into(), |root| text.replace(&root, &local))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_files_are_mapped() {
        let paths = Paths::new("/Users/a/heat/", ["/home/a/heat".into(), "/gpfs/home/a/heat".into()]);
        assert_eq!(paths.to_cluster("/Users/a/heat/src/é.c"), "/gpfs/home/a/heat/src/é.c");
        assert_eq!(paths.to_cluster("/Users/a/heater/x.c"), "/Users/a/heater/x.c");
        assert_eq!(paths.to_editor("/home/a/heat/build/../src/./x.c").unwrap(), "/Users/a/heat/src/x.c");
        assert_eq!(paths.to_editor("/home/a/heat/../x.c").or(paths.to_editor("/home/a/heater/x.c")), None);
        assert_eq!(paths.in_text("at /gpfs/home/a/heat/x.c:3"), "at /Users/a/heat/x.c:3");
        assert_eq!(Paths::default().to_cluster("/x.c"), "/x.c");
    }

    #[test]
    fn windows_has_backslashes_and_no_case() {
        let paths = Paths::new(r"C:\Work\heat", ["/home/a/heat".into()]);
        assert_eq!(paths.to_cluster(r"c:\work\heat\Src\x.c"), "/home/a/heat/Src/x.c");
        assert_eq!(paths.to_editor("/home/a/heat/Src/x.c").unwrap(), r"C:\Work\heat\Src\x.c");
    }
}
