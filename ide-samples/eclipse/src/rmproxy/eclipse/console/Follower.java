package rmproxy.eclipse.console;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Explanation;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Follows one job, its state and its output, across broken links. */
final class Follower {
    private final Connection connection;
    private final ConsoleStream out;
    private final ConsoleStream err;
    /** How many lines from the end to start at, or null for all. */
    private final Integer tail;
    private final Runnable onChange;
    private final CompletableFuture<Void> ending = new CompletableFuture<>();
    private volatile ClusterJob job;

    private Session session;
    private long events;

    private interface Step {
        void run() throws ProxyException, InterruptedException;
    }

    Follower(Connection connection, ClusterJob job, ConsoleStream out, ConsoleStream err, Integer tail,
            Runnable onChange) {
        this.connection = connection;
        this.job = job;
        this.out = out;
        this.err = err;
        this.tail = tail;
        this.onChange = onChange;
    }

    ClusterJob job() {
        return job;
    }

    /** Returns when the job is final and its output has been written. */
    void run() throws InterruptedException {
        out.awaitConsole();
        err.awaitConsole();
        job.diagnostics.stream().filter(Diagnostic::isWarning).forEach(found -> err.remark(found.placedAdvice()));
        try {
            printAll();
            persist(() -> session.await(ending));
            if (!job.state.equals("completed")) {
                persist(this::explain);
            }
        } catch (ProxyException error) {
            err.remark(error.advice());
        } finally {
            if (session != null) {
                session.unsubscribe("events", events);
            }
        }
    }

    private void printAll() throws ProxyException, InterruptedException {
        Optional<ProxyException> failure = Optional.empty();
        if (job.array == null) {
            failure = print(job);
            if (failure.isEmpty()) {
                return;
            }
        }
        // A batch script can turn out to be an array, whose output is read by element.
        var expanded = new AtomicReference<ClusterJob>();
        persist(() -> expanded
                .set(Json.read(session.call("job.status", job.params("expand", true)), ClusterJob.class)));
        if (expanded.get().array == null) {
            failure.ifPresent(error -> err.remark(error.advice()));
            return;
        }
        for (ClusterJob element : expanded.get().array.elements) {
            out.remark("output of " + element.label());
            print(element).ifPresent(error -> err.remark(error.advice()));
        }
    }

    /** Gives the reason if the output could not be read. */
    private Optional<ProxyException> print(ClusterJob source) throws InterruptedException {
        List<Reading> readings = List.of(new Reading("stdout", out), new Reading("stderr", err));
        try {
            persist(() -> read(source, readings.stream().filter(reading -> !reading.end.isDone()).toList()));
        } catch (ProxyException refusal) {
            return Optional.of(refusal);
        }
        return readings.stream().flatMap(reading -> reading.end.join().failure().stream()).findFirst();
    }

    private void read(ClusterJob source, List<Reading> readings) throws ProxyException, InterruptedException {
        var subscriptions = new ArrayList<Long>();
        try {
            for (Reading reading : readings) {
                subscriptions.add(session.subscribe("output", reading.params(source), reading));
            }
            for (Reading reading : readings) {
                session.await(reading.end);
            }
        } finally {
            subscriptions.forEach(subscription -> session.unsubscribe("output", subscription));
        }
    }

    private void explain() throws ProxyException, InterruptedException {
        var explanation = Json.read(session.call("job.explain", job.params("refresh", false)), Explanation.class);
        err.remark(explanation.summary);
        explanation.steps().stream().limit(1).forEach(
                step -> err.remark(step.text + (step.actions.isEmpty() ? "" : " (see Explain in the Jobs view)")));
    }

    /** Repeats a step on each new link until it gets through. */
    private void persist(Step step) throws ProxyException, InterruptedException {
        while (true) {
            try {
                Session current = connection.nextSession();
                if (current != session) {
                    // A subscription to one job makes the daemon poll for it more often.
                    events = current.subscribe("events", job.params(), this::takeEvent);
                    session = current;
                }
                step.run();
                return;
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
            }
        }
    }

    private void takeEvent(Item event) {
        if (event.type.equals("job")) {
            take(event.job);
        } else if (event.type.equals("snapshot")) {
            event.jobs.forEach(this::take);
            if (event.jobs.isEmpty() && !job.isFinal) {
                ending.completeExceptionally(new ProxyException("the daemon no longer knows job " + job.label(),
                        "ask the scheduler itself how it ended"));
            }
        }
        if (job.isFinal) {
            ending.complete(null);
        }
    }

    /** Events and output are separate subscriptions, so an older state can follow the final one. */
    private void take(ClusterJob seen) {
        if (Objects.equals(seen.index, job.index) && (seen.isFinal || !job.isFinal)) {
            job = seen;
            onChange.run();
        }
    }

    /** One stream, and the place that it has reached. */
    private final class Reading implements Consumer<Item> {
        final CompletableFuture<Item> end = new CompletableFuture<>();
        private final String stream;
        private final ConsoleStream console;
        private volatile Item last;

        Reading(String stream, ConsoleStream console) {
            this.stream = stream;
            this.console = console;
        }

        JsonObject params(ClusterJob source) {
            return last == null
                    ? source.params("stream", stream, "tail", tail)
                    : source.params("stream", stream, "offset", last.nextOffset, "generation", last.generation);
        }

        @Override
        public void accept(Item item) {
            if (item.type.equals("chunk")) {
                if (last != null && last.generation != item.generation) {
                    err.remark("the job's " + stream + " was truncated, and starts again");
                }
                last = item;
                console.write(item.output());
            } else if (item.type.equals("end")) {
                item.job.diagnostics.stream().filter(found -> "output_overwritten".equals(found.code))
                        .forEach(found -> err.remark(found.advice()));
                take(item.job);
                end.complete(item);
            }
        }
    }
}
