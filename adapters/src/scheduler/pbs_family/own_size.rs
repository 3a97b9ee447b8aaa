//! The size that a script gives itself, in `-l select` or `-l nodes`. A spec's fields override parts of it.

/// One term of the list, such as `2:ncpus=8:model=rome` or `2:ppn=8:ib`.
#[derive(Clone, Debug)]
pub(crate) struct OwnChunks {
    pub count: u64,
    pub items: Vec<String>,
}

fn name_of(item: &str) -> &str {
    item.split('=').next().unwrap_or(item)
}

impl OwnChunks {
    /// `None` if a term names a host.
    pub(crate) fn parse_all(list: &str) -> Option<Vec<Self>> {
        list.split('+').map(Self::parse).collect()
    }

    fn parse(term: &str) -> Option<Self> {
        let mut items = term.split(':').map(|item| item.trim().to_owned()).peekable();
        let count = items.next_if(|first| !first.contains('=')).map_or(Ok(1), |count| count.parse::<u32>());
        Some(Self { count: count.ok().filter(|count| *count > 0)?.into(), items: items.collect() })
    }

    fn number(&self, name: &str) -> Option<u64> {
        let number = self.items.iter().find_map(|item| item.strip_prefix(name)?.strip_prefix('=')?.parse::<u32>().ok());
        number.filter(|number| *number > 0).map(u64::from)
    }

    pub(super) fn ranks(&self) -> Option<u64> {
        self.number("mpiprocs").or(self.number("ppn"))
    }

    pub(crate) fn cpus(&self) -> u64 {
        self.number("ncpus").or(self.number("ppn")).unwrap_or(1)
    }
}

/// Writes a term of `count` chunks with `ours`, and with those of the script's `own` items that have other names.
pub(crate) fn term(count: u64, own: &[String], ours: Vec<String>) -> String {
    let kept = own.iter().filter(|own| ours.iter().all(|item| name_of(item) != name_of(own)));
    let mut items: Vec<_> = ours.iter().chain(kept).map(String::as_str).collect();
    // Torque's manual has these two before the properties.
    items.sort_by_key(|item| ["ppn", "gpus"].iter().position(|name| *name == name_of(item)).unwrap_or(2));
    items.iter().fold(count.to_string(), |term, item| format!("{term}:{item}"))
}
