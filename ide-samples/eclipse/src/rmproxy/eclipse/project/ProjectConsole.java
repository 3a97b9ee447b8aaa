package rmproxy.eclipse.project;

import java.io.IOException;
import java.util.stream.Stream;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.IConsole;
import org.eclipse.ui.console.IConsoleManager;
import org.eclipse.ui.console.MessageConsole;
import org.eclipse.ui.console.MessageConsoleStream;
import rmproxy.eclipse.Plugin;

/** The console for a project's syncs and fetches that are not part of a launch. */
record ProjectConsole(MessageConsole console) implements Report {
    static synchronized ProjectConsole of(String project) {
        String name = project + " [Synchronized Project]";
        IConsoleManager manager = ConsolePlugin.getDefault().getConsoleManager();
        var console = Stream.of(manager.getConsoles()).filter(it -> it.getName().equals(name))
                .filter(MessageConsole.class::isInstance).map(MessageConsole.class::cast).findFirst()
                .orElseGet(() -> new MessageConsole(name, Plugin.icon("job")));
        manager.addConsoles(new IConsole[]{console});
        return new ProjectConsole(console);
    }

    @Override
    public void say(String message) {
        try (MessageConsoleStream stream = console.newMessageStream()) {
            stream.println(message);
        } catch (IOException closed) {
            // Eclipse is closing.
        }
        // It may share its place with the view in which conflicts are being settled.
        if (Conflicts.open().stream().noneMatch(Conflict::isBlocking)) {
            console.activate();
        }
    }

    @Override
    public void warn(String message) {
        say("warning: " + message);
    }
}
