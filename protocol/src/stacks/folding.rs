//! Cuts a stack down to the user's code and the calls that it made.

use super::Frame;

/// How the libraries of Open MPI and of MPICH and its relatives begin, with their Fortran and C++ bindings.
const MPI_LIBRARIES: [&str; 6] = ["libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libfmpich"];
const OPENMP_LIBRARIES: [&str; 3] = ["libgomp", "libomp.", "libiomp"];
/// What C, C++ and Fortran programs run on.
const LANGUAGE_LIBRARIES: [&str; 11] = [
    "libc.so",
    "libc-2",
    "libpthread",
    "libm.so",
    "libm-2",
    "ld-linux",
    "[vdso]",
    "libgcc_s",
    "libstdc++",
    "libgfortran",
    "libifcore",
];
/// What calls `main`, or a thread's function.
const STARTERS: [&str; 9] = [
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "start_thread",
    "thread_start",
    "clone",
    "clone3",
    "__clone",
];
/// What Fortran's bindings add to a call's name, in the order in which it is taken off.
const BINDING_SUFFIXES: [&str; 6] = ["_large", "_f08ts", "_f08", "_fts", "_cdesc", "_f"];

/// So many rounds of a recursion are kept.
const KEPT_ROUNDS: usize = 3;
/// The most calls in one round of a recursion that is noticed.
const LONGEST_ROUND: usize = 8;

/// Without the insides of MPI, OpenMP and the languages' libraries, and without what runs before `main`. Frames are innermost first.
///
/// A rank that polls is somewhere else in MPI at each look, so only folded stacks merge.
pub fn fold(mut frames: Vec<Frame>) -> Vec<Frame> {
    drop_starters(&mut frames);
    if !fold_mpi(&mut frames) {
        let insides = frames.iter().take_while(|frame| is_in_runtime(frame)).count();
        if let Some(call) = insides.checked_sub(1) {
            frames.drain(..call);
            frames[0] = Frame { file: None, line: None, inlined: false, ..frames[0].clone() };
        }
    }
    frames
}

/// With one `Frame::OMITTED` for all but the innermost rounds of each recursion, also of functions that call each other.
pub fn fold_recursion(mut frames: &[Frame]) -> Vec<Frame> {
    let mut kept = Vec::new();
    while let Some((first, rest)) = frames.split_first() {
        let recursion = (1..=LONGEST_ROUND).find_map(|length| {
            let round = frames.get(..length)?;
            (frames.chunks(length).take_while(|next| *next == round).count() > KEPT_ROUNDS).then_some(round)
        });
        let Some(round) = recursion else {
            kept.push(first.clone());
            frames = rest;
            continue;
        };
        kept.extend(frames[..round.len() * KEPT_ROUNDS].iter().cloned().chain([Frame::named(Frame::OMITTED)]));
        // The middle of a very deep stack has been left out before.
        frames = &frames[frames.iter().take_while(|it| round.contains(it) || it.function == Frame::OMITTED).count()..];
    }
    kept
}

fn drop_starters(frames: &mut Vec<Frame>) {
    let is_starter = |frame: &Frame| STARTERS.contains(&&*frame.function) || is_in_runtime(frame);
    // In a stripped program, `_start` has no name.
    let first = frames.iter().position(|frame| frame.function.starts_with("__libc_start_"));
    let below = &frames[..first.unwrap_or(frames.len())];
    if let Some(last) = below.iter().rposition(|frame| !is_starter(frame)) {
        frames.truncate(last + 1);
    }
    // gfortran's `main` only calls the program, which it names `MAIN__`.
    if let [.., program, main] = &frames[..]
        && main.function == "main"
        && (program.function == "MAIN__" || main.file.as_deref().is_some_and(is_fortran))
    {
        frames.pop();
    }
}

pub fn is_fortran(file: &str) -> bool {
    let extension = file.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase();
    ["f", "for", "f77", "f90", "f95", "f03", "f08"].contains(&&*extension)
}

/// Whether the stack is inside MPI.
fn fold_mpi(frames: &mut Vec<Frame>) -> bool {
    let is_mpi = |frame: &Frame| mpi_call(frame).is_some() || frame.library.as_deref().is_some_and(is_mpi_library);
    let Some(mut entry) = frames.iter().rposition(is_mpi) else { return false };
    let call = frames[..=entry].iter().rev().find_map(mpi_call);
    // A binding that is linked statically, or a profiler's wrapper.
    while call.is_some() && frames.get(entry + 1).is_some_and(|outer| call_name(&outer.function) == call) {
        entry += 1;
    }
    let mut callers = frames.split_off(entry);
    let library = callers[0].library.clone();
    // MPI may have called the program back, as for a reduction of its own.
    let program = callers.get(1).and_then(|caller| caller.library.as_ref()).filter(|it| Some(*it) != library.as_ref());
    frames.retain(|frame| program.is_some() && frame.library.as_ref() == program && !is_mpi(frame));
    let known = Frame { file: None, line: None, inlined: false, ..callers[0].clone() };
    callers[0] = call.map_or(Frame { offset: None, ..known }, |call| Frame { library, ..Frame::named(call) });
    frames.append(&mut callers);
    true
}

pub fn is_mpi_library(name: &str) -> bool {
    MPI_LIBRARIES.iter().any(|start| name.starts_with(start))
}

pub fn is_openmp_library(name: &str) -> bool {
    OPENMP_LIBRARIES.iter().any(|start| name.starts_with(start))
}

/// Whether the library is a language's or OpenMP's.
pub fn is_runtime_library(name: &str) -> bool {
    is_openmp_library(name) || LANGUAGE_LIBRARIES.iter().any(|start| name.starts_with(start))
}

fn is_in_runtime(frame: &Frame) -> bool {
    frame.library.as_deref().is_some_and(is_runtime_library)
}

/// The call that a frame stands for, by its name in C. A user's own `mpi_setup` is none.
pub fn mpi_call(frame: &Frame) -> Option<String> {
    let name = &frame.function;
    let is_profiling_name = name.starts_with("PMPI_") || name.starts_with("pmpi_");
    let is_from_mpi = frame.library.as_deref().map_or(name.starts_with("MPI_") && frame.file.is_none(), is_mpi_library);
    call_name(name).filter(|_| is_profiling_name || is_from_mpi)
}

/// `MPI_Barrier` for `PMPI_Barrier`, `mpi_barrier_`, `ompi_barrier_f`, `mpi_barrier_f08_` and the like.
fn call_name(symbol: &str) -> Option<String> {
    let lower = symbol.to_ascii_lowercase();
    // Open MPI's `MPI_Finalize` jumps to this, and so has no frame.
    let name = if lower == "ompi_mpi_finalize" { "mpi_finalize" } else { lower.trim_end_matches('_') };
    let of_open_mpi = || name.strip_prefix("ompi_").filter(|name| name.ends_with("_f"));
    let name = ["mpi_", "pmpi_", "pmpir_"].iter().find_map(|prefix| name.strip_prefix(prefix)).or_else(of_open_mpi)?;
    let name = BINDING_SUFFIXES.iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name));
    let (first, rest) = name.split_at_checked(1)?;
    rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| format!("MPI_{}{rest}", first.to_uppercase()))
}
