package rmproxy.eclipse.inside;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import org.eclipse.core.runtime.Platform;
import org.eclipse.jface.action.Action;
import org.eclipse.jface.action.MenuManager;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.swt.SWT;
import org.eclipse.swt.browser.Browser;
import org.eclipse.swt.browser.BrowserFunction;
import org.eclipse.swt.browser.ProgressListener;
import org.eclipse.swt.dnd.Clipboard;
import org.eclipse.swt.dnd.TextTransfer;
import org.eclipse.swt.dnd.Transfer;
import org.eclipse.swt.graphics.FontData;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Display;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Channel;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Ui;

/** A terminal's screen and keyboard: xterm.js in SWT's browser. */
final class TerminalPage implements Channel.Output {
    /** Hears the user, on the UI thread. The first call is {@code resized}, when the page is ready. */
    interface Listener {
        void typed(byte[] bytes);

        void resized(int rows, int columns);
    }

    private static final List<String> FILES = List.of("xterm.css", "xterm.js", "addon-fit.js");

    private final Browser browser;
    private final Semaphore shown = new Semaphore(0);
    private boolean isStarted;

    /** Throws {@link org.eclipse.swt.SWTError} where SWT finds no browser. */
    TerminalPage(Composite parent, Listener listener) throws IOException {
        String page = read("terminal.html");
        for (String file : FILES) {
            page = page.replace("/*{" + file + "}*/", read(file));
        }
        // The default on Windows is Internet Explorer, which cannot run xterm.js.
        browser = new Browser(parent, Platform.getOS().equals(Platform.OS_WIN32) ? SWT.EDGE : SWT.NONE);
        browser.addProgressListener(
                ProgressListener.completedAdapter(event -> Ui.later(browser, () -> start(listener))));
        // Tab and Escape belong to the program.
        browser.addTraverseListener(event -> event.doit = false);
        browser.addDisposeListener(event -> shown.release(Integer.MAX_VALUE / 2));
        var menu = new MenuManager();
        menu.add(action("Copy\tCtrl+Shift+C", this::copy));
        menu.add(action("Paste\tCtrl+Shift+V", this::paste));
        browser.setMenu(menu.createContextMenu(browser));
        browser.setText(page);
    }

    void focus() {
        browser.setFocus();
    }

    /** Returns when the bytes are on the screen. */
    @Override
    public void write(byte[] bytes) throws InterruptedException {
        Ui.later(browser, () -> call("show", bytes));
        shown.acquire();
    }

    /** Writes a line of the plug-in's own. */
    void remark(String line) throws InterruptedException {
        String plain = line.replaceAll("\\p{Cc}", " ");
        write(("\r\n\033[0;1mrmproxy: " + plain + "\033[0m\r\n").getBytes(StandardCharsets.UTF_8));
    }

    private static String read(String name) throws IOException {
        URL entry = Platform.getBundle(Plugin.ID).getEntry("web/" + name);
        if (entry == null) {
            throw new IOException("this build of the plug-in lacks " + name);
        }
        try (InputStream contents = entry.openStream()) {
            return new String(contents.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    private void start(Listener listener) {
        // Some browsers also tell of the empty page that they begin with.
        if (isStarted || !Boolean.TRUE.equals(browser.evaluate("return typeof start === 'function'"))) {
            return;
        }
        isStarted = true;
        provide("eclipseType", words -> listener.typed(Base64.getDecoder().decode((String) words[0])));
        provide("eclipseResize",
                words -> listener.resized(((Number) words[0]).intValue(), ((Number) words[1]).intValue()));
        provide("eclipseShown", words -> shown.release());
        // The page waits for this function's return, and so cannot be called from within it.
        provide("eclipseCommand", words -> Ui.later(browser, words[0].equals("copy") ? this::copy : this::paste));
        browser.execute("start(" + options() + ")");
    }

    private static JsonObject options() {
        FontData font = JFaceResources.getTextFont().getFontData()[0];
        boolean isDark = Display.isSystemDarkTheme();
        String ink = isDark ? "#dddddd" : "#000000";
        JsonObject theme = Json.object("background", isDark ? "#1e1e1e" : "#ffffff", "foreground", ink, "cursor", ink,
                "selectionBackground", "#6699cc80");
        int pixels = Platform.getOS().equals(Platform.OS_MACOSX) ? font.getHeight() : font.getHeight() * 4 / 3;
        return Json.object("fontFamily", "'" + font.getName() + "', monospace", "fontSize", pixels, "theme", theme,
                "minimumContrastRatio", 3);
    }

    private void provide(String name, Consumer<Object[]> work) {
        new BrowserFunction(browser, name) {
            @Override
            public Object function(Object[] arguments) {
                work.accept(arguments);
                return null;
            }
        };
    }

    private void call(String function, byte[] bytes) {
        browser.execute(function + "('" + Base64.getEncoder().encodeToString(bytes) + "')");
    }

    private static Action action(String text, Runnable work) {
        return new Action(text) {
            @Override
            public void run() {
                work.run();
            }
        };
    }

    private void copy() {
        if (browser.evaluate("return terminal.getSelection()") instanceof String text && !text.isEmpty()) {
            var clipboard = new Clipboard(browser.getDisplay());
            clipboard.setContents(new Object[]{text}, new Transfer[]{TextTransfer.getInstance()});
            clipboard.dispose();
        }
    }

    private void paste() {
        var clipboard = new Clipboard(browser.getDisplay());
        if (clipboard.getContents(TextTransfer.getInstance()) instanceof String text) {
            call("paste", text.getBytes(StandardCharsets.UTF_8));
        }
        clipboard.dispose();
    }
}
