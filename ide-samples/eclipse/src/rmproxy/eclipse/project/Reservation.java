package rmproxy.eclipse.project;

import java.util.concurrent.CompletableFuture;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Keeps other clients out of a frozen project's remote folder, from a sync until the submit that freezes it. */
public final class Reservation implements AutoCloseable {
    private Project project;
    private Runnable release = () -> {
    };

    /** Waits until the folder is free. A project with shared runs needs no reservation, and gets none. */
    public Reservation(Connection connection, Project project, Report report)
            throws ProxyException, InterruptedException {
        this.project = project;
        while (project.settings().isFrozen() && this.project.reservation() == null) {
            Session session = connection.session();
            try {
                reserve(session, report);
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
            }
        }
    }

    /** The project to sync, build and submit with. */
    public Project project() {
        return project;
    }

    private void reserve(Session session, Report report) throws ProxyException, InterruptedException {
        session.require("frozen_runs", "`runs: frozen`");
        var granted = new CompletableFuture<String>();
        long subscription = session.subscribeJson("reservation", Json.object("project", project.identity()), item -> {
            String type = item.get("type").getAsString();
            if (type.equals("granted")) {
                granted.complete(item.get("reservation").getAsString());
            } else if (type.equals("waiting")) {
                report.say("waiting for another sync or build of this project");
            }
        });
        release = () -> session.unsubscribe("reservation", subscription);
        try {
            session.await(granted);
        } catch (InterruptedException cancelled) {
            close();
            throw cancelled;
        }
        project = new Project(project.root(), project.settings(), granted.join());
    }

    @Override
    public void close() {
        release.run();
    }
}
