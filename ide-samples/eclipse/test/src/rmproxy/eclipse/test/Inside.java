package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.await;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.onJob;
import static rmproxy.eclipse.test.Screen.post;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URL;
import java.util.Arrays;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.eclipse.swt.SWT;
import org.eclipse.swt.browser.Browser;
import org.eclipse.swt.dnd.Clipboard;
import org.eclipse.swt.dnd.TextTransfer;
import org.eclipse.swt.dnd.Transfer;
import org.eclipse.swt.graphics.Point;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Menu;
import org.eclipse.swt.widgets.MenuItem;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.ui.IViewReference;

/** Terminals, forwarded ports and Jupyter. */
final class Inside implements Scenario {
    private static final String SCREEN =
            """
                    if (typeof terminal !== 'object') return '';
                    const lines = terminal.buffer.active;
                    return Array.from({length: lines.length}, (_, row) => lines.getLine(row).translateToString(true)).join('\\n');
                    """;
    private static final int PATIENCE_MILLIS = 90_000;

    @Override
    public void play(Tests tests) {
        tests.test("a terminal on the login node takes real keys, and survives a broken link", Inside::loginNode);
        tests.test("a terminal on new nodes gives them back when it is closed", Inside::newNodes);
        tests.test("a job's port is forwarded across a broken link, and a terminal opens in the job", Inside::port);
        tests.test("Jupyter starts on a node, and opens with its token", Inside::jupyter);
    }

    /** Chooses from Run > On the Cluster. */
    static void onCluster(String label) throws Exception {
        MenuItem item = find("the menu item " + label, () -> item(window().getShell().getMenuBar(), "Run")
                .flatMap(it -> item(it.getMenu(), "On the Cluster")).flatMap(it -> item(it.getMenu(), label)));
        post(() -> item.notifyListeners(SWT.Selection, new Event()));
    }

    private static Optional<MenuItem> item(Menu menu, String label) {
        menu.notifyListeners(SWT.Show, new Event());
        return Stream.of(menu.getItems()).filter(it -> it.isEnabled() && Screen.text(it).equals(label)).findFirst();
    }

    private static Browser terminal() throws Exception {
        Browser terminal = find("a terminal", () -> all(window().getShell(), Browser.class).findFirst());
        shows(terminal, "$ ");
        return terminal;
    }

    private static void shows(Browser terminal, String words) throws Exception {
        until("the terminal to show " + words,
                () -> terminal.evaluate(SCREEN) instanceof String text && text.contains(words));
    }

    private static void enter(Browser terminal, String line) throws Exception {
        run(() -> terminal.execute("terminal.input(`" + line + "\\r`)"));
    }

    private static Stream<IViewReference> terminals() {
        return Stream.of(window().getActivePage().getViewReferences())
                .filter(view -> view.getId().startsWith("rmproxy.eclipse.terminal"));
    }

    private static void closeTerminals() throws Exception {
        run(() -> terminals().forEach(window().getActivePage()::hideView));
    }

    private static void loginNode() throws Exception {
        onCluster("Open Terminal on Login Node");
        Browser terminal = terminal();
        enter(terminal, "secret=grüß; echo size $(stty size).");
        shows(terminal, (String) get(() -> terminal.evaluate("return `size ${terminal.rows} ${terminal.cols}.`")));

        enter(terminal,
                "echo gate $((1 + 1)); until test -e terminal-gate; do sleep 0.1; done; seq 30000; echo $secret $((6 * 7))");
        shows(terminal, "gate 2");
        Site.cutLink();
        Site.touch("terminal-gate");
        shows(terminal, "29999\n30000\ngrüß 42");

        // Eclipse has its own commands for these keys.
        enter(terminal, "sh -c 'echo asleep $((2 + 2)); exec sleep 600'");
        shows(terminal, "asleep 4");
        Point middle = get(() -> terminal.toDisplay(100, 20));
        Screen.xdotool("mousemove", Integer.toString(middle.x), Integer.toString(middle.y), "click", "1");
        Screen.xdotool("key", "ctrl+c");
        shows(terminal, "^C\n");
        enter(terminal, "echo code $?");
        shows(terminal, "code 130");
        shoot("terminal");
        copyAndPaste(terminal);
        Screen.xdotool("key", "ctrl+d");
        shows(terminal, "the shell has ended with exit code 0");
        closeTerminals();
    }

    private static void copyAndPaste(Browser terminal) throws Exception {
        var clipboard = get(() -> new Clipboard(terminal.getDisplay()));
        run(() -> terminal.execute("terminal.selectAll()"));
        Screen.xdotool("key", "ctrl+shift+c");
        until("the copy", () -> clipboard.getContents(TextTransfer.getInstance()) instanceof String text
                && text.contains("grüß 42"));
        run(() -> clipboard.setContents(new Object[]{"echo 'süß' $((7 * 8))"},
                new Transfer[]{TextTransfer.getInstance()}));
        Screen.xdotool("key", "ctrl+shift+v");
        shows(terminal, "$((7 * 8))");
        enter(terminal, "");
        shows(terminal, "süß 56\n");
        // A key that comes before the next prompt is lost when the shell takes the terminal back.
        until("the prompt", () -> ((String) terminal.evaluate(SCREEN)).strip().endsWith("$"));
        run(clipboard::dispose);
    }

    private static void newNodes() throws Exception {
        closeTerminals();
        onCluster("Open Terminal on New Nodes…");
        Shell dialog = shell("Open Terminal on New Nodes");
        type(dialog, "Time limit:", "20m");
        close(dialog, "OK");
        Browser terminal = terminal();
        enter(terminal, "echo in $SLURM_JOB_ID.");
        shows(terminal, "in " + Site.slurm("shell", "%i") + ".");
        closeTerminals();
        await("Slurm to have the node back", () -> Site.command("squeue", "--noheader").isEmpty());
    }

    private static void port() throws Exception {
        closeTerminals();
        int port;
        try (var free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        Site.asUser("proxyctl submit --name mirror -- python3 echo-server " + port);
        onJob("|mirror|running|", "Open Terminal in Job");
        Browser terminal = terminal();
        enter(terminal, "echo in $SLURM_JOB_NAME.");
        shows(terminal, "in mirror.");
        await("the server's address",
                () -> Site.asUser("proxyctl logs " + Site.slurm("mirror", "%i")).contains("http"));

        onJob("|mirror|running|", "Open a Port in the Browser…");
        Shell dialog = shell("Open a Port in the Browser");
        Screen.sees(dialog, Integer.toString(port));
        close(dialog, "OK");
        URL url = WebBrowser.next();
        same("127.0.0.1/hello?token=t", url.getHost() + url.getFile());
        echoAcrossBreak(url);
        shoot("port");

        Site.emptyQueue();
        until("the terminal to end with its job",
                () -> terminals().allMatch(it -> it.getPart(false).getTitle().contains("ended")));
        await("the port to close with its job", () -> {
            try {
                new Socket(url.getHost(), url.getPort()).close();
                return false;
            } catch (IOException refused) {
                return true;
            }
        });
        closeTerminals();
    }

    /** More bytes than the windows hold go both ways at once, and the end of the input comes through too. */
    private static void echoAcrossBreak(URL url) throws Exception {
        byte[] sent = new byte[3 << 20];
        new Random(1).nextBytes(sent);
        try (var socket = new Socket(url.getHost(), url.getPort())) {
            socket.setSoTimeout(PATIENCE_MILLIS);
            CompletableFuture<Void> sending = CompletableFuture.runAsync(() -> {
                try {
                    socket.getOutputStream().write(sent);
                    socket.shutdownOutput();
                } catch (IOException error) {
                    throw new AssertionError(error);
                }
            });
            InputStream echo = socket.getInputStream();
            int start = 1 << 18;
            same(true, Arrays.equals(echo.readNBytes(start), Arrays.copyOf(sent, start)));
            Site.cutLink();
            same(true, Arrays.equals(echo.readAllBytes(), Arrays.copyOfRange(sent, start, sent.length)));
            sending.get();
        }
    }

    private static void jupyter() throws Exception {
        onCluster("Start Jupyter on a Node…");
        Shell dialog = shell("Start Jupyter on a Node");
        type(dialog, "Time limit:", "20m");
        close(dialog, "OK");
        URL url = WebBrowser.next();
        same(200, status(new URL(url, "/api/status?" + url.getQuery())));
        same(403, status(new URL(url, "/api/status")));
    }

    private static int status(URL url) throws IOException {
        var request = (HttpURLConnection) url.openConnection();
        request.setReadTimeout(PATIENCE_MILLIS);
        try {
            return request.getResponseCode();
        } finally {
            request.disconnect();
        }
    }
}
