//! Stacks, crashes and the debugger, with real compilers and MPIs.

mod stacks;
mod stacks_mpi;
