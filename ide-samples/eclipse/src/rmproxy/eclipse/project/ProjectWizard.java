package rmproxy.eclipse.project;

import java.io.ByteArrayInputStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import org.eclipse.core.commands.AbstractHandler;
import org.eclipse.core.commands.ExecutionEvent;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.Adapters;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.IProgressMonitor;
import org.eclipse.jface.viewers.IStructuredSelection;
import org.eclipse.jface.wizard.Wizard;
import org.eclipse.jface.wizard.WizardDialog;
import org.eclipse.ui.INewWizard;
import org.eclipse.ui.IWorkbench;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.actions.WorkspaceModifyOperation;
import org.eclipse.ui.handlers.HandlerUtil;

/** Ties a project of the workspace, which it makes if need be, to a folder on a cluster. Then it syncs. */
public final class ProjectWizard extends Wizard implements INewWizard {
    private ProjectPage page;

    /** Synchronize with a Cluster, in a project's menu. */
    public static final class Command extends AbstractHandler {
        @Override
        public Object execute(ExecutionEvent event) {
            var wizard = new ProjectWizard();
            wizard.init(PlatformUI.getWorkbench(), HandlerUtil.getCurrentStructuredSelection(event));
            new WizardDialog(HandlerUtil.getActiveShell(event), wizard).open();
            return null;
        }
    }

    @Override
    public void init(IWorkbench workbench, IStructuredSelection selection) {
        IResource selected = selection == null ? null : Adapters.adapt(selection.getFirstElement(), IResource.class);
        boolean isCandidate = selected != null && selected.getProject() != null
                && Project.rootOf(selected.getProject()).isEmpty();
        page = new ProjectPage(isCandidate ? selected.getProject().getName() : "");
        setWindowTitle("Synchronized Project");
        addPage(page);
    }

    @Override
    public boolean performFinish() {
        IProject project = page.project();
        byte[] text = page.fileText().getBytes(StandardCharsets.UTF_8);
        try {
            getContainer().run(true, false, new WorkspaceModifyOperation() {
                @Override
                protected void execute(IProgressMonitor monitor) throws CoreException {
                    if (!project.exists()) {
                        project.create(null);
                    }
                    project.open(null);
                    project.getFile(ProjectFile.NAME).create(new ByteArrayInputStream(text), false, null);
                }
            });
        } catch (InvocationTargetException error) {
            page.setErrorMessage(error.getCause().getMessage());
            return false;
        } catch (InterruptedException cancelled) {
            return false;
        }
        SyncCommand.start(project, page.connection());
        return true;
    }
}
