package rmproxy.eclipse.inside;

import org.eclipse.core.commands.AbstractHandler;
import org.eclipse.core.commands.ExecutionEvent;
import org.eclipse.core.commands.ExecutionException;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.preferences.ConnectionsPage;
import rmproxy.eclipse.ui.Ui;

/** The commands of plugin.xml that need only the current connection. */
public final class ClusterCommands extends AbstractHandler {
    @Override
    public Object execute(ExecutionEvent event) throws ExecutionException {
        if (Connections.current().isEmpty()) {
            ConnectionsPage.open(Ui.shell());
        }
        Connection connection = Connections.current().orElse(null);
        if (connection == null) {
            return null;
        }
        connection.connect();
        String id = event.getCommand().getId();
        switch (id.substring(id.lastIndexOf('.') + 1)) {
            case "loginTerminal" -> Terminals.onLoginNode(connection);
            case "nodeTerminal" -> Terminals.onNewNodes(connection);
            case "keepNodes" -> KeptNodes.keep(connection);
            case "releaseNodes" -> KeptNodes.release(connection);
            case "jupyter" -> Jupyter.start(connection);
            default -> throw new ExecutionException("there is no command " + id);
        }
        return null;
    }
}
