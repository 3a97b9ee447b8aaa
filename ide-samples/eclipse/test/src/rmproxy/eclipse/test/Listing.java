package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.await;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.onJob;
import static rmproxy.eclipse.test.Screen.rows;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.text;
import static rmproxy.eclipse.test.Screen.tool;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Table;
import org.eclipse.swt.widgets.Text;
import org.eclipse.swt.widgets.Tree;

/** The Jobs view, and what it leads to. */
final class Listing implements Scenario {
    @Override
    public void play(Tests tests) throws Exception {
        Site.asUser("""
                set -e
                element='case $RMPROXY_ARRAY_INDEX in 2) kill -SEGV $$;; 3) ./solver third;; esac'
                proxyctl submit --name list-pair -n 2 -t 10m -- ./solver never
                proxyctl submit --name list-array -a 1-3 -- sh -c "$element"
                proxyctl submit --name list-held --hold -- true
                sbatch --job-name=list-outside --hold --wrap true
                proxyctl submit --cluster slurm --name list-early --hold -- true
                """);
        tests.test("jobs are sorted and filtered, and listed once with two profiles of one Slurm", this::sortAndFilter);
        tests.test("an array unfolds, and stays so as it ends", this::array);
        tests.test("a job's details and live usage are shown", this::detailsAndUsage);
        tests.test("a job from before the first profile can be cancelled", this::unlistedCluster);
        tests.test("Explain's advice is carried out by its buttons", this::advice);
        tests.test("a profile is edited, and saved only without mistakes", this::profile);
        filter("");
        run(() -> window().getActivePage().showView("rmproxy.eclipse.system"));
    }

    private static Tree tree() throws Exception {
        return find("the jobs", () -> all(window().getShell(), Tree.class)
                .filter(tree -> tree.getColumnCount() > 0 && tree.getColumn(0).getText().equals("Job")).findFirst());
    }

    private static void filter(String words) throws Exception {
        run(() -> all(window().getShell(), Text.class).filter(it -> it.getMessage().equals("Filter jobs")).findFirst()
                .orElseThrow().setText(words));
    }

    private static void lists(int column, String... cells) throws Exception {
        Tree tree = tree();
        until("the rows " + List.of(cells),
                () -> rows(tree.getItems()).map(row -> row.getText(column)).toList().equals(List.of(cells)));
    }

    private void sortAndFilter() throws Exception {
        await("both profiles to list the outside job",
                () -> Site.asUser("proxyctl status --cluster bluegene").contains("list-outside")
                        && Site.asUser("proxyctl status --cluster tambo").contains("list-outside"));
        Tree tree = tree();
        filter("LIST-");
        Screen.Act sortByName = () -> tree.getColumn(1).notifyListeners(SWT.Selection, new Event());
        run(sortByName);
        lists(1, "list-array", "list-early", "list-held", "list-outside", "list-pair");
        run(sortByName);
        lists(1, "list-pair", "list-outside", "list-held", "list-early", "list-array");
        run(sortByName);
        filter("list- held tambo");
        lists(1, "list-outside", "list-held");
    }

    private void array() throws Exception {
        filter("list-array");
        lists(1, "list-array");
        Tree tree = tree();
        run(() -> {
            var event = new Event();
            event.item = tree.getItem(0);
            tree.notifyListeners(SWT.Expand, event);
            tree.getItem(0).setExpanded(true);
        });
        lists(2, "running", "completed", "failed", "running");
        filter("list-");
        shoot("array");
        filter("list-array");
        Site.touch("third");
        lists(2, "failed", "completed", "failed", "completed");
        filter("list-array failed");
        lists(2, "failed", "failed");
        onJob("[2]|list-array|failed|", "Show Output");
        console("list-array", "[2] failed");
    }

    private void detailsAndUsage() throws Exception {
        filter("list-");
        onJob("|list-pair|running|", "Show Details");
        sees(main(), "Time limit    0:10:00");
        sees(main(), "./solver never");
        shoot("details");
        select(main(), "|list-outside|");
        sees(main(), "(list-outside) on tambo");

        onJob("|list-pair|running|", "Show Usage");
        until("both ranks' usage", () -> all(window().getShell(), Table.class)
                .anyMatch(table -> text(table).matches("0\\|n\\d\\|.*%\\|.*iB\\|.*\n1\\|.*")));
        shoot("usage");
        onJob("|list-pair|running|", "Cancel Job");
        close(shell("Cancel Job"), "Yes");
        until("the samples to end",
                () -> all(window().getShell(), Table.class).noneMatch(it -> text(it).contains("%|")));
    }

    private void unlistedCluster() throws Exception {
        onJob("|list-early|held|", "Cancel Job");
        close(shell("Cancel Job"), "Yes");
        sees(main(), "|list-early|cancelled|");
    }

    private static void follow(String row, String action) throws Exception {
        onJob(row, "Explain");
        Shell explanation = shell("Explain Job");
        Button step = find("a button for " + action,
                () -> all(explanation, Button.class).filter(it -> text(it).contains(action)).findFirst());
        shoot("advice");
        same(false, get(() -> all(explanation, Control.class).anyMatch(it -> text(it).contains("`proxyctl"))));
        close(explanation, get(() -> text(step)));
    }

    private void advice() throws Exception {
        follow("|list-held|held|", "Release");
        sees(main(), "|list-held|completed|");
        follow("|list-array|failed|2 completed", "Resubmit the Failed with Backtrace");
        await("the failed element to run again",
                () -> Site.slurm("list-array", "%K").lines().filter("2"::equals).count() == 2);
        same(4L, Site.slurm("list-array", "%K").lines().count());
        int retry = Site.slurm("list-array", "%F").lines().mapToInt(Integer::parseInt).max().orElseThrow();
        await("the change in its spec", () -> Site.asUser("proxyctl show --spec " + retry).contains("backtrace"));
    }

    private void profile() throws Exception {
        Path file = Site.HOME.resolve(".config/rmproxy/clusters/tambo.yaml");
        String before = Files.readString(file);
        run(() -> window().getActivePage().showView("rmproxy.eclipse.system"));
        tool("Edit Profile");
        Shell dialog = shell("Edit Profile");
        Text editor = find("the profile",
                () -> all(dialog, Text.class).filter(it -> it.getText().equals(before)).findFirst());
        run(() -> editor.append("defualts: {}\n"));
        click(dialog, "Save");
        sees(dialog, "did you mean `defaults`");
        shoot("profile");
        same(before, Files.readString(file));
        run(() -> editor.setText(before + "# Checked.\n"));
        close(dialog, "Save");
        same(before + "# Checked.\n", Files.readString(file));
    }
}
