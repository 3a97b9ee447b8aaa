package rmproxy.eclipse.dialog;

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
import rmproxy.eclipse.ui.Ui;

/** What the job runs. */
final class ApplicationTab extends FormTab {
    private Combo source;
    private Button browse;

    ApplicationTab(Draft draft) {
        super(draft, "Application", "job");
    }

    @Override
    void createFields(Composite page) {
        Composite application = group(page, "Application", 3);
        label(application, "Kind:");
        source = Ui.wide(new Combo(application, SWT.READ_ONLY), 2);
        Ui.offer(source, Stream.of(Source.values()).map(kind -> kind.label).toList());
        source.addListener(SWT.Selection, event -> edited());
        text(application, "Path:", Setting.PATH, "");
        browse = Ui.button(application, SWT.PUSH, "Browse…", this::browse);
        Ui.wide(text(application, "Arguments:", Setting.ARGUMENTS, "quote those that have spaces"), 2);
        Ui.wide(text(application, "Directory:", Setting.CWD, "on the cluster; by default your home"), 2);
        Ui.wide(text(application, "Modules:", Setting.MODULES, "separated by spaces"), 2);

        Composite job = group(page, "Job", 2);
        text(job, "Job name:", Setting.NAME, "by default that of the program or script");
        text(job, "Output file:", Setting.STDOUT, "{id} stands for the job's id");
        text(job, "Error file:", Setting.STDERR, "");
    }

    private Source source() {
        return Source.values()[Math.max(source.getSelectionIndex(), 0)];
    }

    private void browse() {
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
        browse.setEnabled(source() == Source.WORKSPACE_FILE);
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
