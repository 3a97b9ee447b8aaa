package rmproxy.eclipse.dialog;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.jface.dialogs.Dialog;
import org.eclipse.jface.dialogs.IDialogConstants;
import org.eclipse.jface.dialogs.InputDialog;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import org.eclipse.ui.ISharedImages;
import org.eclipse.ui.PlatformUI;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

/** Chooses a file or a folder on the cluster. */
public final class RemoteBrowser extends Dialog {
    private static final int ENTRIES_SHOWN = 2000;
    /** Each link costs a request, to learn whether it leads to a folder. */
    private static final int LINKS_FOLLOWED = 50;

    private final Connection connection;
    private final boolean wantsFolder;
    private final String start;
    private Listing listing = new Listing("", List.of(), false);
    private Job loading;
    private String chosen;

    private Text location;
    private Columns<Entry> table;
    private Button hidden;
    private Label status;

    private static final class Entry {
        String path;
        String kind;
        long size;

        boolean isFolder() {
            return kind.equals("folder");
        }
    }

    private record Listing(String folder, List<Entry> entries, boolean isCut) {
        String pathOf(String name) {
            return folder.endsWith("/") ? folder + name : folder + "/" + name;
        }
    }

    private RemoteBrowser(Shell parent, Connection connection, boolean wantsFolder, String start) {
        super(parent);
        this.connection = connection;
        this.wantsFolder = wantsFolder;
        this.start = start.strip();
    }

    /** Gives an absolute path. It opens at {@code start}, or the nearest folder above it, or else the home. */
    public static Optional<String> folder(Shell parent, Connection connection, String start) {
        return new RemoteBrowser(parent, connection, true, start).choose();
    }

    /** As {@link #folder}, for a file. */
    public static Optional<String> file(Shell parent, Connection connection, String start) {
        return new RemoteBrowser(parent, connection, false, start).choose();
    }

    private Optional<String> choose() {
        connection.connect();
        open();
        Optional.ofNullable(loading).ifPresent(Job::cancel);
        return Optional.ofNullable(chosen);
    }

    @Override
    protected boolean isResizable() {
        return true;
    }

    @Override
    public void create() {
        super.create();
        getShell().setText("Browse " + connection.endpoint().name());
        load(() -> nearest(start));
    }

    @Override
    protected Control createDialogArea(Composite parent) {
        var area = (Composite) super.createDialogArea(parent);
        var top = Ui.wide(new Composite(area, SWT.NONE), 1);
        GridLayoutFactory.fillDefaults().numColumns(5).applyTo(top);
        Ui.label(top, "&Folder:");
        location = Ui.wide(new Text(top, SWT.BORDER), 1);
        location.addTraverseListener(event -> {
            if (event.detail == SWT.TRAVERSE_RETURN) {
                event.doit = false;
                enter(location.getText().strip());
            }
        });
        location.addModifyListener(event -> enableOk());
        Ui.button(top, SWT.PUSH, "&Up", () -> enter(above(listing.folder)));
        Ui.button(top, SWT.PUSH, "&Home", () -> enter("~/"));
        if (wantsFolder) {
            Ui.button(top, SWT.PUSH, "&New Folder…", this::makeFolder);
        }

        table = new Columns<>(area, SWT.BORDER, Entry.class);
        GridDataFactory.fillDefaults().grab(true, true)
                .hint(convertWidthInCharsToPixels(80), convertHeightInCharsToPixels(18))
                .applyTo(table.viewer().getControl().getParent());
        table.add("Name", 4, entry -> entry.path, entry -> PlatformUI.getWorkbench().getSharedImages()
                .getImage(entry.isFolder() ? ISharedImages.IMG_OBJ_FOLDER : ISharedImages.IMG_OBJ_FILE));
        table.add("Size", 1, entry -> entry.isFolder() ? null : Ui.bytes(entry.size));
        table.viewer().addSelectionChangedListener(event -> enableOk());
        table.viewer().addDoubleClickListener(event -> selected().ifPresent(entry -> {
            if (entry.isFolder()) {
                enter(listing.pathOf(entry.path));
            } else {
                okPressed();
            }
        }));
        hidden = Ui.button(area, SWT.CHECK, "&Show hidden files", this::showEntries);
        status = new Label(area, SWT.WRAP);
        GridDataFactory.fillDefaults().grab(true, false).hint(100, convertHeightInCharsToPixels(2)).applyTo(status);
        return area;
    }

    private Optional<Entry> selected() {
        return table.selection().stream().findFirst();
    }

    private boolean isTyped() {
        return !location.getText().strip().equals(listing.folder);
    }

    private void enableOk() {
        getButton(IDialogConstants.OK_ID).setEnabled(loading == null
                && (isTyped() || selected().isPresent() || wantsFolder && !listing.folder.isEmpty()));
    }

    /** A folder that was typed is shown before it can be chosen. */
    @Override
    protected void okPressed() {
        if (isTyped()) {
            enter(location.getText().strip());
        } else if (!wantsFolder && selected().filter(Entry::isFolder).isPresent()) {
            enter(listing.pathOf(selected().get().path));
        } else {
            chosen = selected().map(entry -> listing.pathOf(entry.path)).orElse(listing.folder);
            super.okPressed();
        }
    }

    private void makeFolder() {
        var question = new InputDialog(getShell(), "New Folder", "Name:", "", name -> name.isBlank() ? "" : null);
        if (!listing.folder.isEmpty() && question.open() == OK) {
            String path = listing.pathOf(question.getValue().strip());
            load(() -> {
                connection.insist("fs.mkdir", Json.object("path", path));
                return list(path);
            });
        }
    }

    private void enter(String folder) {
        load(() -> list(folder.isEmpty() ? "~/" : folder));
    }

    private interface Lister {
        Listing list() throws ProxyException, InterruptedException;
    }

    private void load(Lister lister) {
        Optional.ofNullable(loading).ifPresent(Job::cancel);
        status.setText("Reading…");
        loading = Background.quiet("Listing a folder", () -> {
            Listing found = lister.list();
            finish(() -> {
                listing = found;
                location.setText(found.folder);
                showEntries();
            });
        }, error -> finish(() -> status.setText(Ui.literal(error.getMessage().replace("\n\n", ". ")))));
        loading.schedule();
        enableOk();
    }

    /** Only the latest listing is shown. */
    private void finish(Runnable show) {
        Job self = Job.getJobManager().currentJob();
        Ui.later(status, () -> {
            if (loading == self) {
                loading = null;
                show.run();
                enableOk();
            }
        });
    }

    private void showEntries() {
        table.viewer().setInput(listing.entries.stream().filter(entry -> entry.isFolder() || !wantsFolder)
                .filter(entry -> hidden.getSelection() || !entry.path.startsWith("."))
                .sorted(Comparator.<Entry, Boolean>comparing(entry -> !entry.isFolder())
                        .thenComparing(entry -> entry.path, String.CASE_INSENSITIVE_ORDER))
                .toList());
        status.setText(listing.isCut ? "Only the first " + ENTRIES_SHOWN + " entries are shown." : "");
    }

    private static String above(String path) {
        String parent = path.replaceFirst("/*[^/]*/*$", "");
        return parent.isEmpty() && path.startsWith("/") ? "/" : parent;
    }

    private Listing nearest(String path) throws ProxyException, InterruptedException {
        connection.session();
        for (String folder = path; folder.length() > 1; folder = above(folder)) {
            if (isFolder(folder)) {
                return list(folder);
            }
        }
        return list("~/");
    }

    private boolean isFolder(String path) throws InterruptedException {
        try {
            return Json.read(connection.insist("fs.stat", Json.object("path", path)), Entry.class).isFolder();
        } catch (ProxyException absent) {
            return false;
        }
    }

    private Listing list(String folder) throws ProxyException, InterruptedException {
        JsonObject page = connection.insist("fs.list", Json.object("path", folder, "limit", ENTRIES_SHOWN))
                .getAsJsonObject();
        JsonElement more = page.get("next_cursor");
        var found = new Listing(page.get("path").getAsString(), Json.list(page, "entries", Entry[].class),
                more != null && !more.isJsonNull());
        for (Entry link : found.entries.stream().filter(it -> it.kind.equals("link")).limit(LINKS_FOLLOWED).toList()) {
            link.kind = isFolder(found.pathOf(link.path)) ? "folder" : "file";
        }
        return found;
    }
}
