package rmproxy.eclipse.views;

import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.BiPredicate;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;

/**
 * An entry of the Jobs view's context menu. Both functions get the selected jobs, of which there is at least one, on
 * the UI thread. With an icon, which is a name in the folder icons or null, it is in the tool bar too.
 */
public record JobCommand(String label, String icon, BiPredicate<Connection, List<ClusterJob>> suits,
        BiConsumer<Connection, List<ClusterJob>> work) {

    /** A command that needs exactly one job selected. */
    public static JobCommand forOne(String label, String icon, BiPredicate<Connection, ClusterJob> suits,
            BiConsumer<Connection, ClusterJob> work) {
        return new JobCommand(label, icon,
                (connection, jobs) -> jobs.size() == 1 && suits.test(connection, jobs.get(0)),
                (connection, jobs) -> work.accept(connection, jobs.get(0)));
    }
}
