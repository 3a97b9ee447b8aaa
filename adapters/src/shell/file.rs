//! Fixed shell code, kept in `.sh` files so that shellcheck sees it.

/// The text of such a file: a header, an empty line, and the code.
///
/// The header says what the code is for, and then lists what ties it to the script around it:
///
/// - `Reads:` the variables that must be set before it, or that come from the environment.
/// - `Sets:` the variables and functions that it leaves for others.
/// - `Hooks:` the functions that it calls and others define, or may define anew.
#[derive(Clone, Copy)]
pub(crate) struct ShellFile(pub &'static str);

impl ShellFile {
    /// The code as a script gets it: with no header, no remarks for shellcheck and no final line break.
    pub(crate) fn code(self) -> String {
        let code = self.0.lines().skip_while(|line| !line.is_empty()).skip(1);
        code.filter(|line| !line.contains("# shellcheck")).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::ShellFile;
    use regex::Regex;
    use std::{
        fs,
        path::{Path, PathBuf},
    };

    fn shell_files(folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let files = paths.flat_map(|path| if path.is_dir() { shell_files(&path) } else { vec![path] });
        files.filter(|path| path.extension().is_some_and(|extension| extension == "sh")).collect()
    }

    #[test]
    fn the_header_stays_out_of_the_code() {
        let file =
            ShellFile("# shellcheck shell=sh\n# Reads: a\n\n# Kept.\n# shellcheck disable=SC2086\necho $a\n\nb\n");
        assert_eq!(file.code(), "# Kept.\necho $a\n\nb");
    }

    #[test]
    fn every_file_has_a_header_that_names_what_it_takes_from_others() {
        let files = shell_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        assert!(!files.is_empty());
        let name = Regex::new(r"\$\{?([A-Za-z_]\w*)|\b(rmproxy_\w+)").unwrap();
        for path in files {
            let (text, path) = (fs::read_to_string(&path).unwrap(), path.display());
            let (header, code) = text.split_once("\n\n").unwrap_or_else(|| panic!("{path} has no header"));
            assert!(header.starts_with("# shellcheck shell=sh"), "{path} does not name its shell");
            assert!(header.lines().all(|line| line.starts_with('#')), "{path} has code in its header");
            for list in ["Reads", "Sets", "Hooks"] {
                assert!(header.contains(&format!("\n# {list}: ")), "the header of {path} lacks `{list}:`");
            }
            let listed: Vec<_> = header.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
            let mut names: Vec<_> = name
                .captures_iter(code)
                .filter_map(|found| found.get(1).or(found.get(2)))
                .map(|it| it.as_str())
                .collect();
            names.sort_unstable();
            names.dedup();
            for name in names.into_iter().filter(|name| !listed.contains(name)) {
                let definition = Regex::new(&format!(r"{name}(=|\(\))|(for|read -r)[a-z_ ]* {name}[ ;]")).unwrap();
                assert!(definition.is_match(code), "the header of {path} does not list {name}");
            }
        }
    }
}
