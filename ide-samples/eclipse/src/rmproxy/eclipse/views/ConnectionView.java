package rmproxy.eclipse.views;

import java.util.Optional;
import org.eclipse.jface.action.Action;
import org.eclipse.jface.action.IMenuManager;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.jface.resource.ImageDescriptor;
import org.eclipse.swt.SWT;
import org.eclipse.swt.layout.GridData;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Label;
import org.eclipse.ui.part.ViewPart;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connection.Remedy;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.preferences.ConnectionsPage;
import rmproxy.eclipse.ui.RemedyButton;
import rmproxy.eclipse.ui.Ui;

/** A view of the current connection, under a line that chooses it and says how it is. */
abstract class ConnectionView extends ViewPart {
    private Composite header;
    private Combo connections;
    private Label status;
    private RemedyButton remedy;
    private Button add;

    abstract void createBody(Composite parent);

    abstract void refresh();

    /** Adds to the line at the top. */
    void createChoosers(Composite line) {
    }

    /** What else the status should say while the link is up. */
    abstract Optional<String> trouble(Connection connection);

    @Override
    public final void createPartControl(Composite parent) {
        GridLayoutFactory.fillDefaults().spacing(0, 0).applyTo(parent);
        header = Ui.wide(new Composite(parent, SWT.NONE), 1);
        connections = Ui.combo(header, SWT.READ_ONLY);
        connections.setToolTipText("Connection");
        connections.addListener(SWT.Selection,
                event -> Connections.named(connections.getText()).ifPresent(Connections::makeCurrent));
        createChoosers(header);
        status = Ui.wide(new Label(header, SWT.WRAP), 1);
        remedy = new RemedyButton(header);
        add = Ui.button(header, SWT.PUSH, "Connections…", this::editConnections);
        add.setLayoutData(new GridData());
        GridLayoutFactory.swtDefaults().margins(5, 3).numColumns(header.getChildren().length).applyTo(header);
        createBody(parent);

        IMenuManager menu = getViewSite().getActionBars().getMenuManager();
        menu.add(action("Disconnect", null, () -> Connections.current().ifPresent(Connection::disconnect)));
        menu.add(action("Connections…", null, this::editConnections));
        Ui.onChange(parent, this::update);
        update();
    }

    static Action action(String text, ImageDescriptor icon, Runnable work) {
        return new Action(text, icon) {
            @Override
            public void run() {
                work.run();
            }
        };
    }

    private void editConnections() {
        ConnectionsPage.open(getSite().getShell());
    }

    final void update() {
        Optional<Connection> current = Connections.current();
        current.ifPresent(Connection::connectIfUnused);
        Ui.offer(connections, Connections.all().stream().map(each -> each.endpoint().name()).toList());
        current.map(it -> it.endpoint().name()).filter(name -> !name.equals(connections.getText()))
                .ifPresent(connections::setText);
        refresh();
        status.setText(Ui.literal(current.map(this::describe).orElse("There is no connection to a cluster yet.")));
        remedy.show(current);
        Ui.show(add, current.isEmpty());
        header.getParent().layout(true, true);
    }

    private String describe(Connection connection) {
        boolean isUp = connection.state() == Connection.State.CONNECTED;
        Optional<String> age =
                connection.remedy().filter(Remedy.UPGRADE::equals).map(old -> "its proxyctl is out of date");
        return connection.status()
                + (isUp ? trouble(connection).or(() -> age).map(text -> ", but " + text).orElse("") : "");
    }
}
