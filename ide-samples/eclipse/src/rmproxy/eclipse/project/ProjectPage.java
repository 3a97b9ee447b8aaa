package rmproxy.eclipse.project;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.IWorkspace;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.jface.dialogs.Dialog;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.jface.wizard.WizardPage;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.dialog.RemoteBrowser;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.preferences.ConnectionsPage;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Ui;

/** The one page of the {@link ProjectWizard}. */
final class ProjectPage extends WizardPage {
    private static final String ECLIPSE_FILES = "/.project /.cproject /.settings/";

    private final IWorkspace workspace = ResourcesPlugin.getWorkspace();
    private final String firstName;
    private Combo name;
    private Combo connection;
    private Text remote;
    private Button browse;
    private Text exclude;
    private Button frozen;

    ProjectPage(String firstName) {
        super("project", "Synchronized Project", null);
        this.firstName = firstName;
        setDescription("You edit here. Run sends what changed, builds it on the cluster, and fetches the results.");
    }

    @Override
    public void createControl(Composite parent) {
        var page = new Composite(parent, SWT.NONE);
        GridLayoutFactory.swtDefaults().numColumns(3).applyTo(page);
        Ui.label(page, "Project:");
        name = Ui.wide(new Combo(page, SWT.DROP_DOWN), 2);
        name.setToolTipText("One of the workspace, or the name of a new one");
        Ui.offer(name, Stream.of(workspace.getRoot().getProjects())
                .filter(it -> it.isOpen() && Project.rootOf(it).isEmpty()).map(IProject::getName).toList());
        name.setText(firstName);
        Ui.label(page, "Connection:");
        connection = Ui.wide(new Combo(page, SWT.READ_ONLY), 1);
        setButtonLayoutData(Ui.button(page, SWT.PUSH, "Add…",
                () -> ConnectionsPage.add(getShell(), "").ifPresent(this::choose)));
        Ui.label(page, "Remote folder:");
        remote = Ui.wide(new Text(page, SWT.BORDER), 1);
        browse = Ui.button(page, SWT.PUSH, "Browse…", () -> RemoteBrowser
                .folder(getShell(), connection().orElseThrow(), remote.getText().strip()).ifPresent(remote::setText));
        setButtonLayoutData(browse);
        Ui.label(page, "Do not send:");
        exclude = Ui.wide(new Text(page, SWT.BORDER), 2);
        exclude.setText(ECLIPSE_FILES);
        exclude.setToolTipText("Patterns separated by spaces. What a .gitignore matches is not sent either.");
        frozen = Ui.wide(new Button(page, SWT.CHECK), 3);
        frozen.setText("Freeze each run, so that later edits do not change a queued job");
        frozen.setSelection(true);

        Connections.current().ifPresent(this::choose);
        Stream.of(name, connection, remote).forEach(field -> field.addListener(SWT.Modify, event -> check()));
        check();
        setErrorMessage(null);
        Dialog.applyDialogFont(page);
        setControl(page);
    }

    IProject project() {
        return workspace.getRoot().getProject(name.getText().strip());
    }

    Optional<Connection> connection() {
        return Connections.named(connection.getText());
    }

    String fileText() {
        return ProjectFile.compose(connection().orElseThrow().endpoint().destination(),
                remote.getText().isBlank() ? defaultRemote() : remote.getText().strip(), frozen.getSelection(),
                List.of(DebugPlugin.parseArguments(exclude.getText())));
    }

    private void choose(Connection chosen) {
        Ui.offer(connection, Connections.all().stream().map(it -> it.endpoint().name()).toList());
        connection.select(connection.indexOf(chosen.endpoint().name()));
        check();
    }

    /** On this machine, the project may itself be ~/NAME. */
    private String defaultRemote() {
        boolean isLocal = connection().filter(it -> it.endpoint().isLocal()).isPresent();
        return "~/" + name.getText().strip().replaceFirst("^\\.+", "").replace('$', '_') + (isLocal ? "-build" : "");
    }

    private void check() {
        remote.setMessage(name.getText().isBlank() ? "" : defaultRemote());
        browse.setEnabled(connection().isPresent());
        Optional<String> mistake = mistake();
        setErrorMessage(mistake.orElse(null));
        setPageComplete(mistake.isEmpty());
    }

    private Optional<String> mistake() {
        if (name.getText().isBlank()) {
            return Optional.of("Choose a project, or type the name of a new one.");
        }
        IStatus naming = workspace.validateName(name.getText().strip(), IResource.PROJECT);
        if (!naming.isOK()) {
            return Optional.of(naming.getMessage());
        }
        Optional<Path> root = Project.rootOf(project());
        if (root.isPresent()) {
            return Optional.of("It is synchronized already. Edit " + root.get().resolve(ProjectFile.NAME) + ".");
        }
        if (Project.location(project()).filter(Path.of(System.getProperty("user.home"))::startsWith).isPresent()) {
            return Optional.of("This project would send your whole home to the cluster.");
        }
        if (connection().isEmpty()) {
            return Optional.of("Add a connection to the cluster.");
        }
        try {
            ProjectFile.parse(fileText());
            return Optional.empty();
        } catch (ProxyException error) {
            return Optional.of(error.advice());
        }
    }
}
