package rmproxy.eclipse.debug;

import java.util.List;
import java.util.Optional;
import org.eclipse.core.commands.AbstractHandler;
import org.eclipse.core.commands.ExecutionEvent;
import org.eclipse.core.commands.ExecutionException;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.jface.text.source.IVerticalRulerInfo;
import org.eclipse.ui.handlers.HandlerUtil;
import org.eclipse.ui.texteditor.ITextEditor;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.FieldsDialog;
import rmproxy.eclipse.ui.FieldsDialog.Field;

/** The debugger's commands of plugin.xml, in the menus of the ruler and of the Debug and Breakpoints views. */
public final class DebugCommands extends AbstractHandler {
    private static final String RANKS = "(\\d{1,9}(-\\d{1,9})?(,\\d{1,9}(-\\d{1,9})?)*)?";
    private static final String RANKS_HINT = "such as 2 or 0-3,8; empty for all";

    @Override
    public Object execute(ExecutionEvent event) throws ExecutionException {
        String id = event.getCommand().getId();
        Object selected = HandlerUtil.getCurrentStructuredSelection(event).getFirstElement();
        try {
            switch (id.substring(id.lastIndexOf('.') + 1)) {
                case "toggleBreakpoint" -> onRuler(event, BreakpointToggler::toggle);
                case "editBreakpointHere" -> onRuler(event, DebugCommands::editAt);
                case "editBreakpoint" -> {
                    if (selected instanceof RankBreakpoint breakpoint) {
                        edit(Optional.of(breakpoint), () -> breakpoint);
                    }
                }
                case "chooseRanks" -> {
                    if (selected instanceof RankElement element) {
                        chooseRanks(element);
                    }
                }
                default -> throw new ExecutionException("there is no command " + id);
            }
        } catch (CoreException error) {
            throw new ExecutionException(error.getMessage(), error);
        }
        return null;
    }

    private interface AtLine {
        void run(ITextEditor editor, int line) throws CoreException;
    }

    private interface Maker {
        RankBreakpoint make() throws CoreException;
    }

    private static void onRuler(ExecutionEvent event, AtLine work) throws CoreException {
        if (HandlerUtil.getActiveEditor(event) instanceof ITextEditor editor
                && BreakpointToggler.sourceOf(editor).isPresent()) {
            int line = editor.getAdapter(IVerticalRulerInfo.class).getLineOfLastMouseButtonActivity() + 1;
            if (line > 0) {
                work.run(editor, line);
            }
        }
    }

    private static void editAt(ITextEditor editor, int line) throws CoreException {
        edit(BreakpointToggler.at(editor, line).stream().filter(RankBreakpoint.class::isInstance)
                .map(RankBreakpoint.class::cast).findFirst(),
                () -> RankBreakpoint.add(BreakpointToggler.sourceOf(editor).orElseThrow(), line));
    }

    /** A breakpoint that is not there yet is made only after OK. */
    private static void edit(Optional<RankBreakpoint> known, Maker maker) throws CoreException {
        var condition = new Field("Condition", known.map(it -> it.text(RankBreakpoint.CONDITION)).orElse(""), ".*",
                "such as step == 100; empty for always");
        var ranks = new Field("Ranks", known.map(it -> it.text(RankBreakpoint.RANKS)).orElse(""), RANKS, RANKS_HINT);
        var answers = FieldsDialog.ask("Breakpoint Condition", "Write the condition in the program's language.",
                List.of(condition, ranks));
        if (answers.isPresent()) {
            (known.isPresent() ? known.get() : maker.make()).restrict(answers.get().get(condition.label()),
                    answers.get().get(ranks.label()));
        }
    }

    private static void chooseRanks(RankElement selected) {
        String title = "Choose Ranks to Step";
        RankElement place = selected instanceof RankFrame frame ? frame.getThread() : selected;
        var ranks = new Field("Ranks", place instanceof RankGroup group ? group.ranks() : "", RANKS, RANKS_HINT);
        FieldsDialog.ask(title, "These ranks get entries of their own, and Resume and the steps move only them.",
                List.of(ranks)).map(answers -> answers.get(ranks.label()))
                .ifPresent(text -> Background.start(title,
                        () -> selected.target().adapter.call("focus", "ranks", text.isEmpty() ? null : text)));
    }
}
