package rmproxy.eclipse.views;

import com.google.gson.JsonObject;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.SashForm;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Label;
import org.eclipse.ui.part.ViewPart;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.protocol.Sample;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

/** What a running job's nodes and ranks use now. Sampling needs a step in the job, so it stops while this is hidden. */
public final class UsageView extends ViewPart {
    static final String ID = "rmproxy.eclipse.usage";

    private static final int INTERVAL_SECONDS = 2;

    private Label headline;
    private Columns<Sample.Host> nodes;
    private Columns<Sample.Rank> ranks;
    private Connection connection;
    private ClusterJob job;
    private Job sampling;
    private boolean isOver;

    static void open(Connection connection, ClusterJob job) {
        Ui.showView(ID, UsageView.class).ifPresent(view -> view.show(connection, job));
    }

    @Override
    public void createPartControl(Composite parent) {
        GridLayoutFactory.fillDefaults().spacing(0, 4).applyTo(parent);
        headline = new Label(parent, SWT.WRAP);
        GridDataFactory.fillDefaults().grab(true, false).indent(6, 4).hint(100, SWT.DEFAULT).applyTo(headline);
        headline.setText("Choose Show Usage on a running job in the Jobs view.");
        var halves = new SashForm(parent, SWT.VERTICAL);
        GridDataFactory.fillDefaults().grab(true, true).applyTo(halves);
        ranks = new Columns<>(halves, SWT.NONE, Sample.Rank.class);
        ranks.add("Rank", 6, rank -> rank.run == null ? rank.rank : rank.rank + " of " + rank.run);
        ranks.add("Node", 8, rank -> rank.host);
        ranks.add("Program", 10, rank -> rank.program);
        ranks.add("CPU", 6, rank -> percent(rank.cpuPercent));
        ranks.add("Memory", 9, rank -> Ui.bytes(rank.rssBytes));
        ranks.add("Threads", 8, rank -> rank.threads);
        ranks.add("Cores", 7, rank -> rank.cores);
        nodes = new Columns<>(halves, SWT.NONE, Sample.Host.class);
        nodes.add("Node", 5, node -> node.host);
        nodes.add("CPU", 10, node -> node.problem != null
                ? node.problem
                : percent(node.cpuPercent) + (node.cpus == null ? "" : " of " + percent(100.0 * node.cpus)));
        nodes.add("Memory", 12, node -> Ui.bytes(node.rssBytes)
                + (node.memoryLimitBytes == null ? "" : " of " + Ui.bytes(node.memoryLimitBytes)));
        nodes.add("GPUs", 8,
                node -> node.gpus.stream().map(gpu -> gpu.busyPercent == null ? "?" : percent(gpu.busyPercent))
                        .collect(Collectors.joining(", ")));
        halves.setWeights(3, 2);
        Ui.every(parent, 1000, this::sampleWhileVisible);
        parent.addDisposeListener(event -> stop());
    }

    private static String percent(double share) {
        return Math.round(share) + "%";
    }

    private void show(Connection from, ClusterJob shown) {
        stop();
        connection = from;
        job = shown;
        isOver = false;
        display(new Sample(), "sampling…");
        sampleWhileVisible();
    }

    private void stop() {
        Optional.ofNullable(sampling).ifPresent(Job::cancel);
        sampling = null;
    }

    private void sampleWhileVisible() {
        if (!headline.isVisible()) {
            stop();
        } else if (job != null && sampling == null && !isOver) {
            Connection from = connection;
            ClusterJob sampled = job;
            sampling = Background.quiet("Sampling a job", () -> end(follow(from, sampled)),
                    error -> end(error.getMessage().replace("\n\n", ". ")));
            sampling.schedule();
        }
    }

    /** Gives the daemon's words for why there are no more samples. */
    private String follow(Connection from, ClusterJob sampled) throws ProxyException, InterruptedException {
        Job self = Job.getJobManager().currentJob();
        while (true) {
            Session session = from.nextSession();
            session.require("usage", "live usage");
            var end = new CompletableFuture<String>();
            try {
                long subscription = session.subscribeJson("usage", sampled.params("interval_seconds", INTERVAL_SECONDS),
                        item -> take(self, item, end));
                try {
                    session.await(end);
                    return end.join();
                } finally {
                    session.unsubscribe("usage", subscription);
                }
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
                ifCurrent(self, () -> display(new Sample(), error.getMessage()));
            }
        }
    }

    private void take(Job sampler, JsonObject item, CompletableFuture<String> end) {
        String type = item.get("type").getAsString();
        if (type.equals("end")) {
            end.complete(item.get("message").getAsString());
        } else if (type.equals("sample")) {
            Sample sample = Json.read(item, Sample.class);
            String waste = sample.waste.stream().map(it -> "\n" + it.message + "; " + it.advice)
                    .collect(Collectors.joining());
            ifCurrent(sampler, () -> display(sample, "sampled every " + INTERVAL_SECONDS + " s" + waste));
        }
    }

    private void end(String why) {
        ifCurrent(Job.getJobManager().currentJob(), () -> {
            isOver = true;
            display(new Sample(), why);
        });
    }

    private void ifCurrent(Job sampler, Runnable change) {
        Ui.later(headline, () -> {
            if (sampler == sampling) {
                change.run();
            }
        });
    }

    private void display(Sample sample, String remark) {
        headline.setText(Ui.literal("Job " + job.label() + " (" + job.name + "): " + remark));
        ranks.show(sample.ranks);
        nodes.show(sample.nodes);
        headline.getParent().layout();
    }

    @Override
    public void setFocus() {
        ranks.viewer().getControl().setFocus();
    }
}
