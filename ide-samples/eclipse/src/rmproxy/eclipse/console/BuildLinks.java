package rmproxy.eclipse.console;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.eclipse.debug.ui.console.FileLink;
import org.eclipse.debug.ui.console.IConsole;
import org.eclipse.debug.ui.console.IConsoleLineTracker;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.jface.text.BadLocationException;
import org.eclipse.jface.text.IRegion;
import org.eclipse.ui.console.IHyperlink;
import rmproxy.eclipse.project.Editors;
import rmproxy.eclipse.ui.Ui;

/**
 * Makes links of the places in a project's build output. Which file a link leads to is decided at the click, since the
 * daemon tells only at the build's end.
 */
public final class BuildLinks implements IConsoleLineTracker {
    /** As in {@code heat.c:41:9}, or {@code heat.f90(41)} from Intel's compilers. */
    private static final Pattern PLACE = Pattern.compile(
            "(?<![^\\s\\[(\"])([^\\s:\\[(\"]*(?:\\.[A-Za-z][\\w+]*|[Mm]akefile))(?::(\\d{1,9})(?::\\d+)?|\\((\\d{1,9})\\))");
    private static final int LONGEST_LINE = 2000;

    private IConsole console;

    private record Link(BuildProcess build, String path, int line, String text) implements IHyperlink {
        @Override
        public void linkActivated() {
            build.problems().flatMap(problems -> problems.locate(path, line, text)).ifPresentOrElse(
                    file -> new FileLink(file, Editors.idFor(file), -1, -1, line).linkActivated(),
                    () -> MessageDialog.openInformation(Ui.shell(), "Open File",
                            Ui.literal("The project has no file " + path)));
        }

        @Override
        public void linkEntered() {
            // The console underlines it.
        }

        @Override
        public void linkExited() {
            // As above.
        }
    }

    @Override
    public void init(IConsole owner) {
        console = owner;
    }

    @Override
    public void lineAppended(IRegion line) {
        if (!(console.getProcess() instanceof BuildProcess build) || build.problems().isEmpty()) {
            return;
        }
        try {
            String text = console.getDocument().get(line.getOffset(), Math.min(line.getLength(), LONGEST_LINE));
            for (Matcher place = PLACE.matcher(text); place.find();) {
                int number = Integer.parseInt(place.group(place.group(2) != null ? 2 : 3));
                IHyperlink link = new Link(build, place.group(1), number, text);
                console.addLink(link, line.getOffset() + place.start(), place.end() - place.start());
            }
        } catch (BadLocationException trimmed) {
            // The console has dropped the line already.
        }
    }

    @Override
    public void dispose() {
        // It holds nothing of its own.
    }
}
