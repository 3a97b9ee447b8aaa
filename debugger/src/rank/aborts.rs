//! Stops a rank at the calls with which a program gives up, as at a crash. They end it without a signal.

use super::Rank;

const ABORT: &str = "the program aborts the job";
const RUNTIME_ERROR: &str = "a Fortran runtime error, which `continue` prints";
const ERROR_STOP: &str = "error stop";

/// Each function, and what it means.
const CALLS: [(&str, &str); 8] = [
    ("MPI_Abort", ABORT),
    ("mpi_abort_", ABORT),
    ("mpi_abort_f08_", ABORT),
    ("_gfortran_runtime_error", RUNTIME_ERROR),
    ("_gfortran_runtime_error_at", RUNTIME_ERROR),
    ("_gfortran_os_error_at", RUNTIME_ERROR),
    ("_gfortran_error_stop_numeric", ERROR_STOP),
    ("_gfortran_error_stop_string", ERROR_STOP),
];

impl Rank {
    /// No library has to be read: a program has a stub for each of these that it calls, and gdb refuses the others.
    pub(super) async fn catch_aborts(&mut self) {
        for (function, meaning) in CALLS {
            if let Ok(reply) = self.link.run(&format!("-break-insert -t --function {function}")).await {
                let number = reply.results.get("bkpt").and_then(|it| it.number::<u32>("number"));
                self.aborts.extend(number.map(|number| (number, meaning)));
            }
        }
    }
}
