//! Turns symbols into the names that their authors wrote.

use cpp_demangle::{DemangleOptions, Symbol};
use std::path::{Component, Path, PathBuf};

/// A template's arguments are kept up to this length.
const LONGEST_ARGUMENTS: usize = 32;
const LONGEST_NAME: usize = 300;

/// `is_fortran` says that a last underscore is the compiler's.
pub(super) fn readable(symbol: &str, is_fortran: bool) -> String {
    // After a dot comes what the optimiser made of the function, as in `.isra.0` and `.cold`.
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let (name, suffix) = symbol.split_once('.').filter(|(name, _)| !name.is_empty()).unwrap_or((symbol, ""));
    let of_rust = || addr2line::demangle(symbol, gimli::DW_LANG_Rust).filter(|_| is_rust(symbol));
    let name = of_rust().or_else(|| of_cpp(name)).or_else(|| of_module(name)).unwrap_or_else(|| {
        name.strip_suffix('_').filter(|name| is_fortran && !name.ends_with('_')).unwrap_or(name).into()
    });
    let region = suffix.find("_omp_fn").map(|start| format!(".{}", &suffix[start..])).unwrap_or_default();
    name.chars().take(LONGEST_NAME).chain(region.chars().take(LONGEST_ARGUMENTS)).collect()
}

/// Rust's older symbols are valid C++ too, and end in a hash.
fn is_rust(symbol: &str) -> bool {
    symbol.starts_with("_R") || symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.find('E') == Some(16))
}

fn of_cpp(symbol: &str) -> Option<String> {
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    let name = parsed.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()?;
    Some(shorten_templates(
        &name.replace("[abi:cxx11]", "").replace("__cxx11::", "").replace("(anonymous namespace)::", ""),
    ))
}

/// `<...>` stands for long lists of arguments.
fn shorten_templates(name: &str) -> String {
    let (mut short, mut starts) = (String::new(), Vec::new());
    for c in name.chars() {
        let is_operator = short.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        short.push(c);
        if c == '<' && !is_operator {
            starts.push(short.len());
        } else if let Some(start) = starts.pop_if(|_| c == '>' && !is_operator)
            && short.len() - start > LONGEST_ARGUMENTS
        {
            short.replace_range(start.., "...>");
        }
    }
    short.replace(" >", ">")
}

/// A procedure of a Fortran module, from gfortran, Intel's compilers or flang, as gdb writes it.
fn of_module(symbol: &str) -> Option<String> {
    let of_gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let of_intel = || symbol.strip_suffix('_')?.split_once("_mp_");
    let of_flang = || symbol.strip_prefix("_QM")?.split_once('P');
    of_gnu().or_else(of_intel).or_else(of_flang).map(|(module, procedure)| format!("{module}::{procedure}"))
}

/// Without the `..` that a build in another folder leaves.
pub(super) fn tidy(path: &Path) -> String {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir && tidy.file_name().is_some() { _ = tidy.pop() } else { tidy.push(part) }
    }
    tidy.to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    #[test]
    fn names_are_those_of_the_source() {
        for (symbol, name) in [
            ("exchange.constprop.0.isra.0", "exchange"),
            ("solve._omp_fn.2", "solve._omp_fn.2"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_ZN4heat4GridIdLi3EE4stepEv.cold", "heat::Grid<double, 3>::step"),
            ("_ZNSt6vectorIdSaIdEEixEm", "std::vector<double, std::allocator<double>>::operator[]"),
            ("_ZNSt6vectorIS_IdSaIdEESaIS1_EE5clearEv", "std::vector<...>::clear"),
            ("_ZN4GridlsEi", "Grid::operator<<"),
            ("_ZN4heat4step17h0123456789abcdefE", "heat::step"),
            ("__halo_MOD_exchange", "halo::exchange"),
            ("halo_mp_exchange_", "halo::exchange"),
            ("_QMhaloPexchange", "halo::exchange"),
            ("dgemm_", "dgemm_"),
        ] {
            assert_eq!(readable(symbol, false), name);
        }
        assert_eq!([readable("relax_", true), readable("MAIN__", true)], ["relax", "MAIN__"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_symbol_gives_a_name_of_bounded_length(symbol in "(_Z|__|_R)?(N|I|E|S_|4heat|_MOD_|operator|[<>.@é_]){0,400}") {
            prop_assert!(readable(&symbol, true).chars().count() <= LONGEST_NAME + LONGEST_ARGUMENTS);
            prop_assert!(shorten_templates(&symbol).len() <= symbol.len());
        }
    }
}
