package rmproxy.eclipse.inside;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.eclipse.swt.SWT;
import org.eclipse.swt.SWTError;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Label;
import org.eclipse.ui.IPartListener2;
import org.eclipse.ui.IWorkbenchPage;
import org.eclipse.ui.IWorkbenchPartReference;
import org.eclipse.ui.PartInitException;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.keys.IBindingService;
import org.eclipse.ui.part.ViewPart;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Channel;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Ui;

/** One shell on the cluster. Closing the view ends it. */
public final class TerminalView extends ViewPart implements TerminalPage.Listener {
    private static final String ID = "rmproxy.eclipse.terminal";
    private static final String GONE =
            "the shell is gone: the daemon has ended, the link was down too long, or it leads to another login node";

    /** Where a shell is to run. {@code opening} lacks the terminal's size, and {@code afterwards} runs at its end. */
    record Place(String title, Connection connection, JsonObject opening, Runnable afterwards) {
    }

    /** Input waits here while the program takes none. */
    private final ExecutorService keyboard = Executors.newSingleThreadExecutor();
    private final IPartListener2 keyGrabber = new IPartListener2() {
        @Override
        public void partActivated(IWorkbenchPartReference part) {
            if (part.getPart(false) == TerminalView.this) {
                grabKeys(true);
            }
        }

        @Override
        public void partDeactivated(IWorkbenchPartReference part) {
            if (part.getPart(false) == TerminalView.this) {
                grabKeys(false);
            }
        }
    };
    private Composite parent;
    private Place place;
    private TerminalPage page;
    private Channel channel;
    private boolean hasKeys;
    private boolean hasEnded;

    static void open(Place place) {
        IWorkbenchPage workbench = Places.page();
        try {
            var view = workbench.showView(ID, UUID.randomUUID().toString(), IWorkbenchPage.VIEW_ACTIVATE);
            ((TerminalView) view).start(place);
        } catch (PartInitException error) {
            place.afterwards.run();
            Ui.showError("Open Terminal", error.getStatus());
        }
    }

    @Override
    public void createPartControl(Composite composite) {
        parent = composite;
        say("Open a terminal from the Jobs view, or with Run > On the Cluster.");
    }

    private void clear() {
        for (Control child : parent.getChildren()) {
            child.dispose();
        }
    }

    private void say(String text) {
        clear();
        new Label(parent, SWT.WRAP).setText(Ui.literal(text));
    }

    private void start(Place wanted) {
        place = wanted;
        setPartName(place.title);
        clear();
        try {
            page = new TerminalPage(parent, this);
            getSite().getPage().addPartListener(keyGrabber);
            grabKeys(true);
            Ui.onChange(parent, this::describeLink);
        } catch (IOException missing) {
            fail(missing.getMessage());
        } catch (SWTError noBrowser) {
            fail("Eclipse has no browser to draw it in; install WebKitGTK, or on Windows WebView2");
        }
        parent.layout();
        setFocus();
    }

    private void fail(String reason) {
        say("There is no terminal: " + reason + ".");
        end();
    }

    /** Ctrl+C, Ctrl+W and the like go to the shell, and not to Eclipse's commands. */
    private void grabKeys(boolean isWanted) {
        boolean grabs = isWanted && !hasEnded;
        if (grabs != hasKeys) {
            hasKeys = grabs;
            Optional.ofNullable(PlatformUI.getWorkbench().getService(IBindingService.class))
                    .ifPresent(bindings -> bindings.setKeyFilterEnabled(!grabs));
        }
    }

    private void describeLink() {
        boolean isCurrent = hasEnded || place.connection.state() == Connection.State.CONNECTED;
        setContentDescription(isCurrent ? "" : "The shell runs on. " + place.connection.status());
    }

    @Override
    public void resized(int rows, int columns) {
        if (channel == null) {
            place.opening.getAsJsonObject("program").add("terminal", Json.object("rows", rows, "columns", columns));
            channel = new Channel(place.connection, place.opening);
            Plugin.spawn("terminal " + place.title, this::run);
        } else if (!hasEnded) {
            keyboard.execute(() -> channel.resize(rows, columns));
        }
    }

    @Override
    public void typed(byte[] bytes) {
        if (!hasEnded) {
            keyboard.submit(() -> {
                channel.write(bytes);
                return null;
            });
        }
    }

    private void run() {
        try {
            page.remark(converse());
        } catch (InterruptedException closed) {
            // Nobody is left to tell.
        } finally {
            Ui.later(parent, this::end);
        }
    }

    /** Gives the words for the shell's end. */
    private String converse() throws InterruptedException {
        try {
            Optional<Item> end = channel.run(page);
            return end.flatMap(Item::failure).map(ProxyException::advice).orElse("the shell has ended"
                    + end.map(item -> item.exitCode).map(code -> " with exit code " + code).orElse(""));
        } catch (ProxyException error) {
            return error.is("not_found") && error.getMessage().contains("channel") ? GONE : error.advice();
        } catch (IOException error) {
            return error.toString();
        }
    }

    private void end() {
        if (!hasEnded && place != null) {
            hasEnded = true;
            grabKeys(false);
            keyboard.shutdownNow();
            Optional.ofNullable(channel).ifPresent(Channel::close);
            place.afterwards.run();
            if (!parent.isDisposed()) {
                setPartName("<ended> " + place.title);
                describeLink();
            }
        }
    }

    @Override
    public void setFocus() {
        if (page != null) {
            page.focus();
        } else {
            parent.setFocus();
        }
    }

    @Override
    public void dispose() {
        getSite().getPage().removePartListener(keyGrabber);
        end();
        super.dispose();
    }
}
