package rmproxy.eclipse.inside;

import java.util.Optional;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Link;
import org.eclipse.ui.menus.WorkbenchWindowControlContribution;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.ui.Ui;

/** The status bar's words about kept nodes, with a link that releases them. */
public final class KeptNodesStatus extends WorkbenchWindowControlContribution {
    /** The status bar measures its items once. */
    private static final String WIDEST = "100 nodes kept · 10h 59m left (last known)  Release";
    private static final int TICK_MILLIS = 10_000;

    @Override
    protected Control createControl(Composite parent) {
        var holder = new Composite(parent, SWT.NONE);
        GridLayoutFactory.fillDefaults().applyTo(holder);
        var link = new Link(holder, SWT.NONE);
        link.setText(WIDEST);
        GridDataFactory.swtDefaults().grab(false, true).hint(link.computeSize(SWT.DEFAULT, SWT.DEFAULT)).applyTo(link);
        link.addListener(SWT.Selection, event -> keeper().ifPresent(KeptNodes::release));
        Runnable update = () -> {
            String text = keeper().map(KeptNodesStatus::text).orElse("");
            if (!text.equals(link.getText())) {
                link.setText(text);
            }
        };
        Ui.onChange(link, update);
        Ui.every(link, TICK_MILLIS, update);
        update.run();
        return holder;
    }

    /** Nodes cost while they are kept, so those of another connection show too. */
    private static Optional<Connection> keeper() {
        return Connections.current().filter(it -> !KeptNodes.of(it).isEmpty())
                .or(() -> Connections.all().stream().filter(it -> !KeptNodes.of(it).isEmpty()).findFirst());
    }

    private static String text(Connection connection) {
        String doubt = connection.state() == Connection.State.CONNECTED ? "" : " (last known)";
        return KeptNodes.of(connection).stream().findFirst()
                .map(job -> KeptNodes.describe(job) + doubt + "  <a>Release</a>").orElse("");
    }
}
