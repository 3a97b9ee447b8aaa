package rmproxy.eclipse.ui;

import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.jface.action.LegacyActionTools;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.ScrolledComposite;
import org.eclipse.swt.layout.GridData;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Widget;
import org.eclipse.ui.IWorkbench;
import org.eclipse.ui.IWorkbenchWindow;
import org.eclipse.ui.PartInitException;
import org.eclipse.ui.PlatformUI;
import rmproxy.eclipse.link.Connections;

/** The way onto the UI thread, and the widgets that several pages share. */
public final class Ui {
    private static final int COALESCE_MILLIS = 100;
    private static final int SCROLL_PIXELS = 12;
    private static final DateTimeFormatter TIME =
            DateTimeFormatter.ofPattern("MMM d HH:mm").withZone(ZoneId.systemDefault());

    private Ui() {
    }

    public static void later(Runnable work) {
        if (PlatformUI.isWorkbenchRunning() && !PlatformUI.getWorkbench().isClosing()) {
            PlatformUI.getWorkbench().getDisplay().asyncExec(work);
        }
    }

    /** Does nothing if {@code owner} is gone by then. */
    public static void later(Widget owner, Runnable work) {
        later(() -> {
            if (!owner.isDisposed()) {
                work.run();
            }
        });
    }

    /** Runs {@code update} after changes to the connections, once for a burst of them, while {@code owner} lives. */
    public static void onChange(Control owner, Runnable update) {
        var pending = new AtomicBoolean();
        Runnable listener = () -> {
            if (!pending.getAndSet(true)) {
                later(owner, () -> owner.getDisplay().timerExec(COALESCE_MILLIS, () -> {
                    pending.set(false);
                    if (!owner.isDisposed()) {
                        update.run();
                    }
                }));
            }
        };
        Connections.addListener(listener);
        owner.addDisposeListener(event -> Connections.removeListener(listener));
    }

    public static void every(Control owner, int millis, Runnable tick) {
        owner.getDisplay().timerExec(millis, () -> {
            if (!owner.isDisposed()) {
                tick.run();
                every(owner, millis, tick);
            }
        });
    }

    /** The parent for a dialog that may have to open over another. */
    public static Shell shell() {
        return PlatformUI.getWorkbench().getModalDialogShellProvider().getShell();
    }

    public static void showError(String title, IStatus status) {
        later(() -> MessageDialog.openError(shell(), title, literal(status.getMessage())));
    }

    /** Labels and tool tips take a single ampersand for a mnemonic. */
    public static String literal(String text) {
        return LegacyActionTools.escapeMnemonics(text);
    }

    public static Label label(Composite parent, String text) {
        var label = new Label(parent, SWT.NONE);
        label.setText(text);
        return label;
    }

    public static Button button(Composite parent, int style, String text, Runnable action) {
        var button = new Button(parent, style);
        button.setText(text);
        button.addListener(SWT.Selection, event -> action.run());
        return button;
    }

    /** The mouse wheel scrolls the page under it, and never changes the choice. */
    public static Combo combo(Composite parent, int style) {
        var combo = new Combo(parent, style);
        combo.addListener(SWT.MouseVerticalWheel, event -> {
            event.doit = false;
            for (Composite above = parent; above != null && !(above instanceof Shell); above = above.getParent()) {
                if (above instanceof ScrolledComposite page) {
                    page.setOrigin(page.getOrigin().x, page.getOrigin().y - event.count * SCROLL_PIXELS);
                    return;
                }
            }
        });
        return combo;
    }

    /** Lets a control take the width that is left, without asking for the width of its text. */
    public static <T extends Control> T wide(T control, int columns) {
        GridDataFactory.fillDefaults().align(SWT.FILL, SWT.CENTER).grab(true, false).span(columns, 1)
                .hint(100, SWT.DEFAULT).applyTo(control);
        return control;
    }

    /** Leaves the list alone if it is the same, since it may be open. */
    public static void offer(Combo combo, List<String> choices) {
        if (!List.of(combo.getItems()).equals(choices)) {
            String text = combo.getText();
            combo.setItems(choices.toArray(String[]::new));
            combo.setText(text);
        }
    }

    public static void show(Control control, boolean visible) {
        control.setVisible(visible);
        ((GridData) control.getLayoutData()).exclude = !visible;
    }

    /** A time of the protocol, such as Mar 2 14:05 in the laptop's zone. Null stays null. */
    public static String time(String instant) {
        return instant == null ? null : TIME.format(Instant.parse(instant));
    }

    /** Brings up a view of the plug-in. */
    public static <T> Optional<T> showView(String id, Class<T> type) {
        IWorkbench workbench = PlatformUI.getWorkbench();
        IWorkbenchWindow window =
                Objects.requireNonNullElse(workbench.getActiveWorkbenchWindow(), workbench.getWorkbenchWindows()[0]);
        try {
            return Optional.of(window.getActivePage().showView(id)).filter(type::isInstance).map(type::cast);
        } catch (PartInitException error) {
            showError("Show View", error.getStatus());
            return Optional.empty();
        }
    }

    /** A command as one would type it. */
    public static String commandLine(List<String> words) {
        return words.stream()
                .map(word -> word.matches("[\\w@%+=:,./-]+") ? word : "'" + word.replace("'", "'\\''") + "'")
                .collect(Collectors.joining(" "));
    }

    /** Such as 512 B or 1.5 GiB. */
    public static String bytes(long count) {
        int power = count < 1024 ? 0 : (63 - Long.numberOfLeadingZeros(count)) / 10;
        return power == 0
                ? count + " B"
                : String.format(Locale.ROOT, "%.1f %ciB", count / Math.pow(1024, power), " KMGTPE".charAt(power));
    }

    /** Such as 1:05:09 or 2d 0:30:00. */
    public static String clock(Duration time) {
        Duration shown = time.isNegative() ? Duration.ZERO : time;
        return (shown.toDays() > 0 ? shown.toDays() + "d " : "")
                + "%d:%02d:%02d".formatted(shown.toHoursPart(), shown.toMinutesPart(), shown.toSecondsPart());
    }
}
