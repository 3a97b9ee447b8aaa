package rmproxy.eclipse.project;

import java.util.Optional;
import org.eclipse.core.commands.AbstractHandler;
import org.eclipse.core.commands.ExecutionEvent;
import org.eclipse.core.expressions.PropertyTester;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.Adapters;
import org.eclipse.ui.handlers.HandlerUtil;
import org.eclipse.ui.ide.ResourceUtil;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.preferences.ConnectionsPage;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Sync Project, on anything in a synchronized project. */
public final class SyncCommand extends AbstractHandler {
    /** The property {@code rmproxy.eclipse.isSynchronized} of a resource. */
    public static final class Tester extends PropertyTester {
        @Override
        public boolean test(Object receiver, String property, Object[] arguments, Object expected) {
            return receiver instanceof IResource resource && Project.rootOf(resource).isPresent();
        }
    }

    @Override
    public Object execute(ExecutionEvent event) {
        Optional.ofNullable(HandlerUtil.getCurrentStructuredSelection(event).getFirstElement())
                .map(selected -> Adapters.adapt(selected, IResource.class))
                .or(() -> Optional.ofNullable(ResourceUtil.getFile(HandlerUtil.getActiveEditorInput(event))))
                .ifPresent(resource -> start(resource, Optional.empty()));
        return null;
    }

    /** Without a {@code chosen} connection, the project file says where to. */
    static void start(IResource resource, Optional<Connection> chosen) {
        Background.start("Sync " + resource.getProject().getName(), () -> {
            Editors.save(resource);
            Project project = Project.around(resource)
                    .orElseThrow(() -> new ProxyException(resource.getName() + " is not in a synchronized project",
                            "choose Synchronize with a Cluster in its project's menu"));
            Optional<Connection> connection = chosen.or(() -> connectionFor(project));
            if (connection.isPresent()) {
                connection.get().connect();
                Transfers.syncAlone(connection.get(), project);
            }
        });
    }

    /** One to the project's host. If there is none, the user is asked to add it. */
    public static Optional<Connection> connectionFor(Project project) {
        return project.connection()
                .or(() -> Editors.onScreen(() -> ConnectionsPage.add(Ui.shell(), project.settings().host())));
    }
}
