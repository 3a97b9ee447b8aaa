//! The nodes that a job's `node_list` names: `a,b`, Slurm's `n[01-03,7]`, and a BlueGene's `bgp[010x021]`.

use rmproxy_protocol::Node;
use std::collections::HashMap;

/// More than any machine has. It bounds the work for a range that is nonsense.
const MOST_NODES: usize = 200_000;

/// Finds nodes by name. Schedulers give a host's domain in one listing and not in the next.
pub struct NodeFinder(HashMap<String, usize>);

impl NodeFinder {
    pub fn new(nodes: &[Node]) -> Self {
        let named = || nodes.iter().enumerate().map(|(position, node)| (node.name.as_str(), position));
        let short = named().map(|(name, position)| (without_domain(name), position));
        Self(short.chain(named()).map(|(name, position)| (name.to_owned(), position)).collect())
    }

    /// The positions of the listed nodes, each once.
    pub fn find(&self, node_list: &str) -> Vec<usize> {
        let position = |name: &str| self.0.get(name).or_else(|| self.0.get(without_domain(name))).copied();
        let mut found = Vec::new();
        for term in terms(node_list) {
            let before = found.len();
            found.extend(expand(term).unwrap_or_default().iter().filter_map(|name| position(name)));
            // A part of a midplane is written as the midplane, then the part in brackets.
            if found.len() == before {
                found.extend(term.split('[').next().and_then(position));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// The names in a list such as `a,f[0-3]`. `None` if a range is nonsense.
pub(crate) fn names(list: &str) -> Option<Vec<String>> {
    if !list.contains(['[', ',']) {
        return Some(vec![list.into()]);
    }
    let mut names = Vec::new();
    for term in terms(list).filter(|term| !term.is_empty()) {
        names.extend(expand(term).filter(|found| (1..=MOST_NODES - names.len()).contains(&found.len()))?);
    }
    Some(names)
}

pub(crate) fn without_domain(name: &str) -> &str {
    name.split_once('.').filter(|(host, _)| host.parse::<u8>().is_err()).map_or(name, |(host, _)| host)
}

/// Splits at the commas that are outside brackets.
fn terms(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    list.split(move |c: char| {
        is_inside = c == '[' || (is_inside && c != ']');
        (c == ',' || c.is_whitespace()) && !is_inside
    })
}

fn expand(term: &str) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    for piece in term.split(']') {
        let (stem, ranges) = piece.split_once('[').unwrap_or((piece, ""));
        let mut endings = Vec::new();
        for range in ranges.split(',') {
            endings.extend(members(range)?);
            (endings.len() <= MOST_NODES).then_some(())?;
        }
        names = product(&names, stem, &endings)?;
    }
    Some(names)
}

fn members(range: &str) -> Option<Vec<String>> {
    if let Some((low, high)) = range.split_once('-') {
        let (width, numbers) = (low.len().min(32), low.parse::<u64>().ok()?..=high.parse().ok()?);
        return Some(numbers.take(MOST_NODES).map(|number| format!("{number:0width$}")).collect());
    }
    // Two corners of a box, with a digit in base 36 for each dimension.
    let Some((low, high)) = range.split_once('x') else { return Some(vec![range.into()]) };
    low.chars().zip(high.chars()).try_fold(vec![String::new()], |corners, (low, high)| {
        let side = (low.to_digit(36)?..=high.to_digit(36)?).filter_map(|digit| char::from_digit(digit, 36));
        product(&corners, "", &side.map(|digit| digit.to_ascii_uppercase().into()).collect::<Vec<_>>())
    })
}

fn product(starts: &[String], middle: &str, endings: &[String]) -> Option<Vec<String>> {
    let names = starts.iter().flat_map(|start| endings.iter().map(move |ending| format!("{start}{middle}{ending}")));
    (starts.len().saturating_mul(endings.len()) <= MOST_NODES).then(|| names.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(names: &str, list: &str) -> String {
        let nodes: Vec<_> = names.split(' ').map(|name| Node { name: name.into(), ..Node::default() }).collect();
        NodeFinder::new(&nodes).find(list).into_iter().map(|at| &*nodes[at].name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_notation_gives_the_nodes() {
        assert_eq!(find("n1 n2 n3 n4 n10", "n[1-2,10],n4"), "n1 n2 n4 n10");
        assert_eq!(find("r1n08 r1n09 r1n10 r2n09 r2n11", "r[1-2]n[09-10]"), "r1n09 r1n10 r2n09");
        assert_eq!(find("a.site b c 10.0.0.1 10.0.0.2", "a,b.site,b,10.0.0.1"), "a.site b 10.0.0.1");
        let midplanes = "bgp000 bgp001 bgp010 bgp011 bgp020 bgp021 bgp030";
        assert_eq!(find(midplanes, "bgp[010x021]"), "bgp010 bgp011 bgp020 bgp021");
        assert_eq!(find(midplanes, "bgp000[4-7]"), "bgp000");
        assert_eq!(find("bgq0000 bgq0001", "bgq0000[10000x13331]"), "bgq0000");
    }

    #[test]
    fn nonsense_names_no_node() {
        assert_eq!(find("n1", "m[1-999][1-999][1-999],m[000000000xZZZZZZZZZ]"), "");
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let list: String =
                (0..12).filter_map(|_| random.choice(["m", "[", "]", "-", ",", "x", ".", "0", "9", "é"])).collect();
            assert_eq!(find("n1", &list), "", "{list}");
        }
    }
}
