package rmproxy.eclipse.test;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.CTabFolder;
import org.eclipse.swt.custom.CTabItem;
import org.eclipse.swt.custom.StyledText;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Display;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Item;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Menu;
import org.eclipse.swt.widgets.MenuItem;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Table;
import org.eclipse.swt.widgets.TableItem;
import org.eclipse.swt.widgets.Text;
import org.eclipse.swt.widgets.ToolBar;
import org.eclipse.swt.widgets.ToolItem;
import org.eclipse.swt.widgets.Tree;
import org.eclipse.swt.widgets.TreeItem;
import org.eclipse.swt.widgets.Widget;
import org.eclipse.ui.IWorkbenchWindow;
import org.eclipse.ui.PlatformUI;

/** Finds and works widgets by their labels. Whatever looks for something waits for it. */
final class Screen {
    private static final Duration PATIENCE = Duration.ofSeconds(Long.parseLong(System.getenv("TEST_PATIENCE")));
    private static final Display DISPLAY = PlatformUI.getWorkbench().getDisplay();

    private static volatile AssertionError aborted;

    interface Act {
        void run() throws Exception;
    }

    private Screen() {
    }

    /** Fails the test at its next look at the screen. */
    static void abort(AssertionError cause) {
        aborted = cause;
    }

    static <T> T get(Callable<T> query) throws Exception {
        if (aborted != null) {
            throw aborted;
        }
        return DISPLAY.syncCall(query::call);
    }

    static void run(Act act) throws Exception {
        get(() -> {
            act.run();
            return null;
        });
    }

    /** For what may open a dialog. It returns once the act is over or its dialog is up. */
    static void post(Runnable act) {
        DISPLAY.asyncExec(act);
        DISPLAY.syncExec(() -> {
        });
    }

    static <T> T find(String what, Callable<Optional<T>> query) throws Exception {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (Instant.now().isBefore(deadline)) {
            Optional<T> found = get(query);
            if (found.isPresent()) {
                return found.get();
            }
            Thread.sleep(50);
        }
        throw new AssertionError("waited in vain for " + what);
    }

    static void until(String what, Callable<Boolean> condition) throws Exception {
        find(what, () -> Optional.of(condition.call()).filter(met -> met));
    }

    /** Waits off the UI thread, for what is not on the screen. */
    static void await(String what, Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (!condition.call()) {
            if (Instant.now().isAfter(deadline)) {
                throw new AssertionError("waited in vain for " + what);
            }
            Thread.sleep(200);
        }
    }

    static void same(Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new AssertionError("expected <" + expected + "> but found <" + actual + ">");
        }
    }

    static IWorkbenchWindow window() {
        return PlatformUI.getWorkbench().getWorkbenchWindows()[0];
    }

    static Shell main() throws Exception {
        return get(() -> window().getShell());
    }

    static Shell shell(String title) throws Exception {
        return find("the window " + title, () -> Stream.of(DISPLAY.getShells())
                .filter(shell -> shell.isVisible() && shell.getText().startsWith(title)).findFirst());
    }

    static <T> Stream<T> all(Control root, Class<T> type) {
        Stream<T> below = root instanceof Composite parent
                ? Stream.of(parent.getChildren()).filter(Control::isVisible).flatMap(child -> all(child, type))
                : Stream.empty();
        return type.isInstance(root) ? Stream.concat(Stream.of(type.cast(root)), below) : below;
    }

    static String text(Widget widget) {
        if (widget instanceof Label label) {
            return label.getText().replaceAll("&(.)", "$1");
        } else if (widget instanceof Button button) {
            return button.getText().replace("&", "");
        } else if (widget instanceof Text field) {
            return field.getText();
        } else if (widget instanceof Combo combo) {
            return combo.getText();
        } else if (widget instanceof StyledText styled) {
            return styled.getText();
        } else if (widget instanceof Table table) {
            return Stream.of(table.getItems()).map(Screen::text).collect(Collectors.joining("\n"));
        } else if (widget instanceof TableItem row) {
            return IntStream.range(0, row.getParent().getColumnCount()).mapToObj(row::getText)
                    .collect(Collectors.joining("|"));
        } else if (widget instanceof Tree tree) {
            return rows(tree.getItems()).map(Screen::text).collect(Collectors.joining("\n"));
        } else if (widget instanceof TreeItem row) {
            return IntStream.range(0, Math.max(row.getParent().getColumnCount(), 1)).mapToObj(row::getText)
                    .collect(Collectors.joining("|"));
        }
        return widget instanceof Item item ? item.getText().replace("&", "") : "";
    }

    /** The items, each followed by what is unfolded below it. */
    static Stream<TreeItem> rows(TreeItem[] items) {
        return Stream.of(items).flatMap(
                item -> Stream.concat(Stream.of(item), item.getExpanded() ? rows(item.getItems()) : Stream.empty()));
    }

    static void sees(Control root, String words) throws Exception {
        until("the words: " + words, () -> all(root, Control.class).anyMatch(it -> text(it).contains(words)));
    }

    /** The control after a label. */
    static Control field(Shell shell, String label) throws Exception {
        return find("the field " + label, () -> all(shell, Label.class).filter(it -> text(it).equals(label)).findFirst()
                .map(it -> {
                    List<Control> siblings = List.of(it.getParent().getChildren());
                    return siblings.get(siblings.indexOf(it) + 1);
                }));
    }

    static void type(Shell shell, String label, String value) throws Exception {
        Control field = field(shell, label);
        run(() -> {
            if (field instanceof Combo combo) {
                combo.setText(value);
            } else {
                ((Text) field).setText(value);
            }
        });
    }

    static void offers(Shell shell, String label, String... choices) throws Exception {
        var combo = (Combo) field(shell, label);
        until(label + " to offer " + List.of(choices), () -> List.of(combo.getItems()).containsAll(List.of(choices)));
    }

    static void choose(Shell shell, String label, String choice) throws Exception {
        offers(shell, label, choice);
        var combo = (Combo) field(shell, label);
        run(() -> {
            combo.select(combo.indexOf(choice));
            combo.notifyListeners(SWT.Selection, new Event());
        });
    }

    static Button button(Control root, String label, boolean enabled) throws Exception {
        return find("the button " + label + (enabled ? ", enabled" : ", disabled"),
                () -> all(root, Button.class).filter(it -> text(it).equals(label) && it.isEnabled() == enabled)
                        .findFirst());
    }

    static void click(Control root, String label) throws Exception {
        Button button = button(root, label, true);
        post(() -> {
            button.setSelection(true);
            button.notifyListeners(SWT.Selection, new Event());
        });
    }

    static void close(Shell shell, String button) throws Exception {
        click(shell, button);
        until("a window to close after " + button, shell::isDisposed);
    }

    static void tool(String tip) throws Exception {
        ToolItem item = find("the tool " + tip, () -> all(window().getShell(), ToolBar.class)
                .flatMap(bar -> Stream.of(bar.getItems()))
                .filter(it -> it.isEnabled() && Objects.toString(it.getToolTipText()).replace("&", "").startsWith(tip))
                .findFirst());
        post(() -> item.notifyListeners(SWT.Selection, new Event()));
    }

    /** Goes down a path of items, each named by the end of its text. */
    static void menu(Control owner, String... path) throws Exception {
        MenuItem item = find("the menu item " + List.of(path), () -> {
            Optional<MenuItem> found = Optional.empty();
            Menu menu = owner.getMenu();
            for (int depth = 0; depth < path.length && menu != null; depth++) {
                String label = path[depth];
                menu.notifyListeners(SWT.Show, new Event());
                found = Stream.of(menu.getItems()).filter(it -> it.isEnabled() && text(it).endsWith(label)).findFirst();
                menu = found.map(MenuItem::getMenu).orElse(null);
            }
            return found;
        });
        post(() -> item.notifyListeners(SWT.Selection, new Event()));
    }

    static void tab(Shell shell, String name) throws Exception {
        CTabItem tab = find("the tab " + name, () -> all(shell, CTabFolder.class)
                .flatMap(folder -> Stream.of(folder.getItems())).filter(it -> text(it).equals(name)).findFirst());
        run(() -> {
            tab.getParent().setSelection(tab);
            var event = new Event();
            event.item = tab;
            tab.getParent().notifyListeners(SWT.Selection, event);
        });
    }

    /** Selects the row of a table or a tree whose cells, joined by bars, contain {@code cells}. */
    static Control select(Control root, String cells) throws Exception {
        return find("the row " + cells, () -> Stream
                .<Item>concat(all(root, Table.class).flatMap(table -> Stream.of(table.getItems())),
                        all(root, Tree.class).flatMap(tree -> rows(tree.getItems())))
                .filter(row -> text(row).contains(cells)).findFirst().map(Screen::select));
    }

    private static Control select(Item row) {
        Control owner;
        if (row instanceof TreeItem item) {
            item.getParent().setSelection(item);
            owner = item.getParent();
        } else {
            ((TableItem) row).getParent().setSelection((TableItem) row);
            owner = ((TableItem) row).getParent();
        }
        var event = new Event();
        event.item = row;
        owner.notifyListeners(SWT.Selection, event);
        return owner;
    }

    /** Chooses from the context menu of a row of the Jobs view, such as {@code "|heat|running|"}. */
    static void onJob(String cells, String... path) throws Exception {
        run(() -> window().getActivePage().showView("rmproxy.eclipse.jobs"));
        menu(select(main(), cells), path);
    }

    /** The innermost first, as with Escape. */
    static void closeDialogs() {
        List<Shell> open = DISPLAY.syncCall(() -> Stream.of(DISPLAY.getShells())
                .filter(shell -> shell.isVisible() && shell != window().getShell()).toList());
        for (int index = open.size() - 1; index >= 0; index--) {
            Shell shell = open.get(index);
            post(() -> {
                if (!shell.isDisposed()) {
                    shell.close();
                }
            });
        }
    }

    /** Real pointer and key events, for what the toolkit does by itself. */
    static void xdotool(String... words) throws Exception {
        Site.command(Stream.concat(Stream.of("xdotool"), Stream.of(words)).toArray(String[]::new));
    }

    static boolean isOpen(String title) {
        return Stream.of(DISPLAY.getShells()).anyMatch(shell -> shell.isVisible() && shell.getText().startsWith(title));
    }

    static String describe() {
        return DISPLAY.syncCall(() -> Stream.of(DISPLAY.getShells()).filter(Shell::isVisible)
                .map(shell -> "== " + shell.getText() + "\n" + all(shell, Control.class).map(Screen::text)
                        .filter(text -> !text.isBlank() && text.length() < 1500).collect(Collectors.joining(" ~ ")))
                .collect(Collectors.joining("\n")));
    }

    static void shoot(String name) {
        try {
            // Nothing tells when GTK's animations are over, and no assertion depends on it.
            Thread.sleep(600);
            Site.command("import", "-window", "root", System.getenv("TEST_SCREENSHOTS") + "/" + name + ".png");
        } catch (IOException | InterruptedException error) {
            throw new AssertionError(error);
        }
    }
}
