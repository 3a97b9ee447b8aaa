package rmproxy.eclipse.console;

import rmproxy.eclipse.project.Report;

/** Writes what a sync or a fetch says into a launch's console, with warnings in red. */
record StreamReport(ConsoleStream out, ConsoleStream err) implements Report {
    @Override
    public void say(String message) {
        out.remark(message);
    }

    @Override
    public void warn(String message) {
        err.remark(message);
    }
}
