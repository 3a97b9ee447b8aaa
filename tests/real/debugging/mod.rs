//! Stacks, crashes and the debugger, with real compilers and MPIs.

mod backtrace;
mod backtrace_mpi;
mod dap;
mod desk;
mod session;
mod session_client;
mod session_faults;
mod stacks;
mod stacks_mpi;
mod terminal;
