package rmproxy.eclipse.views;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.eclipse.jface.viewers.IElementComparer;
import org.eclipse.jface.viewers.ITreeContentProvider;
import org.eclipse.swt.widgets.Control;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** The rows of the Jobs view: the jobs that pass the filter, in order, and below an unfolded array its elements. */
final class JobRows implements ITreeContentProvider, IElementComparer {
    private static final int ELEMENTS_SHOWN = 500;
    /** A large array changes all the time, and each reading lists all of it. */
    private static final int REREAD_MILLIS = 1000;
    private static final Comparator<ClusterJob> NEWEST_FIRST =
            Comparator.<ClusterJob, Boolean>comparing(job -> job.isFinal)
                    .thenComparing(JobColumn.SUBMITTED.order().thenComparing(JobColumn.JOB.order()).reversed());

    private final Control owner;
    private final Runnable redraw;
    /** By the identity of the array. */
    private final Map<String, Elements> arrays = new HashMap<>();
    private Connection connection;
    private List<String> words = List.of();
    /** Null until the user chooses a column. */
    private Comparator<ClusterJob> order;

    /** A row below an array that is no job. */
    record Note(String array, String text) {
    }

    private static final class Elements {
        /** The array as it was when they were last asked for. */
        ClusterJob askedFor;
        boolean isLoading;
        List<ClusterJob> jobs = List.of();
        String note = "Reading…";
    }

    JobRows(Control owner, Runnable redraw) {
        this.owner = owner;
        this.redraw = redraw;
    }

    void show(Connection shown) {
        connection = shown;
        arrays.clear();
    }

    void filter(String text) {
        words = List.of(text.strip().toLowerCase(Locale.ROOT).split("\\s+"));
    }

    void sort(Comparator<ClusterJob> chosen) {
        order = chosen;
    }

    /** Every word must occur. An array's detail counts its elements' states, so "failed" finds one with a failure. */
    private boolean passes(ClusterJob job) {
        String text = String.join(" ", job.label(), job.name, job.shownState(), job.detail(), job.cluster,
                JobColumn.QUEUE.text(job), JobColumn.NODES.text(job)).toLowerCase(Locale.ROOT);
        return words.stream().allMatch(text::contains);
    }

    @Override
    public Object[] getElements(Object input) {
        if (connection == null) {
            return new Object[0];
        }
        List<ClusterJob> jobs = connection.jobs().distinct(connection.cluster("").map(usual -> usual.name).orElse(""));
        arrays.keySet().retainAll(jobs.stream().map(ClusterJob::identity).collect(Collectors.toSet()));
        return jobs.stream().filter(this::passes)
                .sorted(order == null ? NEWEST_FIRST : order.thenComparing(NEWEST_FIRST))
                .toArray();
    }

    @Override
    public boolean hasChildren(Object row) {
        return row instanceof ClusterJob job && job.array != null;
    }

    /** The viewer asks only for those of unfolded rows. */
    @Override
    public Object[] getChildren(Object row) {
        if (!(row instanceof ClusterJob array) || array.array == null) {
            return new Object[0];
        }
        Elements elements = arrays.computeIfAbsent(array.identity(), identity -> new Elements());
        if (elements.askedFor != array && !elements.isLoading) {
            read(array, elements);
        }
        Stream<ClusterJob> passing = elements.jobs.stream().filter(this::passes);
        List<ClusterJob> jobs = (order == null ? passing : passing.sorted(order)).toList();
        String note = jobs.size() > ELEMENTS_SHOWN
                ? jobs.size() - ELEMENTS_SHOWN + " more: filter or sort to see them"
                : elements.note;
        return Stream.concat(jobs.stream().limit(ELEMENTS_SHOWN),
                Stream.ofNullable(note).map(text -> new Note(array.identity(), text))).toArray();
    }

    private void read(ClusterJob array, Elements elements) {
        int delay = elements.askedFor == null ? 0 : REREAD_MILLIS;
        elements.askedFor = array;
        elements.isLoading = true;
        Connection from = connection;
        Background.quiet("Listing an array", () -> {
            var expanded = Json.read(from.insist("job.status", array.params("expand", true)), ClusterJob.class);
            take(elements, expanded.array == null ? List.of() : expanded.array.elements, null);
        }, error -> take(elements, List.of(), error.getMessage().lines().findFirst().orElse(""))).schedule(delay);
    }

    private void take(Elements elements, List<ClusterJob> jobs, String note) {
        Ui.later(owner, () -> {
            elements.isLoading = false;
            elements.jobs = jobs;
            elements.note = note;
            redraw.run();
        });
    }

    @Override
    public Object getParent(Object row) {
        return null;
    }

    /** A job stays selected, and an array unfolded, while its state changes. */
    @Override
    public boolean equals(Object one, Object other) {
        return identity(one).equals(identity(other));
    }

    @Override
    public int hashCode(Object row) {
        return identity(row).hashCode();
    }

    private static Object identity(Object row) {
        return row instanceof ClusterJob job ? job.identity() : row;
    }
}
