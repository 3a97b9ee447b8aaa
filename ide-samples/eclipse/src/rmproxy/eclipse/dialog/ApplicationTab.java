package rmproxy.eclipse.dialog;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationWorkingCopy;
import org.eclipse.jface.window.Window;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.ui.dialogs.FilteredResourcesSelectionDialog;
import rmproxy.eclipse.launch.Setting;
import rmproxy.eclipse.launch.Source;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.ui.Ui;

/** What the job runs. */
final class ApplicationTab extends FormTab {
    private final List<String> projects = Stream.concat(Stream.of(""), Project.names().stream()).toList();
    private Combo source;
    private Button browse;
    private Button browseDirectory;
    private final Supplier<Optional<Connection>> connection;

    ApplicationTab(Draft draft, Supplier<Optional<Connection>> connection) {
        super(draft, "Application", "job");
        this.connection = connection;
    }

    @Override
    void createFields(Composite page) {
        Composite application = group(page, "Application", 3);
        label(application, "Kind:");
        source = Ui.wide(Ui.combo(application, SWT.READ_ONLY), 2);
        Ui.offer(source, Stream.of(Source.values()).map(kind -> kind.label).toList());
        source.addListener(SWT.Selection, event -> edited());
        Ui.wide(combo(application, "Project:", Setting.PROJECT), 2)
                .setToolTipText("The synchronized project that is sent before the job runs");
        text(application, "Path:", Setting.PATH, "");
        browse = Ui.button(application, SWT.PUSH, "Browse…", this::browse);
        Ui.wide(text(application, "Arguments:", Setting.ARGUMENTS, "quote those that have spaces"), 2);
        text(application, "Directory:", Setting.CWD, "on the cluster; by default the project's folder, or your home");
        browseDirectory = Ui.button(application, SWT.PUSH, "Browse…", () -> connection.get()
                .flatMap(it -> RemoteBrowser.folder(getShell(), it, value(Setting.CWD)))
                .ifPresent(folder -> setValue(Setting.CWD, folder)));
        Ui.wide(text(application, "Build:", Setting.BUILD, "a command that runs first, such as make"), 2);

        Composite job = group(page, "Job", 4);
        text(job, "Job name:", Setting.NAME, "");
        text(job, "Modules:", Setting.MODULES, "separated by spaces");
        text(job, "Output file:", Setting.STDOUT, "{id} stands for the job's id");
        text(job, "Error file:", Setting.STDERR, "");
        Ui.wide(text(job, "Outputs:", Setting.OUTPUTS, "what a project fetches afterwards, such as *.csv"), 3);
    }

    private Source source() {
        return Source.values()[Math.max(source.getSelectionIndex(), 0)];
    }

    @Override
    boolean answersFor(Setting setting) {
        return setting == null || super.answersFor(setting);
    }

    private void browse() {
        if (source() == Source.WORKSPACE_FILE) {
            browseWorkspace();
            return;
        }
        String path = value(Setting.PATH).strip();
        String start = path.startsWith("/") || path.startsWith("~/") ? path : value(Setting.CWD);
        connection.get().flatMap(it -> RemoteBrowser.file(getShell(), it, start))
                .ifPresent(file -> setValue(Setting.PATH, file));
    }

    private void browseWorkspace() {
        var dialog = new FilteredResourcesSelectionDialog(getShell(), false, ResourcesPlugin.getWorkspace().getRoot(),
                IResource.FILE);
        dialog.setTitle("Batch Script or Spec");
        dialog.setInitialPattern("**");
        if (dialog.open() == Window.OK && dialog.getFirstResult() instanceof IFile file) {
            setValue(Setting.PATH, file.getFullPath().toString());
        }
    }

    @Override
    void refresh() {
        browse.setEnabled(source() == Source.WORKSPACE_FILE || connection.get().isPresent());
        browseDirectory.setEnabled(connection.get().isPresent());
        // A file of the workspace belongs to the project that it is in.
        fields().get(Setting.PROJECT).setEnabled(source() != Source.WORKSPACE_FILE);
        Ui.offer((Combo) fields().get(Setting.PROJECT), projects);
    }

    @Override
    void fill(ILaunchConfiguration configuration) {
        source.select(Source.of(configuration).ordinal());
    }

    @Override
    public void performApply(ILaunchConfigurationWorkingCopy configuration) {
        super.performApply(configuration);
        Setting.SOURCE.set(configuration, source() == Source.PROGRAM ? "" : source().name());
    }
}
