//! The options of qsub under PBS Pro and OpenPBS.

use crate::directive::{
    OptionInfo,
    ValueKind::{Account, None, Other, Path, Queue},
    option,
};

pub(super) const OPTIONS: &[OptionInfo] = &[
    option("-a", Other, "The earliest start, as [[[[CC]YY]MM]DD]hhmm[.SS]"),
    option("-A", Account, "The account that pays for the job"),
    option("-c", Other, "When the job is checkpointed"),
    option("-C", Other, "The prefix of directives"),
    option("-e", Path, "The file for standard error"),
    option("-f", None, "Keeps qsub in the foreground"),
    option("-G", None, "Windows: an interactive job with a GUI"),
    option("-h", None, "Submits the job held"),
    option("-I", None, "Runs an interactive job"),
    option("-j", Other, "Joins the output: oe into standard output, eo into standard error"),
    option("-J", Other, "Runs one copy per index, as in 1-100:2"),
    option("-k", Other, "Keeps output on the node; oed writes it straight to its place"),
    option("-l", Other, "Resources, as in select=2:ncpus=8:mem=16gb,walltime=1:00:00"),
    option("-m", Other, "When to send mail: a (abort), b (begin), e (end) or n"),
    option("-M", Other, "Who gets the mail"),
    option("-N", Other, "The job's name"),
    option("-o", Path, "The file for standard output"),
    option("-p", Other, "The priority, from -1024 to 1023"),
    option("-P", Other, "The job's project"),
    option("-q", Queue, "The queue, as in queue or queue@server"),
    option("-r", Other, "Whether the job may be run again: y or n"),
    option("-R", Other, "Removes output (o) or errors (e) if the job succeeds"),
    option("-S", Path, "The shell that runs the script"),
    option("-u", Other, "The user to run as"),
    option("-v", Other, "Variables for the job, as in A=1,B"),
    option("-V", None, "Passes all variables to the job"),
    option("-W", Other, "Further attributes, as in depend=afterok:123"),
    option("-X", None, "Forwards X11 to an interactive job"),
    option("-z", None, "Does not print the job's id"),
];
